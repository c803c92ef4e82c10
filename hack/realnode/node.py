"""The guest as a node of the local cluster."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import product

from crawlfleet_operator.names import REDIS_PORT, STORE_PORT
from localcluster import ClusterError, lifecycle, tools
from localcluster.control_plane import ADMIN_CONFIG
from localcluster.layout import KUBELET_PORT, NODE_IP
from testbed.cluster import Cluster
from testbed.commands import run
from testbed.namespace import Object

from . import disk, qemu
from .layout import ADDRESS, CONSOLE, FIREWALL_PORT, NAME, NETWORK, WORK

SELECTOR = {"kubernetes.io/hostname": NAME}
SECONDS = 900  # For any one step. The emulated processor is slow.

_POD_PREFIX = "10.245.0"
_FORWARDS = """table ip forwards { chain in {
    type nat hook prerouting priority dstnat
    iifname eth0 dnat ip to tcp dport map { $TARGETS }
}; }
"""
_VOLUME_SIZE = "4Gi"
_VOLUMES = [f"vd{letter}" for letter in "bcdefg"]


@contextmanager
def joined(cluster: Cluster) -> Iterator[None]:
    """Workers, Redis and the store run in the guest. Afterwards the cluster is as it was.

    The operator stays outside: on a busy machine, the guest is too slow for it to keep its Lease.
    """
    with ExitStack() as undo:
        disk.write()
        for block in (ADDRESS, f"{_POD_PREFIX}.0/24"):  # So that QEMU can listen at the guest's addresses.
            ip, route = tools.path_of("ip"), ["local", block, "dev", "lo", "src", NODE_IP]
            run(*lifecycle.inside([ip, "route", "replace", *route]))
            undo.callback(run, *lifecycle.inside([ip, "route", "delete", *route]))
        undo.callback(cluster.install)
        undo.callback(_forget, cluster)
        guest = undo.enter_context(_process(lifecycle.inside(_boot_command(), keep_user=not os.geteuid())))

        cluster.operator.apply(*map(_volume, _VOLUMES))
        values = {
            "podDefaults": {kind: {"nodeSelector": SELECTOR} for kind in ("workers", "redis", "store")},
            "store": {"storageClassName": NAME, "storage": _VOLUME_SIZE},
        }
        cluster.install("--set-json", json.dumps(values))
        cluster.operator.wait(lambda: _is_ready(cluster, guest), f"the guest (see {CONSOLE})", SECONDS)
        policies = undo.enter_context(_process(lifecycle.inside([sys.executable, "-m", "realnode.policies"])))
        yield
        if policies.poll() is not None:
            raise ClusterError("the NetworkPolicies were not enforced to the end")


@contextmanager
def _process(command: list[str]) -> Iterator[subprocess.Popen[bytes]]:
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True) as process:
        try:
            yield process
        finally:
            process.kill()


def _boot_command() -> list[str]:
    """QEMU lets a connection in only by a forwarded port, so each that a server's pod may have gets one."""
    servers = product((f"{_POD_PREFIX}.{number}" for number in range(2, 60)), (REDIS_PORT, STORE_PORT))
    pods = dict(enumerate(servers, start=20000))
    targets = ", ".join(f"{number}: {address} . {port}" for number, (address, port) in pods.items())
    (rules := WORK / "forwards.nft").write_text(_FORWARDS.replace("$TARGETS", targets))
    forwards = pods | {port: (ADDRESS, port) for port in (KUBELET_PORT, FIREWALL_PORT)}
    ports = (
        f"hostfwd=tcp:{address}:{port}-{ADDRESS}:{number}" for number, (address, port) in forwards.items()
    )
    options = ["-nic", f"user,model=virtio,ipv6=off,net={NETWORK},{','.join(ports)}"]
    blank = WORK / "blank"  # With -snapshot, each drive keeps its own changes.
    run("truncate", f"--size={_VOLUME_SIZE}B", blank)
    return qemu.command(*options, *qemu.drive(blank) * len(_VOLUMES), files=(ADMIN_CONFIG, rules))


def _volume(device: str) -> Object:
    """An empty disk, as a cloud gives: the kubelet formats it, and its root folder is root's."""
    here = {"key": "kubernetes.io/hostname", "operator": "In", "values": [NAME]}
    return {
        "apiVersion": "v1",
        "kind": "PersistentVolume",
        "metadata": {"name": f"{NAME}-{device}", "labels": SELECTOR},
        "spec": {
            "storageClassName": NAME,
            "accessModes": ["ReadWriteOnce"],
            "capacity": {"storage": _VOLUME_SIZE},
            "local": {"path": f"/dev/{device}", "fsType": "ext4"},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [here]}]}},
        },
    }


def _is_ready(cluster: Cluster, guest: subprocess.Popen[bytes]) -> bool:
    if guest.poll() is not None:
        raise ClusterError(f"the guest has stopped; see {CONSOLE}")
    ready = "jsonpath={.status.conditions[?(@.type=='Ready')].status}"
    return cluster.kubectl("get", "node", NAME, "--ignore-not-found", "-o", ready) == "True"


def _forget(cluster: Cluster) -> None:
    cluster.kubectl("delete", "node", NAME, "--ignore-not-found")
    cluster.kubectl("delete", "pods", "--all-namespaces", f"--field-selector=spec.nodeName={NAME}", "--force")
    cluster.kubectl(
        "delete", "persistentvolumes", f"--selector=kubernetes.io/hostname={NAME}", "--wait=false"
    )
