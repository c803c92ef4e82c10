"""The guest's disk: Debian, containerd, the kubelet and this checkout's images."""

import hashlib
import json
import shutil
import tempfile
from pathlib import Path

import yaml

from localcluster import images, tools
from localcluster.images import Image
from testbed.client import IMAGE
from testbed.cluster import CHART
from testbed.commands import run

from . import debian, qemu
from .layout import DISK, HOME, WORK

# In the local cluster, an image borrows these from this machine.
_BASE = "base-files coreutils curl dash e2fsprogs grep libc-bin original-awk sed"


def write() -> None:
    """The images are those that the local cluster has."""
    shutil.rmtree(WORK, ignore_errors=True)
    WORK.mkdir(parents=True)
    with tempfile.TemporaryDirectory(dir=HOME) as name:
        root = Path(name)
        run("cp", "-al", f"{qemu.system()}/.", root)
        for program in ("kubelet", "kube-proxy"):
            shutil.copy(tools.path_of(program), root / "usr/bin")
        (modules,) = root.glob("usr/lib/modules/*")
        run(tools.path_of("bwrap"), "--unshare-all", "--bind", root, "/", "/usr/sbin/depmod", modules.name)
        _add_images(root / "images")
        # In a user namespace, this user's files are root's.
        run("unshare", "--map-root-user", tools.path_of("mke2fs"), "-t", "ext4", "-d", root, DISK, "20G")


def _add_images(folder: Path) -> None:
    """An emulated processor takes many minutes to unpack them, so they are put here unpacked.

    The archive that containerd imports has a layer for each, which only names the folder to mount over it.
    """
    values = yaml.safe_load((CHART / "values.yaml").read_text())
    named = {name: images.pull(name) for name in (IMAGE, values["redis"]["image"], values["store"]["image"])}
    named["pause:guest"] = Image("pause", cmd=["/bin/sleep", "infinity"])
    (archive := folder / "archive").mkdir(parents=True)
    for image in named.values():
        root = folder / image.layer
        run("cp", "-al", debian.unpack("bookworm", _BASE), root)
        (root / "usr/bin/awk").symlink_to("original-awk")
        if image.root.exists():
            run("cp", "-al", image.root / "usr/local", root / "usr")
    manifest = [_describe(archive, tag, image) for tag, image in named.items()]
    (archive / "manifest.json").write_text(json.dumps(manifest))


def _describe(archive: Path, tag: str, image: Image) -> dict[str, object]:
    """As `docker save` would."""
    layer, config = archive / f"{image.layer}.tar", archive / f"{image.layer}.json"
    (archive / "folder").write_text(image.layer)
    run("tar", "-cf", layer, "-C", archive, "folder")
    settings = {
        "Env": [f"{name}={value}" for name, value in image.env.items()],
        "Entrypoint": image.entrypoint,
        "Cmd": image.cmd,
        "WorkingDir": image.workdir,
        "User": image.user,
    }
    rootfs = {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer.read_bytes()).hexdigest()}"]}
    config.write_text(
        json.dumps({"architecture": "amd64", "os": "linux", "rootfs": rootfs, "config": settings})
    )
    return {"RepoTags": [tag], "Config": config.name, "Layers": [layer.name]}
