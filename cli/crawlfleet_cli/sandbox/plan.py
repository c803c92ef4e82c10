"""What a command tells the processes of a sandbox, and how they tell it that they must not go on."""

import json
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from ..errors import CommandError

VARIABLE = "CRAWLFLEET_SANDBOX"  # It holds the plan.
BEFORE_FLEET_ADDON = 999_999
LOG = {"LOG_FILE": None, "LOG_LEVEL": "WARNING"}  # Scrapy opens its log before an add-on has a say.


class Permissions(Struct):
    """The user's."""

    skip: list[str]
    allows_writes: bool


class Sandbox(Struct):
    command: str
    permissions: Permissions
    folder: str  # The only one that the project may write in.
    project: str  # The root of its copy.
    cwd: str
    is_online: bool = False  # Whether Scrapy's downloads reach the site.
    repeats: str = ""  # For a refusal: how often the project would write, such as " twice".

    def file(self, name: str) -> Path:
        return Path(self.folder, name)

    @property
    def refusal(self) -> Path:
        """Why the command must not go on, in words for the user."""
        return self.file("refusal")

    def raise_refusal(self) -> None:
        if self.refusal.exists():
            raise CommandError(self.refusal.read_text())

    @property
    def environment(self) -> dict[str, str]:
        return {
            VARIABLE: msgspec.json.encode(self).decode(),
            "TMPDIR": str(self.file("tmp")),
            "PYTHONDONTWRITEBYTECODE": "1",
            "PYTHONHASHSEED": "0",  # A list that is made from a set then has one order in every process.
            "TLDEXTRACT_CACHE": str(self.file("tmp")),
            "TLDEXTRACT_PUBLIC_SUFFIX_LIST_URLS": "",  # Scrapy's cookies would download that list.
        }


def worker_settings(given: dict[str, Any], addon: str) -> dict[str, Any]:
    """For an assignment. `addon` is the path of a subclass of `SandboxSettings`."""
    try:
        addons = dict(json.loads(own) if isinstance(own := given.get("ADDONS") or {}, str) else own)
    except (TypeError, ValueError):
        raise CommandError("the setting ADDONS must be a JSON object.") from None
    return given | LOG | {"ADDONS": addons | {addon: BEFORE_FLEET_ADDON}}
