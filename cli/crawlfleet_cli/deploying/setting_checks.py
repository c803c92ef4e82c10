"""Refuses now the value of a setting that would stop every worker later."""

import msgspec
from scrapy.settings import BaseSettings

import crawlfleet_worker.features  # noqa: F401  # Each feature declares its own settings.
from crawlfleet_operator.crawl import Object
from crawlfleet_worker.runtime.errors import FatalError
from crawlfleet_worker.settings.gates import gates_of
from crawlfleet_worker.settings.options import SettingsGroup

from ..errors import CommandError


def check(settings: Object) -> None:
    try:
        gates_of(BaseSettings(settings))
    except FatalError as error:
        raise CommandError(f"a worker would refuse its settings: {error}.") from None
    for group in SettingsGroup.__subclasses__():
        for field in msgspec.structs.fields(group):
            if (name := field.encode_name).startswith("FLEET_") and name in settings:
                try:
                    msgspec.convert(settings[name], field.type, strict=False)
                except msgspec.ValidationError as error:
                    raise CommandError(f"a worker would refuse the value of -s {name}: {error}.") from None
