"""Boots the guest. QEMU emulates it in software, with no capability and no sight of this machine's files."""

import os
import shutil
from pathlib import Path

from localcluster import tools
from testbed.commands import run

from . import debian
from .layout import CONSOLE, DISK, WORK

_NOBODY = 65534
_ISOLATION = "--unshare-pid --die-with-parent --dev /dev --proc /proc --chdir /var/tmp --clearenv"
_FOR_SPEED = "mitigations=off norandmaps init_on_alloc=0 cryptomgr.notests nowatchdog"
# Told that its processor runs at 10 GHz, the guest has a clock that is three to five times too slow. So its
# time-outs are longer, and the kubelet's periodic work leaves time for the pods.
_SLOW_CLOCK = "tsc_early_khz=10000000 tsc=reliable highres=off nohz=off"
_GUEST_FILES = Path(__file__).with_name("guest")
_SYSTEM = (
    "base-files busybox-static containerd containernetworking-plugins coreutils dash e2fsprogs iproute2 kmod "
    "liblzma5 linux-image-cloud-amd64 mount nftables util-linux"
)


def system() -> Path:
    return debian.unpack("trixie", _SYSTEM)


def command(*options: str, files: tuple[Path, ...] = ()) -> list[str]:
    """The guest finds `files` and those of guest/ in /guest."""
    shutil.copy(next(system().glob("boot/vmlinuz-*")), WORK / "kernel")
    _write_initrd(files)
    machine = f"""-accel tcg -cpu Westmere -m 4G -nodefaults -display none -no-reboot -snapshot -sandbox on
        -serial file:{CONSOLE.name} -kernel kernel -initrd initrd"""
    return [
        *_sandbox(),
        *("/usr/bin/qemu-system-x86_64", *machine.split(), *drive(DISK), *options),
        *("-append", f"console=ttyS0 quiet panic=-1 {_FOR_SPEED} {_SLOW_CLOCK}"),
    ]


def _sandbox() -> list[str]:
    """Its /dev has no kvm. Root hands the work over to nobody."""
    emulator = debian.unpack("trixie", "base-files qemu-system-x86 util-linux")
    argv = [tools.path_of("bwrap"), "--ro-bind", str(emulator), "/", "--bind", str(WORK), "/var/tmp"]
    argv += _ISOLATION.split()
    if os.geteuid():
        return argv
    run("chown", "-R", f"{_NOBODY}:{_NOBODY}", WORK)
    drop = f"--reuid={_NOBODY} --regid={_NOBODY} --clear-groups --inh-caps=-all --bounding-set=-all"
    return [*argv, "/usr/bin/setpriv", *drop.split()]


def drive(file: Path) -> list[str]:
    """Drives are /dev/vda, /dev/vdb and so on, in the order of the command."""
    return ["-drive", f"file={file.name},format=raw,if=virtio,cache=unsafe"]


def _write_initrd(files: tuple[Path, ...]) -> None:
    """It holds all that is small, so that the disk seldom has to be made again."""
    root = WORK / "initrd.d"
    shutil.rmtree(root, ignore_errors=True)
    shutil.copytree(_GUEST_FILES, root / "guest")
    for file in (*files, system() / "usr/bin/busybox", *system().glob("usr/lib/modules/**/virtio_blk.ko.xz")):
        shutil.copy(file, root / "guest")
    (root / "init").symlink_to("guest/init")
    run("sh", "-ec", 'cd "$0"; find . | guest/busybox cpio -o -H newc > ../initrd', root)
