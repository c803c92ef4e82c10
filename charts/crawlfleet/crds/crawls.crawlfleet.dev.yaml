apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: crawls.crawlfleet.dev
spec:
  group: crawlfleet.dev
  scope: Namespaced
  names: {kind: Crawl, listKind: CrawlList, plural: crawls, singular: crawl}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Phase, type: string, jsonPath: .status.phase}
        - {name: Workers, type: integer, jsonPath: .status.workers}
        - {name: Queued, type: integer, jsonPath: .status.queued}
        - {name: Pages, type: integer, jsonPath: .status.pages}
        - {name: Items, type: integer, jsonPath: .status.items}
        - {name: Failures, type: integer, jsonPath: .status.failures}
        - {name: Pages/s, type: number, jsonPath: .status.pagesPerSecond}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Reason, type: string, jsonPath: .status.reason}
        - {name: Project, type: string, jsonPath: .spec.project}
        - {name: Last outcome, type: string, jsonPath: ".status.runs[-1:].phase"}
        - {name: Next run, type: string, jsonPath: .status.nextScheduleTime}
        - {name: Run, type: integer, jsonPath: .status.run, priority: 1}
        - {name: Limited by, type: string, jsonPath: .status.limitedBy, priority: 1}
        - {name: Code, type: string, jsonPath: .status.codeVersion, priority: 1}
        - {name: Outdated, type: string, jsonPath: '.status.conditions[?(@.type=="Outdated")].status', priority: 1}
        - {name: Message, type: string, jsonPath: .status.message, priority: 1}
      schema:
        openAPIV3Schema:
          description: A Scrapy crawl, run by a fleet of worker pods that share one queue and dupefilter.
          type: object
          required: [spec]
          x-kubernetes-validations:
            # A StatefulSet's name must leave room for a hash of 11 characters in a label of 63.
            - rule: self.metadata.name.size() <= 46 && self.metadata.name.matches('^[a-z][-a-z0-9]*$')
              message: a Crawl's name must start with a letter, and have at most 46 letters, digits and hyphens
          properties:
            spec:
              description: What to crawl, and with what. startUrls alone is a whole Crawl.
              type: object
              x-kubernetes-validations:
                - rule: "!(has(self.rules) && has(self.spider))"
                  message: rules are for the built-in spider, and cannot go together with spider
                - rule: has(self.startUrls) && size(self.startUrls) > 0 || has(self.spider) || self.continuous
                  message: a Crawl needs startUrls or a spider, unless it is continuous
                - rule: "!(has(self.schedule) && self.continuous)"
                  message: a continuous Crawl never ends, so it cannot have a schedule
                - rule: "!(has(self.schedule) && has(self.ttlSecondsAfterFinished))"
                  message: ttlSecondsAfterFinished would delete a Crawl with a schedule after its first run
                - rule: has(self.schedule) || !has(self.timeZone)
                  message: timeZone needs a schedule
                - rule: has(self.project) || !has(self.spider) || has(self.spider.image) || has(self.spider.configMap)
                  message: a spider needs an image or a configMap that holds its code, unless the Crawl has a project
                - rule: has(self.project) || !has(self.workers.min) || has(self.workers.max) || self.workers.min <= 10
                  message: workers.min must not be above workers.max
                - rule: has(self.project) || !has(self.priority) || self.priority == 0
                  message: priority orders the runs of a project, so it needs a project
              # A field that a project can give has no default here, since that would win over the project's value.
              properties:
                project:
                  description: The CrawlProject whose code, defaults and run queue the Crawl uses. Its own fields win.
                  type: string
                  pattern: ^[a-z][-a-z0-9]*$
                  maxLength: 63
                priority:
                  description: Among a project's Queued runs, the highest starts first. By default, 0.
                  type: integer
                  format: int32
                startUrls:
                  description: >-
                    Where each run starts. With a spider, these replace its start_urls.
                    For more than 10,000, or in the middle of a run, use `crawlfleet push`.
                  type: array
                  maxItems: 10000
                  items:
                    type: string
                    maxLength: 8192
                    x-kubernetes-validations:
                      - rule: self.startsWith('http://') || self.startsWith('https://')
                        message: a start URL must begin with http:// or https://
                rules:
                  description: Steers the built-in spider. An edit in the middle of a run waits for the next.
                  type: object
                  properties:
                    allowedDomains:
                      description: The domains to stay in, with their subdomains. By default, the hosts of the start URLs.
                      type: array
                      maxItems: 10000
                      items:
                        type: string
                        maxLength: 253
                        x-kubernetes-validations:
                          - rule: "!self.contains('/') && !self.contains('*')"
                            message: give a bare domain such as example.com; its subdomains are included
                    follow:
                      description: Which links to follow. By default, all.
                      type: object
                      properties:
                        allow:
                          description: Regular expressions. A link's URL must match one, if any is given.
                          type: array
                          items: {type: string}
                        deny:
                          description: Regular expressions. A link's URL must match none.
                          type: array
                          items: {type: string}
                    extract:
                      description: How pages become items. By default, the url, status and title of each HTML page.
                      type: array
                      maxItems: 200
                      items:
                        type: object
                        required: [fields]
                        properties:
                          match:
                            description: A regular expression, searched in the page's URL. By default, every page.
                            type: string
                          each:
                            description: A CSS selector. Each element that it finds gives one item.
                            type: string
                          fields:
                            description: The item's fields, by name. Every item also has the page's url.
                            type: object
                            maxProperties: 1000
                            additionalProperties:
                              type: object
                              x-kubernetes-validations:
                                - rule: "has(self.markdown) ? !has(self.css) && !has(self.xpath) : has(self.css) != has(self.xpath)"
                                  message: a field needs one of css, xpath and markdown
                              properties:
                                css: {type: string, description: "A CSS selector, such as h1::text or a::attr(href)."}
                                xpath: {type: string, description: "An XPath. Under `each`, start it with a dot."}
                                markdown: {type: string, description: "Gives Markdown: of the page's main content with `main`, or else of a CSS selector's element."}
                                all: {type: boolean, description: "Gives a list of all matches, in place of the first."}
                    sitemaps:
                      description: Also starts from the sitemaps that robots.txt names, or from /sitemap.xml.
                      type: boolean
                    render:
                      description: Loads each page in Chromium, so that its scripts run. Uses the browser image.
                      type: boolean
                spider:
                  description: Your own Scrapy spider. An edit in the middle of a run waits for the next.
                  type: object
                  required: [name]
                  properties:
                    name: {type: string, minLength: 1, description: "The spider's name, as for `scrapy crawl`."}
                    image:
                      description: An image with your project and crawlfleet installed. By default, the stock image.
                      type: string
                      minLength: 1
                    configMap:
                      description: A ConfigMap with the code, as *.py files or one project.zip.
                      type: string
                      pattern: &objectName ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    args:
                      description: The spider's arguments, as for `scrapy crawl -a`.
                      type: object
                      additionalProperties: {type: string}
                settings:
                  description: >-
                    Scrapy's settings and crawlfleet's, as YAML values. They hold for the whole fleet and win
                    over the project's. An edit replaces the workers, and loses nothing.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                workers:
                  description: The worker pods, and how many.
                  type: object
                  default: {}
                  x-kubernetes-validations:
                    - rule: "!has(self.min) || !has(self.max) || self.min <= self.max"
                      message: workers.min must not be above workers.max
                  properties:
                    min:
                      description: The fewest workers during a run. By default, 0.
                      type: integer
                      minimum: 0
                    max:
                      description: The most workers. By default, 10.
                      type: integer
                      minimum: 1
                      maximum: 1000
                    requestsPerWorker:
                      description: One worker is wanted for this many requests queued or in flight. By default, 100.
                      type: integer
                      minimum: 1
                    resources:
                      description: As on a container. By default, requests of 100m CPU and 192Mi.
                      type: object
                      properties:
                        requests:
                          description: What each worker is assured of.
                          type: object
                          additionalProperties: {x-kubernetes-preserve-unknown-fields: true}
                        limits:
                          description: The most that each worker may use.
                          type: object
                          additionalProperties: {x-kubernetes-preserve-unknown-fields: true}
                    env:
                      description: As on a container. A variable FLEET_SETTING_NAME gives the setting NAME.
                      type: array
                      maxItems: 500
                      items:
                        type: object
                        required: [name]
                        properties:
                          name:
                            description: The variable's name.
                            type: string
                            maxLength: 253
                            x-kubernetes-validations:
                              - rule: "!(self in ['FLEET_REDIS_URL', 'FLEET_WORKER'])"
                                message: the operator sets this variable; for your own Redis, use redis.urlFrom
                          value: {type: string, description: Its value.}
                          valueFrom:
                            description: "Its source, such as secretKeyRef: {name: NAME, key: KEY}."
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                    envFrom:
                      description: As on a container.
                      type: array
                      items: &asOnPod {type: object, x-kubernetes-preserve-unknown-fields: true}
                    volumes: &volumes
                      description: As on a pod, of the kinds that the restricted Pod Security level allows.
                      type: array
                      maxItems: 100
                      items:
                        type: object
                        required: [name]
                        x-kubernetes-validations:
                          - rule: >-
                              [has(self.persistentVolumeClaim), has(self.configMap), has(self.secret),
                              has(self.emptyDir), has(self.csi), has(self.ephemeral), has(self.downwardAPI),
                              has(self.image), has(self.projected)].exists_one(given, given)
                            message: >-
                              a volume needs one of persistentVolumeClaim, configMap, secret, emptyDir, csi,
                              ephemeral, downwardAPI, image and projected
                        properties:
                          name: {type: string, description: The name that a mount refers to.}
                          persistentVolumeClaim:
                            description: A claim. Feeds written there outlive the pod.
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          configMap: &configMap {type: object, x-kubernetes-preserve-unknown-fields: true, description: A ConfigMap's keys as files.}
                          secret: &secret {type: object, x-kubernetes-preserve-unknown-fields: true, description: A Secret's keys as files.}
                          emptyDir: {type: object, x-kubernetes-preserve-unknown-fields: true, description: Space that ends with the pod.}
                          csi: {type: object, x-kubernetes-preserve-unknown-fields: true, description: A volume of a CSI driver.}
                          ephemeral: {type: object, x-kubernetes-preserve-unknown-fields: true, description: A claim that ends with the pod.}
                          downwardAPI: &downward {type: object, x-kubernetes-preserve-unknown-fields: true, description: The pod's fields as files.}
                          image: {type: object, x-kubernetes-preserve-unknown-fields: true, description: An image's files.}
                          projected:
                            description: Several sources in one folder. Only the chart's podDefaults can add a serviceAccountToken.
                            type: object
                            properties:
                              defaultMode: {type: integer, description: The files' mode.}
                              sources:
                                description: As on a pod.
                                type: array
                                items:
                                  type: object
                                  properties:
                                    configMap: *configMap
                                    secret: *secret
                                    downwardAPI: *downward
                                    clusterTrustBundle: {type: object, x-kubernetes-preserve-unknown-fields: true, description: Certificates as a file.}
                    volumeMounts: &mounts
                      description: As on a container.
                      type: array
                      items:
                        type: object
                        required: [name, mountPath]
                        properties:
                          name: {type: string, description: The volume.}
                          mountPath: {type: string, description: Where it appears.}
                          subPath: {type: string, description: A path within the volume.}
                          subPathExpr: {type: string, description: "The same, with variables."}
                          readOnly: {type: boolean, description: Forbids writing.}
                    nodeSelector: &nodeSelector {type: object, additionalProperties: {type: string}, description: As on a pod.}
                    tolerations: &podList {type: array, items: *asOnPod, description: As on a pod.}
                    affinity: &podObject {type: object, x-kubernetes-preserve-unknown-fields: true, description: As on a pod.}
                    topologySpreadConstraints: *podList
                    priorityClassName: &podString {type: string, description: As on a pod.}
                    runtimeClassName: *podString
                    schedulerName: *podString
                    terminationGracePeriodSeconds: &grace {type: integer, minimum: 0, description: As on a pod.}
                    imagePullPolicy: &pullPolicy {type: string, enum: [Always, IfNotPresent, Never], description: As on a container.}
                    imagePullSecrets: *podList
                    hostUsers: &hostUsers {type: boolean, description: As on a pod.}
                    hostAliases: *podList
                    dnsPolicy: &dnsPolicy {type: string, enum: [ClusterFirst, Default, None], description: As on a pod.}
                    dnsConfig: *podObject
                    labels: &labels {type: object, additionalProperties: {type: string}, description: More labels for the pods.}
                    annotations: &annotations {type: object, additionalProperties: {type: string}, description: Annotations for the pods.}
                    podSecurityContext: &podSecurity
                      description: A pod's securityContext, within the restricted Pod Security level.
                      type: object
                      properties:
                        runAsNonRoot: &nonRoot {type: boolean, enum: [true], description: It is always true.}
                        runAsUser: &user {type: integer, minimum: 1, description: The user's ID.}
                        runAsGroup: &group {type: integer, minimum: 0, description: The group's ID.}
                        fsGroup: {type: integer, minimum: 0, description: The group that owns the volumes.}
                        fsGroupChangePolicy: *podString
                        supplementalGroups: {type: array, items: {type: integer}, description: As on a pod.}
                        seccompProfile: &profile
                          description: As on a pod, but not Unconfined.
                          type: object
                          required: [type]
                          properties:
                            type: {type: string, enum: [RuntimeDefault, Localhost], description: Where the profile is.}
                            localhostProfile: {type: string, description: The profile on the node.}
                        appArmorProfile: *profile
                        seLinuxOptions: &seLinux
                          description: As on a pod, but only the level.
                          type: object
                          properties:
                            level: {type: string, description: The SELinux level.}
                    securityContext: &containerSecurity
                      description: As on a container, within the restricted Pod Security level.
                      type: object
                      properties:
                        runAsNonRoot: *nonRoot
                        runAsUser: *user
                        runAsGroup: *group
                        readOnlyRootFilesystem: {type: boolean, description: "By default, true."}
                        allowPrivilegeEscalation: &never {type: boolean, enum: [false], description: It is always false.}
                        privileged: *never
                        capabilities:
                          description: All are always dropped.
                          type: object
                          required: [drop]
                          properties:
                            drop: {type: array, minItems: 1, items: {type: string, enum: [ALL]}, description: "It is always [ALL]."}
                        seccompProfile: *profile
                        appArmorProfile: *profile
                        seLinuxOptions: *seLinux
                    serviceAccountName:
                      description: One of the chart's workers.allowedServiceAccounts. Its API token is not mounted.
                      type: string
                redis:
                  description: Where the queue, the seen set and the items are kept.
                  type: object
                  default: {}
                  x-kubernetes-validations:
                    - rule: has(self.urlFrom) == has(oldSelf.urlFrom)
                      message: a Crawl cannot move between its own Redis and urlFrom; make a new one
                  properties:
                    memory:
                      description: The Redis pod's memory, by default 512Mi. Data may take 60% of it. It can be raised in the middle of a run.
                      type: string
                      maxLength: 20
                      x-kubernetes-validations:
                        - rule: isQuantity(self) && !quantity(self).isLessThan(quantity('32Mi'))
                          message: must be a quantity of 32Mi or more, such as 512Mi or 2Gi
                    storage:
                      description: The size of its volume. By default, a new one gets twice the memory, rounded up to whole Gi.
                      type: string
                      maxLength: 20
                      x-kubernetes-validations:
                        - rule: isQuantity(self) && !quantity(self).isLessThan(quantity('32Mi'))
                          message: must be a quantity of 32Mi or more, such as 1Gi
                    storageClassName: {type: string, description: "The volume's class. By default, the cluster's."}
                    urlFrom:
                      description: A Secret with the URL of your own Redis, whose host is in the chart's redis.allowedHosts.
                      type: object
                      required: [name]
                      properties:
                        name: {type: string, pattern: *objectName, description: The Secret.}
                        key: {type: string, default: url, description: The key that holds the URL.}
                    resources:
                      description: As on a container, but for memory, which has its own field. By default, a request of 50m CPU.
                      type: object
                      properties:
                        requests: &withoutMemory
                          description: As on a container.
                          type: object
                          properties:
                            cpu: &quantity {x-kubernetes-preserve-unknown-fields: true, description: A quantity.}
                            ephemeral-storage: *quantity
                        limits: *withoutMemory
                    volumes: *volumes
                    volumeMounts: *mounts
                    nodeSelector: *nodeSelector
                    tolerations: *podList
                    affinity: *podObject
                    topologySpreadConstraints: *podList
                    priorityClassName: *podString
                    runtimeClassName: *podString
                    schedulerName: *podString
                    terminationGracePeriodSeconds: *grace
                    imagePullPolicy: *pullPolicy
                    imagePullSecrets: *podList
                    hostUsers: *hostUsers
                    hostAliases: *podList
                    dnsPolicy: *dnsPolicy
                    dnsConfig: *podObject
                    labels: *labels
                    annotations: *annotations
                    podSecurityContext: *podSecurity
                    securityContext: *containerSecurity
                store:
                  description: >-
                    Keeps each run as a dataset in object storage, and lets Redis sleep between runs.
                    `store: {}` is the namespace's own store. An edit to url or secretName waits for the next run.
                  type: object
                  x-kubernetes-validations:
                    - rule: has(self.url) || !has(self.secretName)
                      message: secretName needs a url; the namespace's own store has its own Secret
                  properties:
                    url:
                      description: Your own bucket, as s3://BUCKET/PREFIX.
                      type: string
                      maxLength: 500
                      x-kubernetes-validations:
                        - rule: self.matches(r'^s3://\w[\w.-]*(/[\w=+-][\w.=+-]*)*/?$')
                          message: must read s3://BUCKET/PREFIX, with letters, digits and . _ - = +
                    secretName:
                      description: >-
                        A Secret with the bucket's AWS_* variables. Without a key from here, url must be
                        under one of the chart's store.identityPrefixes.
                      type: string
                      pattern: *objectName
                    keepRuns:
                      description: How many of the latest runs the store keeps. By default, 30.
                      type: integer
                      minimum: 1
                      maximum: 100000
                    retain: {type: boolean, description: Keeps the datasets when the Crawl is deleted.}
                suspend:
                  description: Stops the workers and keeps the queue. The schedule starts no run meanwhile.
                  type: boolean
                  default: false
                continuous:
                  description: The run never ends by itself. It waits at workers.min for pushed URLs.
                  type: boolean
                  default: false
                schedule:
                  description: When to start a run, as for cron. Runs never overlap.
                  type: string
                  maxLength: 500
                  x-kubernetes-validations:
                    - rule: self.matches(r'^(@(hourly|daily|weekly|monthly|yearly)|\S+( +\S+){4,5})$')
                      message: must have five fields as for cron, such as "0 2 * * *"
                timeZone: {type: string, description: "The schedule's time zone, such as Europe/Berlin. By default, UTC."}
                run:
                  description: Raise it to run again. The new run starts once the current one has ended.
                  type: integer
                  minimum: 0
                  default: 0
                commands:
                  description: Written by `crawlfleet rerun` and `pause`. Leave it out of a manifest.
                  type: object
                  properties:
                    reruns: {type: integer, minimum: 0, description: It is added to spec.run.}
                    paused: {type: boolean, description: It acts as spec.suspend does.}
                activeDeadlineSeconds:
                  description: >-
                    Ends a run as Failed once it has been active for this long, and keeps its items.
                    The time starts anew after a suspension or a retry.
                  type: integer
                  minimum: 1
                  maximum: 315360000
                ttlSecondsAfterFinished:
                  description: Deletes the Crawl, with its items, this long after its run has ended.
                  type: integer
                  minimum: 0
                  maximum: 315360000
            status:
              description: What the operator last saw.
              type: object
              default: {observedGeneration: -1}
              properties:
                observedGeneration: {type: integer, description: The generation that this status answers.}
                phase: &phase
                  description: Where the run stands.
                  type: string
                  enum: [Pending, Queued, Running, Waiting, Suspended, Finishing, Succeeded, Failed]
                reason: &reason {type: string, description: "Why it ended, or what holds it up, in one word."}
                message: {type: string, description: The same for a person to read.}
                run: &run {type: integer, description: "The run's number, from 1."}
                requestedRun: {type: integer, description: The lowest that spec.run has been since the run began.}
                startTime: &startTime {type: string, format: date-time, description: When Redis took the run.}
                completionTime: &completionTime {type: string, format: date-time, description: When the run ended.}
                activeSince: {type: string, format: date-time, description: When activeDeadlineSeconds began to count.}
                workers: {type: integer, description: The worker pods that run.}
                desiredWorkers: {type: integer, description: The worker pods that are asked for.}
                limitedBy:
                  description: "What sets that number: queue, workers.min, workers.max, host limits, FLEET_SINGLE_WORKER or unschedulable pods."
                  type: string
                queued: {type: integer, description: The requests that wait.}
                inFlight: {type: integer, description: The requests that workers have leased.}
                pages: &pages {type: integer, description: "The responses, each counted once."}
                items: &items {type: integer, description: The items stored.}
                failures: &failures {type: integer, description: The requests given up. `crawlfleet failures` lists them.}
                pagesPerSecond: {type: number, description: The rate over the last few seconds.}
                waitingSince:
                  description: The run's last progress. It is set while reason and message say what the run waits for.
                  type: string
                  format: date-time
                summary:
                  description: What became of the run's requests and items, and what its workers have warned of.
                  type: object
                  properties:
                    responses:
                      description: The responses by status code, with those that were retried or redirected.
                      type: object
                      additionalProperties: {type: integer}
                    refused: {type: integer, description: The pages that the site refused and that are not failures.}
                    exceptions:
                      description: The exceptions of callbacks, errbacks, spider middlewares, pipelines and start().
                      type: array
                      items: &count
                        type: object
                        properties:
                          name: {type: string, description: "The exception's class, the reason or the host."}
                          count: {type: integer, description: How often it happened.}
                          place: {type: string, description: The file and line of the project's code.}
                          message: {type: string, description: The first one's message.}
                          url: {type: string, description: The first one's URL.}
                          traceback: {type: string, description: The first one's traceback.}
                    downloadErrors:
                      description: The exceptions of downloads and downloader middlewares, after their retries.
                      type: array
                      items: *count
                    droppedItems: {type: array, items: *count, description: The items that pipelines dropped.}
                    ignoredRequests: {type: array, items: *count, description: The requests that a filter dropped.}
                    blockedHosts: {type: array, items: *count, description: The hosts that refused requests.}
                    waitingHosts:
                      description: The hosts that the fleet is backing off from.
                      type: array
                      items:
                        type: object
                        properties:
                          name: {type: string, description: The host.}
                          cause: {type: string, description: What it answered.}
                          until: {type: string, format: date-time, description: When the back-off ends.}
                    drops:
                      description: What `crawlfleet drop` has kept from being fetched.
                      type: array
                      items:
                        type: object
                        properties:
                          regex: {type: string, description: The regular expression.}
                          inForce: {type: boolean, description: Whether later requests are still refused.}
                          removed: {type: integer, description: The requests that were taken out of the queue.}
                          refused: {type: integer, description: How often a worker has refused a later one.}
                    warnings:
                      description: What the workers have warned of, such as a difference from plain Scrapy.
                      type: array
                      items: {type: string}
                redisMemory:
                  description: What fills Redis, in bytes, as of the last change of the counts. The parts are estimates.
                  type: object
                  properties:
                    used: {type: integer, description: All that Redis holds.}
                    limit: {type: integer, description: "Its maxmemory, or 0 for none."}
                    queue: {type: integer, description: The queued and leased requests that are in Redis.}
                    seenSet: {type: integer, description: "The seen set or Bloom filter, item keys and remembered pages."}
                    items: {type: integer, description: The items that are in Redis.}
                    captures: {type: integer, description: The archived downloads that the store has yet to get.}
                    hosts: {type: integer, description: "The hosts' records, cookies and robots.txt."}
                schedule: {type: string, description: The schedule and zone that nextScheduleTime comes from.}
                nextScheduleTime: {type: string, format: date-time, description: When the schedule next falls due.}
                pinned:
                  description: The rules, spider and digest of the code that the run uses.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                specDigests:
                  description: A digest of each part of the spec as the run took it. The condition Outdated comes from these.
                  type: object
                  additionalProperties: {type: string}
                restoring: {type: boolean, description: "Whether the Crawl has come from a backup, and has yet to find its runs."}
                inherited:
                  description: The project's code and defaults, as the run took them at its turn.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                codeVersion: &codeVersion {type: string, description: The version of the project's code that the run uses.}
                turn:
                  description: Where the run stands in its project's queue.
                  type: object
                  properties:
                    project: {type: string, description: The project whose queue it is.}
                    queuedAt: {type: string, format: date-time, description: Since when the run has waited for a place.}
                    position:
                      description: Its position among those that wait. Past 5, it is rounded up to 10, 20, 50, 100 and so on.
                      type: integer
                    admittedAt: {type: string, format: date-time, description: Since when the run has held a place.}
                    progressAt: {type: string, format: date-time, description: When it last made progress in that place.}
                    gaveWay: {type: boolean, description: Whether it waits because it gave its place to another run.}
                    activeSeconds: {type: integer, description: How much of activeDeadlineSeconds it had used by then.}
                store:
                  description: The store that has the Crawl's datasets. With no url, it is the namespace's own.
                  type: object
                  properties:
                    url: {type: string, description: The bucket and prefix.}
                    secretName: {type: string, description: The Secret with its AWS_* variables.}
                    keyVersion: {type: string, description: "Changes with that Secret, and then replaces the workers."}
                    owner: {type: string, description: "The Crawl's UID, once its folder in the store is its own."}
                    checkedRun: {type: integer, description: The last run for which the store passed its check.}
                    codeVersion: {type: string, description: The code version that the run's manifest has been given.}
                    settled: {type: string, description: "Set between runs, once all are sealed, pruned and listed."}
                sealed: {type: boolean, description: Whether the store has all of the run.}
                redisAsleep: {type: boolean, description: Whether the Redis pod is stopped until it is needed.}
                redisRepair: {type: string, description: What the last repair of Redis's append-only file did.}
                wakeRequest:
                  description: The value of the crawlfleet.dev/wake-redis annotation, once Redis has answered after it.
                  type: string
                awakeUntil: {type: string, format: date-time, description: Redis does not sleep before this time.}
                runs:
                  description: >-
                    The runs that have ended: of the last five or, with a store, the last 30 that it has.
                    `crawlfleet items --run N` reads them.
                  type: array
                  items:
                    type: object
                    properties:
                      run: *run
                      phase: *phase
                      reason: *reason
                      startTime: *startTime
                      completionTime: *completionTime
                      pages: *pages
                      items: *items
                      failures: *failures
                      codeVersion: *codeVersion
                conditions:
                  description: Ready, Reconciling, Stalled, Finished, Complete, Failed, Suspended, RedisReachable, EditDeferred, Outdated and, with a store, StoreReady.
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status]
                    properties:
                      type: {type: string, description: The condition's name.}
                      status: {type: string, enum: ["True", "False"], description: Whether it holds.}
                      reason: {type: string, description: "Why, in one word."}
                      message: {type: string, description: The same for a person to read.}
                      lastTransitionTime: {type: string, format: date-time, description: When status last changed.}
                      observedGeneration: {type: integer, description: The generation that it answers.}
