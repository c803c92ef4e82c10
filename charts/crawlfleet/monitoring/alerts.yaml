groups:
  - name: crawlfleet
    rules:
      - alert: CrawlFailed
        expr: crawlfleet_phase{phase="Failed"} == 1
        labels: {severity: warning}
        annotations:
          summary: The last run of {{ $labels.namespace }}/{{ $labels.crawl }} failed. `kubectl describe crawl` says why.
      - alert: CrawlEndedByForce
        expr: crawlfleet_last_run_failed{reason=~"DeadlineExceeded|ForcedStop|QueueDamaged"} == 1
        labels: {severity: warning}
        annotations:
          summary: The last run of {{ $labels.namespace }}/{{ $labels.crawl }} was cut short ({{ $labels.reason }}), and its feeds may lack items.
      - alert: CrawlStalled
        expr: crawlfleet_stalled == 1 unless on (namespace, crawl) crawlfleet_phase{phase="Failed"} == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.crawl }} cannot go on. `kubectl describe crawl` says why."
      - alert: CrawlStoreFailing
        expr: crawlfleet_store_failing == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The store of {{ $labels.namespace }}/{{ $labels.crawl }} is away, full or refused. The Crawl's StoreReady condition says which.
      - alert: CrawlRedisNearlyFull
        expr: crawlfleet_redis_memory_bytes / (crawlfleet_redis_memory_limit_bytes > 0) > 0.85
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The Redis of {{ $labels.namespace }}/{{ $labels.crawl }} is over 85% full. Raise redis.memory.
      - alert: CrawlWorkersDying
        expr: changes(crawlfleet_lease_recoveries_total[30m]) > 3
        labels: {severity: warning}
        annotations:
          summary: Workers of {{ $labels.namespace }}/{{ $labels.crawl }} keep dying. Check their memory limit.
      - alert: CrawlfleetReconcileErrors
        expr: rate(crawlfleet_reconcile_errors_total[5m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The operator cannot look after {{ $labels.namespace }}/{{ $labels.crawl }}. Its log says why.
      - alert: CrawlfleetOperatorUnready
        expr: crawlfleet_operator_ready == 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: The crawlfleet operator lacks a CRD, a permission or the API server. Its log says which.
      - alert: CrawlfleetOperatorDown
        expr: absent(up{job="crawlfleet"} == 1)
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: The crawlfleet operator does not answer. Crawls go on, but none is scaled or started.
