"""Fetches the tests of the installed Scrapy, and what they need, into the cache."""

import subprocess
import sys
import tarfile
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
        with tarfile.open(next(Path(scratch).glob("*.tar.gz"))) as archive:
            archive.extractall(FOLDER, filter=_wanted)
    marker.touch()


def _wanted(member: tarfile.TarInfo, folder: str) -> tarfile.TarInfo | None:
    inside = member.name.partition("/")[2]
    return tarfile.data_filter(member.replace(name=inside), folder) if inside.startswith(_WANTED) else None
