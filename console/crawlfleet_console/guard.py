"""Lets in only the person who launched the console. Any web page can send requests to loopback.

The token is the first part of every path. A cookie would also go to each other server on this host,
whatever its port.
"""

import re
import secrets
from collections.abc import Iterable
from typing import Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from werkzeug import Response
from werkzeug.utils import redirect

# Any port will do, since an SSH tunnel may bring the console to another.
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d{1,5})?", re.IGNORECASE)
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; font-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
_HEADERS = [
    ("Content-Security-Policy", _POLICY),
    ("Cross-Origin-Opener-Policy", "same-origin"),
    ("Cross-Origin-Resource-Policy", "same-origin"),
    ("Referrer-Policy", "same-origin"),  # The address holds the token.
    ("X-Content-Type-Options", "nosniff"),
]


class Guard:
    """Stands before the whole application, so no route can be left out."""

    def __init__(self, app: WSGIApplication) -> None:
        self._app, self._token, self._tickets = app, secrets.token_urlsafe(24), set[str]()
        self.home = f"/{self._token}/"

    def new_ticket(self) -> str:
        """A path that leads home, once."""
        self._tickets.add(ticket := f"/{secrets.token_urlsafe(24)}")
        return ticket

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        def start(status: str, headers: list[tuple[str, str]], exc_info: Any = None) -> Any:
            return start_response(status, headers + _HEADERS, exc_info)

        return self._handler(environ)(environ, start)

    def _handler(self, environ: WSGIEnvironment) -> WSGIApplication:
        host, path = environ.get("HTTP_HOST", ""), environ["PATH_INFO"]
        if not _LOOPBACK.fullmatch(host):
            return Response("The console answers only to 127.0.0.1 and localhost.\n", 403)
        if environ.get("HTTP_ORIGIN", f"http://{host}") != f"http://{host}":
            return Response("The console takes no requests from other sites.\n", 403)
        if path in self._tickets:
            self._tickets.discard(path)
            return redirect(self.home, 303)
        token = path.removeprefix("/").partition("/")[0]
        if not secrets.compare_digest(token.encode(), self._token.encode()):
            return Response(
                "Open the address that `crawlfleet ui` has printed. Each launch has its own.\n", 401
            )
        environ["SCRIPT_NAME"], environ["PATH_INFO"] = f"/{token}", path[len(token) + 1 :]
        return self._app
