"""Servers on loopback that record the very bytes they get, and answer with any bytes at all."""

import re
import socket
import ssl
import threading
from contextlib import suppress
from itertools import count

from h2.config import H2Configuration
from h2.connection import H2Connection
from h2.events import DataReceived, RequestReceived, StreamEnded

OK = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"
CLOSE = object()  # In an answer, closes the connection.


def tls(files, *protocols):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(files.certificate, files.key)
    context.set_alpn_protocols(protocols)
    return context


class RawSite:
    """`answer` is a list of things to send, or a function from a request's bytes to such a list.

    With `tunnel`, a TLS context, it is a proxy that plays the site itself after it has granted a CONNECT.
    """

    def __init__(self, answer=(OK,), context=None, tunnel=None):
        self._answer = answer if callable(answer) else lambda _: answer
        self._context, self._tunnel = context, tunnel
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self.requests, self.connections, self.peers = [], [], []  # Each has an entry for each request.
        threading.Thread(target=self._accept, daemon=True).start()

    def url(self, path="/", host="127.0.0.1"):
        return f"{'https' if self._context else 'http'}://{host}:{self.port}{path}"

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            for number in count():
                connection, _ = self._listener.accept()
                threading.Thread(target=self._serve, args=(connection, number), daemon=True).start()

    def _serve(self, connection, number):
        with suppress(OSError), connection:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            if not self._context:
                return self._talk(connection, number)
            with self._context.wrap_socket(connection, server_side=True) as secure:
                return self._talk(secure, number)

    def _talk(self, connection, number):
        with connection.makefile("rb") as stream:
            while request := _read(stream):
                self.requests.append(request)
                self.connections.append(number)
                self.peers.append(connection.getpeername()[0])
                if self._tunnel and request.startswith(b"CONNECT "):
                    connection.sendall(b"HTTP/1.1 200 Established\r\nX-Proxy: mine\r\n\r\n")
                    with self._tunnel.wrap_socket(connection, server_side=True) as secure:
                        return self._talk(secure, number)
                for part in self._answer(request):
                    if part is CLOSE:
                        return None
                    connection.sendall(part)
        return None


class Http2Site(RawSite):
    """Speaks HTTP/2 where the client agrees to. `answer(peer, stream)` answers through h2's connection."""

    def __init__(self, answer, files):
        super().__init__(context=tls(files, "h2", "http/1.1"))
        self._answer_stream = answer

    def _talk(self, connection, number):
        if connection.selected_alpn_protocol() != "h2":
            return super()._talk(connection, number)
        peer, streams = H2Connection(H2Configuration(client_side=False)), {}
        peer.initiate_connection()
        while data := connection.recv(65536):
            for event in peer.receive_data(data):
                if isinstance(event, RequestReceived):
                    streams[event.stream_id] = (list(event.headers), bytearray())
                elif isinstance(event, DataReceived):
                    streams[event.stream_id][1].extend(event.data)
                elif isinstance(event, StreamEnded):
                    self.requests.append(streams.pop(event.stream_id))
                    self.connections.append(number)
                    self._answer_stream(peer, event.stream_id)
            connection.sendall(peer.data_to_send())
        return None


def _read(stream):
    head = b""
    while not head.endswith(b"\r\n\r\n"):
        if not (line := stream.readline()):
            return None
        head += line
    length = re.search(rb"\r\nContent-Length: (\d+)", head)
    return head + stream.read(int(length[1]) if length else 0)
