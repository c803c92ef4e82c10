"""What any view can ask for while it serves a request."""

from flask import current_app, g, has_app_context, request

from crawlfleet._targets.base import Target
from crawlfleet._targets.places import Place


def place() -> Place:
    found: Place = current_app.config["PLACE"]
    return found


def open_target(name: str) -> Target:
    """A target is not safe to share among threads. Its connections are the place's, so it costs little."""
    target = place().target(name)
    target.waits_for_start = False
    return target


def notices() -> list[str]:
    found: list[str] = g.setdefault("notices", [])
    return found


def notify(text: str) -> None:
    """Takes the client's remarks, which the page shows above its content."""
    if has_app_context() and text not in notices():
        notices().append(text)


def is_from_script() -> bool:
    """Whether console.js has asked, which shows a fault on the page that is already there."""
    return "Console-Script" in request.headers
