"""The command that serves the web console."""

from typing import Annotated

from typer import Context, Option

from ..terminal import note, show
from .options import open_place


def ui(
    ctx: Context,
    port: Annotated[
        int, Option(metavar="N", min=0, max=65535, show_default=False, help="By default, any free one.")
    ] = 0,
    no_browser: Annotated[bool, Option("--no-browser", help="Only print the address.")] = False,
) -> None:
    """See and steer the crawls in a browser."""
    from crawlfleet_console.context import notify
    from crawlfleet_console.server import Server

    server = Server(open_place(ctx, notify), port)
    show(server.address)
    note("Whoever has this address can act with your rights. Ctrl-C stops the console.")
    if not no_browser:
        server.open_browser()
    server.run()
