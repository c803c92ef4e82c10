"""What the release workflow would publish. The workflow itself has only been checked by actionlint."""

import os
import re
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest

from crawlfleet_cli.deploying import stock_image
from localcluster import tools
from testbed.commands import CommandFailed, run
from testbed.providers import CHECKOUT

VERSION = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]["version"]


def test_the_packaged_chart_names_the_pushed_image_and_a_tag_of_another_version_is_refused(tmp_path):
    helm = tools.path_of("helm")
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}:{Path(helm).parent}:{os.environ['PATH']}"}
    with pytest.raises(CommandFailed, match=r'pyproject\.toml does not say version = "0\.0\.1"'):
        run(CHECKOUT / "hack/package", "0.0.1", "registry.example/crawlfleet", tmp_path, env=env)

    run(CHECKOUT / "hack/package", VERSION, "registry.example/crawlfleet", tmp_path, env=env)

    installed = run(helm, "template", tmp_path / f"crawlfleet-{VERSION}.tgz")
    tags = set(re.findall(r"registry\.example/crawlfleet:([\w.-]+)", installed))
    assert tags == {VERSION, f"{VERSION}-browser"}
    with zipfile.ZipFile(tmp_path / f"crawlfleet-{VERSION}-py3-none-any.whl") as wheel:
        assert {"crawlfleet/py.typed", "crawlfleet_frontier/lua/sync.lua"} <= set(wheel.namelist())
        console = CHECKOUT / "console"
        pages = {str(file.relative_to(console)) for file in console.glob("*/[st]*/**/*") if file.is_file()}
        assert "crawlfleet_console/static/console.js" in pages <= set(wheel.namelist())


@pytest.mark.parametrize("machine", stock_image.MACHINES.values())
def test_each_library_of_the_image_has_a_wheel_since_the_image_has_no_compiler(machine):
    locked = tomllib.loads((CHECKOUT / "uv.lock").read_text())["package"]
    wheels = {one["name"]: " ".join(wheel["url"] for wheel in one.get("wheels", [])) for one in locked}
    fits = re.compile(rf"-none-any\.whl|-(cp311-cp311|cp3(\d|1[01])-abi3|py3-none)-manylinux\S*_{machine}")

    assert [name for name in (*stock_image.versions(), "playwright") if not fits.search(wheels[name])] == []


def test_each_docker_build_in_the_manual_asks_for_buildkit():
    """Docker's older builder refuses the Dockerfile's `RUN --mount`."""
    pages = "".join(page.read_text() for page in (CHECKOUT / "README.md", *CHECKOUT.glob("docs/**/*.md")))
    assert set(re.findall(r"^(.*)docker build .*/crawlfleet:", pages, re.MULTILINE)) == {"DOCKER_BUILDKIT=1 "}
