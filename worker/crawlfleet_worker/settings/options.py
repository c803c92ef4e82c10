"""Settings as typed fields, and those that several parts of the worker read. A feature reads its own."""

from typing import Annotated, Literal, Self, get_args, get_origin

import msgspec
from msgspec import Meta, Struct
from scrapy.settings import BaseSettings

from ..runtime.errors import FatalError

Positive = Annotated[float, Meta(gt=0)]
NotNegative = Annotated[float, Meta(ge=0)]
Count = Annotated[int, Meta(ge=0)]

IS_LOCAL_RUN = (
    "_FLEET_IS_LOCAL_RUN"  # The setting by which a worker of `crawlfleet run` knows that it is one.
)
GIVEN_SETTINGS = "_FLEET_GIVEN_SETTINGS"  # Those of the worker's assignment, as JSON.


class SettingsGroup(Struct, frozen=True, rename="upper"):
    """Settings as typed fields: `fleet_lease_seconds` holds `FLEET_LEASE_SECONDS`."""

    @classmethod
    def read(cls, settings: BaseSettings) -> Self:
        types = {field.encode_name: field.type for field in msgspec.structs.fields(cls)}
        given = {name: settings[name] for name in types if settings[name] is not None}
        for name, value in given.items():
            if get_origin(types[name]) is Literal and value not in (choices := get_args(types[name])):
                message = f"{name} is {value!r}, but it must be one of: {', '.join(sorted(choices))}."
                raise FatalError("InvalidSettings", message)
        try:
            return msgspec.convert(given, cls, strict=False)
        except msgspec.ValidationError as error:
            hint = ". Write true or false" if str(error).startswith("Expected `bool") else ""
            raise FatalError("InvalidSettings", str(error).replace("`$.", "`") + hint) from None


class Options(SettingsGroup, frozen=True):
    fleet_crawl: str | None = None  # Names the fleet's keys in Redis. By default, the spider's name.
    fleet_run: Count | None = None  # By default, the unfinished run or else a new one.
    fleet_worker: str | None = None  # A name that one process holds at a time, such as a pod's.
    fleet_lease_seconds: Annotated[float, Meta(ge=1)] = 30
    fleet_stall_seconds: Positive = 600  # How long one call of the user's code may take.
    scheduler_idle_before_close: NotNegative = 10


class DupefilterChoice(SettingsGroup, frozen=True):
    fleet_dupefilter: Literal["request", "url", "bloom"] = "request"


class Persistence(SettingsGroup, frozen=True):
    scheduler_persist: bool = False
    scheduler_flush_on_start: bool = False

    @property
    def carries_over(self) -> bool:
        return self.scheduler_persist and not self.scheduler_flush_on_start
