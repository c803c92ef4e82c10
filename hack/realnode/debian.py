"""Debian's packages as folders. They are only unpacked, so none of their install scripts runs."""

import hashlib
import shutil
import sys
import tempfile
from pathlib import Path

from testbed.commands import run

from .layout import HOME

SOURCE = (
    "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] http://deb.debian.org/debian {} main\n"
)


def unpack(release: str, packages: str) -> Path:
    """A root that has these packages, and those that they depend on."""
    root = HOME / f"{release}-{hashlib.sha256(packages.encode()).hexdigest()[:12]}"
    if root.exists():
        return root
    print(f"Fetching {packages} from Debian into {root}", file=sys.stderr)
    HOME.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=HOME) as name:
        apt = Path(name)
        for folder in ("etc/apt", "var/lib/apt/lists/partial", "var/cache/apt/archives/partial"):
            (apt / folder).mkdir(parents=True)
        (apt / "etc/apt/sources.list").write_text(SOURCE.format(release))
        apt_get = ["apt-get", "-qq", f"-oDir={apt}", "-oDir::State::status=/dev/null"]
        run(*apt_get, "update", "--error-on=any")
        run(*apt_get, "install", "--download-only", "--no-install-recommends", *packages.split())
        for package in (apt / "var/cache/apt/archives").glob("*.deb"):
            run("dpkg-deb", "--extract", package, apt / "root")
        shutil.move(apt / "root", root)
    return root
