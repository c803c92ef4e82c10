"""Reads the gates' settings, as Scrapy has them. A wrong one raises a `ValueError` that names it."""

import json
import math
from collections.abc import Mapping
from contextlib import suppress

from .shapes import LONGEST_PATH, MOST_IN_GROUP

REQUIRED_FIELDS, MAX_DROP = "FLEET_REQUIRED_FIELDS", "FLEET_MAX_DROP"


def required_shares(given: object) -> dict[str, float]:
    if isinstance(given, str) and given.lstrip().startswith(("{", "[")):
        with suppress(ValueError):
            given = json.loads(given)
    elif isinstance(given, str) and not set(given) & set(":="):
        given = [name for name in given.split(",") if name.strip()]
    if isinstance(given, list | tuple | set) and all(isinstance(name, str) for name in given):
        given = dict.fromkeys(given, 1)
    if given is None:
        return {}
    if not isinstance(given, Mapping):
        raise ValueError(f'{REQUIRED_FIELDS} takes names with shares, as in {{"price": 0.95}}, not {given!r}')
    if len(given) > MOST_IN_GROUP:
        raise ValueError(f"{REQUIRED_FIELDS} has {len(given):,} fields, and the limit is {MOST_IN_GROUP}")
    if odd := [
        name for name in given if not isinstance(name, str) or not 0 < len(name.strip()) <= LONGEST_PATH
    ]:
        raise ValueError(
            f"{REQUIRED_FIELDS} has {odd[0]!r}, which is no name of 1 to {LONGEST_PATH} characters"
        )
    return {
        name.strip().replace("[].", "."): share_in(f"{name} in {REQUIRED_FIELDS}", least)
        for name, least in given.items()
    }


def share_in(what: str, given: object) -> float:
    text, number = str(given).strip(), math.nan
    with suppress(ValueError):
        number = float(text.removesuffix("%"))
    if 0 <= number <= 1 and not text.endswith("%"):
        return number
    hint = f". For {number:g}%, write {number / 100:g}" if 0 <= number <= 100 else ""
    raise ValueError(f"{what} is {given!r}, and must be a share from 0 to 1{hint}")
