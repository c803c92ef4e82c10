image:
  # The operator and the stock worker.
  repository: docker.io/library/crawlfleet
  # By default, the chart's appVersion. It may end in a digest, as in 0.2.0@sha256:DIGEST.
  tag: ""
  # The Dockerfile's `browser` target, for `rules.render`. By default, TAG-browser.
  browserTag: ""
  pullPolicy: IfNotPresent
  # For the operator. Other pods take theirs from podDefaults or the Crawl.
  pullSecrets: []

# The namespaces to serve. Empty is all of them; with a list, no cluster-wide role is made.
watchNamespaces: []

redis:
  # Redis 7.2 or later, or Valkey.
  image: docker.io/library/redis:8.8
  # Where a Crawl's redis.urlFrom may point. Patterns such as *.cache.example work.
  allowedHosts: []

# The S3 server that a namespace gets once a Crawl there has `store: {}`.
store:
  image: docker.io/chrislusf/seaweedfs:4.18
  # These two are for a new volume claim. One that exists is never changed.
  storage: 20Gi
  storageClassName: ""
  memory: 512Mi
  # Where a Crawl's store.url may point instead, beside AWS: the hosts of AWS_ENDPOINT_URL in its Secret.
  allowedHosts: []
  # What a Crawl with no key may reach with the operator's own identity, such as s3://crawls/{namespace}.
  identityPrefixes: []

workers:
  # What a Crawl's workers.serviceAccountName may be.
  allowedServiceAccounts: []
  # Lets workers reach link-local addresses, where clouds serve credentials.
  allowLinkLocal: false

# Kubernetes's own pod settings, such as labels, tolerations or imagePullSecrets. A Crawl's win over these.
podDefaults:
  # For every pod, the operator's too. The labels also go on the other objects.
  all: {}
  # This one also takes env and envFrom.
  workers: {}
  redis: {}
  store: {}

# Whether pods name their user and group IDs. With `auto` they do, except on OpenShift, which assigns them.
fixedUserIds: auto

# `strict`, `mesh` to leave room for Istio or Linkerd, or `none` if you write your own.
networkPolicies: strict

operator:
  # One leads, and the others stand by. Crawls go on while none does, but are not scaled or started.
  replicas: 1
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 512Mi}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""
  podAnnotations: {}
  # These two give the operator its identity for store.identityPrefixes.
  serviceAccountAnnotations: {}
  env: []

monitoring:
  # These two need the Prometheus operator's CRDs.
  serviceMonitor: false
  alerts: false
  # A ConfigMap that Grafana's dashboard sidecar picks up.
  dashboard: false
  # More labels for all three, such as the one that your Prometheus selects by.
  labels: {}
