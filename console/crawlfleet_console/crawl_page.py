"""The frame that every view of one crawl shares: its name, its run and its tabs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

from flask import Blueprint, abort, current_app, render_template, request, url_for
from flask.typing import ResponseReturnValue
from werkzeug.routing import BaseConverter

from crawlfleet._records import Overview, RunInfo
from crawlfleet._runs.source import Source
from crawlfleet._targets.base import Action, Target

from . import faults
from .context import open_target

View = Callable[..., ResponseReturnValue]


class Tab(NamedTuple):
    title: str
    endpoint: str


class NameConverter(BaseConverter):
    """Quotes twice. A fleet's name may hold a slash, and WSGI unquotes the path before it is routed."""

    def to_python(self, value: str) -> str:
        return unquote(value)

    def to_url(self, value: str) -> str:
        return quote(quote(value, safe=""), safe="")


@dataclass(frozen=True)
class CrawlPage:
    target: Target
    crawl: Overview
    run: RunInfo  # The one that `?run=N` names, or else the latest.
    pinned: int | None  # That N. Without it, the address follows the crawl from run to run.
    obstacles: dict[Action, str]

    @property
    def name(self) -> str:
        return self.crawl.name

    @property
    def is_latest(self) -> bool:
        return self.run.number == self.crawl.latest.number

    @property
    def has_begun(self) -> bool:
        return self.run.started_at is not None

    @property
    def is_under_way(self) -> bool:
        return self.is_latest and self.has_begun and not self.run.outcome

    def source(self) -> Source:
        return self.target.source(self.run.number or None)

    def url(self, endpoint: str, **values: Any) -> str:
        """Of a view of the same crawl and run."""
        own: dict[str, Any] = {"name": request_name(), "run": self.pinned}
        return url_for(endpoint, **own | values)

    def render(self, template: str, *, refresh: float = 0, **values: object) -> str:
        """With `refresh`, the browser fetches the page again after so many seconds."""
        return render_template(template, page=self, refresh=refresh, **values)


def crawl_view(views: Blueprint, path: str, *, tab: str = "", method: str = "GET") -> Callable[[View], View]:
    """Serves `view(page, **parts_of_path)` at /crawls/NAME/PATH. An error is shown inside the frame."""

    def register(view: View) -> View:
        def serve(name: str, **parts: object) -> ResponseReturnValue:
            page = _open(name)
            try:
                return view(page, **parts)
            except Exception as error:
                return faults.respond(error, "crawl_fault.html", page=page)

        views.add_url_rule(f"/crawls/<name:name>/{path}", view.__name__, serve, methods=[method])
        if tab:
            entry = Tab(tab, f"{views.name}.{view.__name__}")
            views.record(lambda state: state.app.config["TABS"].append(entry))
        return view

    return register


def request_name() -> str:
    """As the address has it. That may be a Crawl's UID, where several have one name."""
    return str((request.view_args or {})["name"])


def current_tab() -> Tab | None:
    """A view that is no tab stands under the first tab of its blueprint."""
    own = [tab for tab in current_app.config["TABS"] if tab.endpoint.startswith(f"{request.blueprint}.")]
    return next((tab for tab in own if tab.endpoint == request.endpoint), own[0] if own else None)


def whole_number(name: str, default: int = 0) -> int:
    """From the query."""
    if not (text := request.args.get(name)):
        return default
    if not (text.isascii() and text.isdigit() and len(text) < 16):
        abort(400, f'`{name}` must be a whole number, and not "{text[:40]}".')
    return int(text)


def _open(name: str) -> CrawlPage:
    pinned = whole_number("run") or None
    crawl = (target := open_target(name)).overview()
    run = crawl.latest if pinned in (None, crawl.latest.number) else target.describe(pinned)
    return CrawlPage(target, crawl, run, pinned, target.obstacles())
