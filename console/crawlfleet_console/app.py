"""Puts the views together."""

from flask import Flask, Response, request
from jinja2 import StrictUndefined

from crawlfleet._changes.fields import percent
from crawlfleet._targets.places import Place
from crawlfleet._wording import counted

from . import context, crawl_page, faults, paging, text, values
from .listing import Listing
from .tasks import Tasks
from .views import BLUEPRINTS
from .watching import Watches

_MAX_FORM_BYTES = 8 << 20
_CACHE_SECONDS = 86400  # The addresses hold the token, so a new launch never meets an old file.


def create_app(place: Place) -> Flask:
    app = Flask(__package__)
    app.config.update(PLACE=place, TABS=[], SEND_FILE_MAX_AGE_DEFAULT=_CACHE_SECONDS)
    app.config.update(MAX_CONTENT_LENGTH=_MAX_FORM_BYTES, MAX_FORM_MEMORY_SIZE=_MAX_FORM_BYTES)
    app.url_map.converters["name"] = crawl_page.NameConverter
    app.jinja_options = {
        "autoescape": True,
        "finalize": text.finalize,
        "undefined": StrictUndefined,
        "trim_blocks": True,
        "lstrip_blocks": True,
    }
    filters = (text.ago, text.clock, text.duration, text.number, text.prose, text.sentence, text.shortened)
    app.jinja_env.filters.update({one.__name__: one for one in filters})
    app.jinja_env.filters.update(marked=values.marked, plain=values.plain, percent=percent, counted=counted)
    app.jinja_env.tests["web_address"] = text.is_web_address
    app.jinja_env.globals.update(place=place, notices=context.notices, current_tab=crawl_page.current_tab)
    app.jinja_env.globals.update(with_query=paging.with_query)
    app.register_error_handler(Exception, faults.respond)
    app.after_request(_keep_off_disk)
    app.config.update(LISTING=Listing(app), WATCHES=Watches(), TASKS=Tasks())
    for views in BLUEPRINTS:
        app.register_blueprint(views)
    return app


def _keep_off_disk(response: Response) -> Response:
    if request.endpoint != "static":
        response.cache_control.no_store = True
    return response
