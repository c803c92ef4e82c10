"""Fetches the tests of the installed Scrapy, and what they need, into the cache."""

import subprocess
import sys
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

from crawlfleet_cli.programs import CACHE

_TOOLS = ["pexpect", "pillow", "psutil", "pyftpdlib", "pytest-rerunfailures", "pytest-twisted", "sybil"]
_WANTED = ("tests", "conftest.py", "pyproject.toml")  # With Scrapy's package, the tests would import that.

FOLDER = CACHE / "conformance" / version("scrapy")
TOOLS = FOLDER / "tools"
HTTP2_TOOLS = FOLDER / "http2-tools"  # With these on the path, the tests' servers speak HTTP/2.


def fetch() -> None:
    if (marker := FOLDER / "fetched").exists() and HTTP2_TOOLS.exists():
        return
    print(f"Fetching Scrapy's tests into {FOLDER}", file=sys.stderr)
    with TemporaryDirectory() as scratch:
        subprocess.run([sys.executable, "-m", "venv", scratch], check=True)
        pip = [f"{scratch}/bin/pip", "--quiet", "--disable-pip-version-check"]
        source = ["--no-deps", "--no-binary=scrapy", f"--dest={scratch}", f"scrapy=={version('scrapy')}"]
        subprocess.run([*pip, "download", *source], check=True)
        subprocess.run([*pip, "install", "--upgrade", f"--target={TOOLS}", *_TOOLS], check=True)
        subprocess.run([*pip, "install", "--upgrade", f"--target={HTTP2_TOOLS}", "priority<2"], check=True)
        # Debian 12's `tarfile` has no extraction filters.
        archive = next(Path(scratch).glob("*.tar.gz"))
        members = [f"{archive.name.removesuffix('.tar.gz')}/{name}" for name in _WANTED]
        unpack = ["tar", "-xf", str(archive), "--strip-components=1", "--no-same-owner", *members]
        subprocess.run(unpack, cwd=FOLDER, check=True)
    marker.touch()
