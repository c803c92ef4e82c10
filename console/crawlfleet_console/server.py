"""Serves the console on loopback."""

import ctypes
import logging
import platform
import signal
import socket
import threading
import webbrowser

from waitress.server import create_server

from crawlfleet import Error
from crawlfleet._targets.places import Place

from .app import create_app
from .guard import Guard

_HOST = "127.0.0.1"
_THREADS = 16  # A request keeps its thread while it waits for a server that is away.
_MAX_BODY_BYTES = 16 << 20
_M_ARENA_MAX = -8  # From malloc.h.


class Server:
    def __init__(self, place: Place, port: int) -> None:
        if platform.libc_ver()[0] == "glibc":
            # Or else each thread's own heap would keep the room of the last segment of items that it read.
            ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)
        try:
            listener = socket.create_server((_HOST, port))
        except OSError as error:
            cause = str(error.strerror).partition(" (")[0]
            raise Error(f"port {port} cannot be used: {cause}. Choose another, or give no --port.") from None
        self._origin = f"http://{_HOST}:{listener.getsockname()[1]}"
        self._guard = Guard(app := create_app(place))
        app.config["LISTING"].prefetch()
        self.address = self._origin + self._guard.home
        logging.getLogger("waitress").setLevel(logging.ERROR)
        self._server = create_server(
            self._guard, sockets=[listener], threads=_THREADS, max_request_body_size=_MAX_BODY_BYTES
        )

    def open_browser(self) -> None:
        """Other users can read a program's arguments, so the browser gets an address that works once."""
        address = self._origin + self._guard.new_ticket()
        threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()

    def run(self) -> None:
        """Until Ctrl-C, or a request to end."""
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.default_int_handler)
        self._server.run()
