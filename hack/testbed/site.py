"""The demo site as a pod."""

import json
from dataclasses import dataclass
from pathlib import Path

from .client import IMAGE
from .namespace import Namespace
from .providers import CHECKOUT

# Headless, so that the site sees each worker's own address.
MANIFESTS = """
apiVersion: v1
kind: Service
metadata: {name: site}
spec:
  clusterIP: None
  selector: {app: site}
  ports: [{port: 8000}]
---
apiVersion: v1
kind: Pod
metadata: {name: site, labels: {app: site}}
spec:
  automountServiceAccountToken: false
  terminationGracePeriodSeconds: 1
  securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
  volumes: [{name: code, configMap: {name: site}}]
  containers:
    - name: site
      image: $IMAGE
      command: [python, /code/demo_site.py, --host, 0.0.0.0]
      volumeMounts: [{name: code, mountPath: /code}]
      readinessProbe: {tcpSocket: {port: 8000}, periodSeconds: 1, failureThreshold: 30}
      securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
"""


@dataclass
class Hit:
    at: float
    client: str
    path: str


class Site:
    """Starts hack/demo_site.py, which lists its pages. It serves the folder `files` under /files/."""

    def __init__(self, namespace: Namespace, files: Path | None = None) -> None:
        self._namespace = namespace
        image = namespace.cluster.derive(f"site:{files.name}", "COPY . /srv/files", files) if files else IMAGE
        namespace.kubectl("create", "configmap", "site", f"--from-file={CHECKOUT / 'hack/demo_site.py'}")
        namespace.apply(MANIFESTS.replace("$IMAGE", image))
        namespace.wait(self._has_address, "the site")

    def url(self, path: str) -> str:
        """For pods in the same namespace."""
        return f"http://site:8000{path}"

    def hits(self) -> list[Hit]:
        """Each request so far, but for robots.txt."""
        return [Hit(**hit) for hit in json.loads(self._get("/hits")) if hit["path"] != "/robots.txt"]

    def count_hits(self) -> int:
        return int(self._get("/hits/count"))

    def rename_prices(self) -> None:
        self._get("/rename-prices")

    def end_braid(self, name: str) -> int:
        return int(self._get(f"/end-braid/{name}"))

    def _get(self, path: str) -> str:
        proxy = f"/api/v1/namespaces/{self._namespace.name}/pods/site:8000/proxy"
        return self._namespace.kubectl("get", "--raw", proxy + path)

    def _has_address(self) -> bool:
        slices = self._namespace.get("endpointslices", "-l", "kubernetes.io/service-name=site")["items"]
        return any(end["conditions"].get("ready") for each in slices for end in each.get("endpoints") or [])
