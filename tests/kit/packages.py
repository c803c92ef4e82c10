"""Other versions of installed packages, kept in the cache."""

import fcntl
import os
import shutil
import subprocess
import sys
from pathlib import Path

from crawlfleet_cli.programs import CACHE

_UV = Path(__file__).parents[2] / ".uv" / "bin"


def install(name, *requirements, dependencies=False):
    """The cache's folder of that name, which holds these packages, by default without their dependencies."""
    folder = CACHE / name
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "installed").open("a+") as marker:
        fcntl.flock(marker, fcntl.LOCK_EX)
        if not os.fstat(marker.fileno()).st_size:
            uv = shutil.which("uv", path=f"{_UV}:{os.environ['PATH']}")
            assert uv, "this test needs uv, which `make venv` installs"
            command = [uv, "pip", "install", "--quiet", "--no-config"]
            command += [] if dependencies else ["--no-deps", "--compile-bytecode"]
            command += ["--python", sys.executable, "--target", folder, *requirements]
            subprocess.run(command, check=True)
            marker.write("yes")
    return folder


def preferring(folder):
    """The variables that put the packages in this folder before the installed ones."""
    return {"PYTHONPATH": ":".join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))}
