"""A PostgreSQL that the user runs, whose data outlives its pod."""

import json
from typing import Any

from .client import IMAGE
from .namespace import Namespace

URL = "postgresql://postgres@postgres:5432/postgres"

_IMAGE = "docker.io/library/postgres:17"
# The local cluster's stand-in has no entry-point script, and no user for initdb to look up.
_MANIFESTS = f"""
apiVersion: v1
kind: ConfigMap
metadata: {{name: postgres}}
data:
  passwd: "postgres:x:999:999::/data:/bin/sh\\n"
  hba: "host all all all trust\\n"
  start: |
    test -d /data/db || initdb --no-locale --encoding=UTF8 --no-sync /data/db
    exec postgres -D /data/db -h '*' -k '' --hba_file=/config/hba --dynamic_shared_memory_type=mmap
---
apiVersion: v1
kind: Service
metadata: {{name: postgres}}
spec:
  selector: {{app.kubernetes.io/component: postgres}}
  ports: [{{port: 5432}}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {{name: postgres}}
spec:
  serviceName: postgres
  selector: {{matchLabels: &labels {{app.kubernetes.io/component: postgres}}}}
  volumeClaimTemplates:
    - metadata: {{name: data}}
      spec: {{accessModes: [ReadWriteOnce], resources: {{requests: {{storage: 1Gi}}}}}}
  template:
    metadata: {{labels: *labels}}
    spec:
      terminationGracePeriodSeconds: 1
      securityContext: {{runAsNonRoot: true, runAsUser: 999, seccompProfile: {{type: RuntimeDefault}}}}
      volumes: [{{name: config, configMap: {{name: postgres}}}}]
      containers:
        - name: postgres
          image: {_IMAGE}
          command: [/bin/sh, -e, /config/start]
          volumeMounts:
            - {{name: data, mountPath: /data}}
            - {{name: config, mountPath: /config}}
            - {{name: config, mountPath: /etc/passwd, subPath: passwd}}
          readinessProbe: {{tcpSocket: {{port: 5432}}, periodSeconds: 1}}
          securityContext: {{allowPrivilegeEscalation: false, capabilities: {{drop: [ALL]}}}}
"""
_QUERY = """
import json, psycopg, sys
print(json.dumps(psycopg.connect(sys.argv[1]).execute(sys.argv[2]).fetchall()))
"""


def start(namespace: Namespace) -> None:
    namespace.cluster.provider.pull(_IMAGE)
    namespace.apply(_MANIFESTS)
    namespace.kubectl("rollout", "status", "statefulset/postgres", "--timeout=120s")


def query(namespace: Namespace, statement: str) -> Any:
    """The rows. A namespace can be asked once."""
    return json.loads(
        namespace.run_pod("query", {"image": IMAGE, "command": ["python", "-c", _QUERY, URL, statement]})
    )
