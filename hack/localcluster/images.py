"""Images as folders, and stand-ins for public ones.

A layer is a whole root, named by a digest of how it was made. It shares its parent's files by hard
link, so making one is quick, and every file in it is read-only, so that no later step can change it.
"""

import asyncio
import hashlib
import json
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path

from . import ClusterError, tools
from .layout import LAYERS, TAGS

# Public image -> the conda-forge package that stands in for it, installed in /usr/local.
STAND_INS = {
    "python": "python",
    "redis": "redis-server",
    "postgres": "postgresql",
    "valkey/valkey": "valkey-server",
    "chrislusf/seaweedfs": "seaweedfs",
}
# Every image borrows these from this machine, read-only, in place of a Debian base layer.
BORROWED = [
    *(f"/usr/{name}" for name in ("bin", "sbin", "lib", "lib64", "libexec", "share")),
    *(f"/{name}" for name in ("bin", "sbin", "lib", "lib64")),
    *(f"/etc/{name}" for name in ("alternatives", "ssl", "fonts", "chromium.d", "ld.so.cache", "os-release")),
]
MOUNT_POINTS = ("proc", "dev", "tmp", "run", "etc")
UNUSED_LAYER_SECONDS = 7 * 86400


@dataclass(frozen=True)
class Image:
    layer: str
    env: dict[str, str] = field(default_factory=dict)
    entrypoint: list[str] = field(default_factory=list)
    cmd: list[str] = field(default_factory=list)
    workdir: str = "/"
    user: str = "0"

    @property
    def root(self) -> Path:
        return LAYERS / self.layer


def find(name: str) -> Image | None:
    file = _tag_file(name)
    return Image(**json.loads(file.read_text())) if file.exists() else None


def tag(name: str, image: Image) -> Image:
    TAGS.mkdir(parents=True, exist_ok=True)
    draft = TAGS.with_suffix(".draft")
    draft.write_text(json.dumps(asdict(image)))
    draft.replace(_tag_file(name))
    return image


def pull(name: str) -> Image:
    if image := find(name):
        return image
    repository, version = _tag_file(name).name.replace("+", "/").rsplit(":", 1)
    if repository not in STAND_INS:
        raise ClusterError(f"no image {name}; there are stand-ins for {', '.join(STAND_INS)}")
    package = STAND_INS[repository]
    # conda-forge skips some of Redis's minor versions, so the next in the series will do.
    series = re.match(r"(\d+)(\.\d+)?", version)
    if package == "python":
        specs = [f"python={series[0]}" if series else package, "pip"]
    else:
        specs = [f"{package}>={series[0]},<{int(series[1]) + 1}" if series else package]
    layer = make_layer(None, specs, lambda root: asyncio.run(_install(specs, root)))
    env = {"PATH": "/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "LANG": "C.UTF-8"}
    return tag(name, Image(layer, env, cmd=[package]))


def make_layer(parent: Image | None, recipe: object, change: Callable[[Path], None]) -> str:
    """The layer that `change` makes of `parent`. It runs only if `recipe` is new for that parent."""
    name = hashlib.sha256(repr((parent and parent.layer, recipe)).encode()).hexdigest()[:24]
    if not (LAYERS / name).exists():
        draft = LAYERS / "draft"
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(parents=True)
        if parent:
            subprocess.run(["cp", "-al", f"{parent.root}/.", draft], check=True)
        change(draft)
        writable = ["find", str(draft), "-type", "f", "-perm", "/222"]
        subprocess.run([*writable, "-exec", "chmod", "a-w", "{}", "+"], check=True)
        draft.rename(LAYERS / name)
    (LAYERS / name).touch()
    return name


def remove_unused_layers() -> None:
    tagged = {json.loads(file.read_text())["layer"] for file in TAGS.iterdir()}
    for layer in LAYERS.iterdir():
        if layer.name not in tagged and layer.stat().st_mtime < time.time() - UNUSED_LAYER_SECONDS:
            shutil.rmtree(layer)


def sandbox(image: Image, draft: Path | None = None) -> list[str]:
    """The start of a bubblewrap command whose root is the image, or a writable `draft` of a layer."""
    argv = [tools.path_of("bwrap"), "--unshare-user", "--unshare-pid", "--die-with-parent"]
    if draft:  # Without its capabilities, root too must leave the shared files alone.
        argv += ["--bind", str(draft), "/", "--uid", "0", "--gid", "0", "--cap-drop", "ALL"]
    else:  # One mount for each entry leaves / and /etc free to take new mount points.
        for entry in image.root.iterdir():
            if entry.name == "usr":
                argv += ["--ro-bind", f"{entry}/local", "/usr/local"]
            elif entry.name not in MOUNT_POINTS and f"/{entry.name}" not in BORROWED:
                argv += ["--ro-bind", str(entry), f"/{entry.name}"]
    for path in BORROWED:
        argv += ["--ro-bind-try", path, path]
    return [*argv, "--proc", "/proc", "--dev", "/dev"]


def _tag_file(name: str) -> Path:
    name = re.sub(r"^(docker\.io/)?(library/)?", "", name.split("@")[0])
    return TAGS / (name if ":" in name.rsplit("/")[-1] else f"{name}:latest").replace("/", "+")


async def _install(specs: list[str], root: Path) -> None:
    import rattler  # It is large, and the node never needs it.

    print(f"Fetching {specs[0]} from conda-forge", file=sys.stderr)
    records = await rattler.solve(["conda-forge"], specs, virtual_packages=rattler.VirtualPackage.detect())
    linked = root / "linked"
    await rattler.install(records, linked, alternative_target_prefix="/usr/local", show_progress=False)
    # A copy, since these are hard links into rattler's cache and are about to be made read-only.
    shutil.copytree(linked, root / "usr/local", symlinks=True)
    shutil.rmtree(linked)
