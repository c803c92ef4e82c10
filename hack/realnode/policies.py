"""A stand-in for a network plug-in: it turns the cluster's NetworkPolicies into the guest's nftables rules.

It knows IPv4 and numbered ports, which is all that the guest and the operator's policies have.
"""

import asyncio
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

from localcluster import ClusterError
from localcluster.api import Api, Object

from .layout import ADDRESS, FIREWALL_PORT

_PATHS = ("/apis/networking.k8s.io/v1/networkpolicies", "/api/v1/pods", "/api/v1/namespaces")
# The field that lists a rule's peers, and which end of a packet is the pod's and which the peer's.
_DIRECTIONS = {"Ingress": ("from", "daddr", "saddr"), "Egress": ("to", "saddr", "daddr")}


@dataclass
class Firewall:
    policies: list[Object]
    pods: list[Object]
    namespaces: list[Object]

    def script(self) -> str:
        chains = [line for direction in _DIRECTIONS for line in self._chain(direction)]
        return "\n".join(["destroy table ip policies", "table ip policies {", *chains, "}\n"])

    def _chain(self, direction: str) -> Iterator[str]:
        field, own, far = _DIRECTIONS[direction]
        yield f"chain {direction} {{ type filter hook forward priority filter; ct state established accept"
        yield "iifname eth0 accept"  # QEMU hides which pod of the other node a connection comes from.
        isolated = set()
        for policy in self.policies:
            namespace, spec = policy["metadata"]["namespace"], policy["spec"]
            if direction not in spec["policyTypes"]:
                continue
            chosen = self._addresses({"podSelector": spec["podSelector"]}, namespace)
            isolated.update(chosen)
            for rule in spec.get(direction.lower(), []):
                peers = [one for peer in rule.get(field, []) for one in self._peer(peer, namespace, far)]
                ports = [f"{port['protocol'].lower()} dport {port['port']}" for port in rule.get("ports", [])]
                for pod, peer, port in product(chosen, peers if field in rule else [""], ports or [""]):
                    yield f"ip {own} {pod} {peer} {port} accept"
        yield from (f"ip {own} {pod} drop" for pod in sorted(isolated))
        yield "}"

    def _peer(self, peer: Object, namespace: str, end: str) -> list[str]:
        if not (block := peer.get("ipBlock")):
            return [f"ip {end} {address}" for address in self._addresses(peer, namespace)]
        exceptions = "".join(f" ip {end} != {closed}" for closed in block.get("except", []))
        return [] if ":" in block["cidr"] else [f"ip {end} {block['cidr']}{exceptions}"]

    def _addresses(self, peer: Object, namespace: str) -> list[str]:
        names = [namespace]
        if (selector := peer.get("namespaceSelector")) is not None:
            names = [one["metadata"]["name"] for one in self.namespaces if _selects(selector, one)]
        return [
            pod["status"]["podIP"]
            for pod in self.pods
            if pod["metadata"]["namespace"] in names
            and _selects(peer.get("podSelector", {}), pod)
            and "podIP" in pod["status"]
            and pod["status"]["phase"] in ("Pending", "Running")
        ]


def _selects(selector: Object, subject: Object) -> bool:
    labels = subject["metadata"].get("labels", {})
    expressions = selector.get("matchExpressions", [])
    if any(one["operator"] != "Exists" for one in expressions):
        raise ClusterError(f"the stand-in knows only the operator Exists, and not {expressions}")
    has_keys = all(one["key"] in labels for one in expressions)
    return has_keys and selector.get("matchLabels", {}).items() <= labels.items()


async def _send(script: str) -> None:
    reader, writer = await asyncio.open_connection(ADDRESS, FIREWALL_PORT)
    writer.write(script.replace("\n", "|").encode() + b"\n")
    if (reply := await reader.readline()) != b"done\n":
        raise ClusterError(f"nft refused the rules: {reply.decode()}")
    writer.close()


async def _enforce() -> None:
    api, sent = Api(), ""
    while True:
        script = Firewall(*[(await api.call("GET", path) or {})["items"] for path in _PATHS]).script()
        if script != sent:
            await _send(sent := script)
        await asyncio.sleep(1)


if __name__ == "__main__":
    asyncio.run(_enforce())
