"""How an archived run was started, so that a replay can start the same way."""

from typing import Any

import msgspec
from msgspec import Struct

from ..dataset import Dataset
from ..errors import Damaged

_PATH = "recipe.json"

# A seed, such as a pushed URL, is kept as the body of a request for this URL, which has no response.
SEED_URL = "urn:crawlfleet:seed"


class Recipe(Struct, rename="camel", kw_only=True):
    spider: str | None  # None for the built-in spider.
    args: dict[str, str] = {}
    start_urls: list[str] = []
    rules: dict[str, Any] | None = None
    settings: dict[str, Any] = {}  # Those that the run was given beside its project's.
    masked: list[str] = []  # The arguments and settings in which a secret was replaced.
    missing_args: list[str] = []  # Those that were no text, and so could not be kept.
    limits_hosts: bool = False  # It had FLEET_MAX_PAGES_PER_HOST.


def write(dataset: Dataset, recipe: Recipe) -> None:
    dataset.objects.put(f"{dataset.folder}/{_PATH}", msgspec.json.encode(recipe) + b"\n")


def read(dataset: Dataset) -> Recipe:
    if not (found := dataset.objects.get(f"{dataset.folder}/{_PATH}")):
        raise Damaged(f"{dataset.url}/{_PATH} is missing")
    try:
        return msgspec.json.decode(found.data, type=Recipe)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise Damaged(f"{dataset.url}/{_PATH} is damaged: {error}") from None
