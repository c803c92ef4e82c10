"""Turns an error into a page, or into a message for the page that has asked."""

import logging
from typing import NamedTuple

from flask import Response, jsonify, make_response, render_template, request
from werkzeug.exceptions import HTTPException

from crawlfleet import Error, Forbidden, NotFound, Unavailable
from crawlfleet._faults import translated

from .context import is_from_script
from .text import harmless, sentence

_AWAY_REFRESH_SECONDS, _REFRESH_SECONDS = 2, 5


class Fault(NamedTuple):
    status: int
    title: str
    message: str

    @property
    def is_outage(self) -> bool:
        return self.status == 503

    @property
    def refresh(self) -> int:
        """What is missing may yet come, as a run that is about to begin does. Bad input stays bad."""
        return (
            _AWAY_REFRESH_SECONDS if self.is_outage else 0 if self.status in (400, 500) else _REFRESH_SECONDS
        )


def fault_of(error: Exception) -> Fault:
    try:
        with translated():
            raise error
    except Unavailable as away:
        return Fault(503, "No connection", sentence(str(away)))
    except Forbidden as refusal:
        return Fault(403, "Your role does not allow this", sentence(str(refusal)))
    except NotFound as absence:
        return Fault(404, "Not found", sentence(str(absence)))
    except Error as refusal:
        return Fault(409, "This is not possible", sentence(str(refusal)))
    except HTTPException as refusal:
        return Fault(refusal.code or 400, refusal.name.capitalize(), refusal.description or "")
    except Exception:
        # Neither the address nor the message is safe to show: one has the token, and the other anything.
        logging.getLogger(__name__).exception("The view %s has failed", request.endpoint)
        return Fault(500, "The console has a bug", "The terminal of `crawlfleet ui` shows the traceback.")


def respond(error: Exception, template: str = "fault.html", **values: object) -> Response:
    """A script gets status 200, since a browser reports any other as a fault of the page."""
    fault = fault_of(error)
    if is_from_script() and (request.method == "POST" or fault.is_outage):
        return jsonify(fault=harmless(fault.message))
    page = render_template(template, fault=fault, refresh=fault.refresh, **values)
    return make_response(page, 200 if is_from_script() else fault.status)
