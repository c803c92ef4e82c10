"""The settings of the gates."""

from scrapy.settings import BaseSettings

from crawlfleet_handover.fields.gates import Gates

from ..runtime.errors import FatalError


def gates_of(settings: BaseSettings) -> Gates:
    try:
        return Gates.parse(settings["FLEET_REQUIRED_FIELDS"], settings["FLEET_MAX_DROP"])
    except ValueError as error:
        raise FatalError("InvalidSettings", str(error)) from None
