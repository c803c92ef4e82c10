{{- $tag := include "crawlfleet.tag" . }}
{{- $image := printf "%s:%s" .Values.image.repository $tag }}
{{- $browserTag := .Values.image.browserTag | default (printf "%s-browser" (splitList "@" $tag | first)) }}
{{- /* An upgrade with --reuse-values has none of the values that are newer than its release. */}}
{{- $podDefaults := .Values.podDefaults | default dict }}
{{- $isOpenShift := .Capabilities.APIVersions.Has "security.openshift.io/v1" }}
{{- $fixedUserIds := ternary .Values.fixedUserIds (not $isOpenShift) (kindIs "bool" .Values.fixedUserIds) }}
{{- $pod := deepCopy ($podDefaults.all | default dict) }}
{{- $own := dict "annotations" .Values.operator.podAnnotations "imagePullSecrets" .Values.image.pullSecrets }}
{{- range $field, $value := merge $own (pick .Values.operator "resources" "nodeSelector" "tolerations" "affinity" "priorityClassName") }}
{{- if and $value (has $field (list "annotations" "resources" "nodeSelector")) }}
{{- $_ := set $pod $field (mergeOverwrite (get $pod $field | default dict) $value) }}
{{- else if and $value (eq $field "imagePullSecrets") }}
{{- $_ := set $pod $field (concat (get $pod $field | default list) $value | uniq) }}
{{- else if $value }}
{{- $_ := set $pod $field $value }}
{{- end }}
{{- end }}
{{- $podSecurity := dict "runAsNonRoot" true "seccompProfile" (dict "type" "RuntimeDefault") }}
{{- if $fixedUserIds }}
{{- $podSecurity = merge $podSecurity (dict "runAsUser" 65532 "runAsGroup" 65532) }}
{{- end }}
{{- $security := dict "allowPrivilegeEscalation" false "readOnlyRootFilesystem" true "capabilities" (dict "drop" (list "ALL")) }}
{{- $config := dict
  "namespace" .Release.Namespace
  "lease" .Release.Name
  "image" $image
  "browserImage" (printf "%s:%s" .Values.image.repository $browserTag)
  "imagePullPolicy" .Values.image.pullPolicy
  "redisImage" .Values.redis.image
  "store" (pick .Values.store "image" "storage" "storageClassName" "allowedHosts" "identityPrefixes" "memory")
  "watchNamespaces" .Values.watchNamespaces
  "allowedRedisHosts" .Values.redis.allowedHosts
  "allowedServiceAccounts" .Values.workers.allowedServiceAccounts
  "allowLinkLocal" .Values.workers.allowLinkLocal
  "podDefaults" $podDefaults
  "fixedUserIds" $fixedUserIds
  "networkPolicies" (.Values.networkPolicies | default "strict")
}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "crawlfleet.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.operator.replicas }}
  # An operator of release 0.1.0 takes no Lease, so it must be gone before the next one starts.
  strategy: {type: Recreate}
  selector:
    matchLabels: {{- include "crawlfleet.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "crawlfleet.labels" . | nindent 8 }}
      {{- with $pod.annotations }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      serviceAccountName: {{ .Release.Name }}
      enableServiceLinks: false
      terminationGracePeriodSeconds: 10
      securityContext: {{ mergeOverwrite $podSecurity ($pod.podSecurityContext | default dict) | toJson }}
      {{- range $field, $value := pick $pod "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "priorityClassName" "runtimeClassName" "schedulerName" "hostUsers" "hostAliases" "dnsPolicy" "dnsConfig" "volumes" }}
      {{ $field }}: {{ toJson $value }}
      {{- end }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "crawlfleet.selector" . | nindent 14 }}
      containers:
        - name: operator
          image: {{ $image | quote }}
          imagePullPolicy: {{ $pod.imagePullPolicy | default .Values.image.pullPolicy }}
          command: [python, -m, crawlfleet_operator]
          env:
            - name: CRAWLFLEET_CONFIG
              value: {{ toJson $config | quote }}
            - name: POD_ID
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            {{- range .Values.operator.env }}
            - {{ toJson . }}
            {{- end }}
          ports:
            - {name: http, containerPort: 8080}
          # On a starved node, the start can take longer than the liveness probe would wait.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            timeoutSeconds: 10
            failureThreshold: 300
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 3
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 20
            timeoutSeconds: 10
            failureThreshold: 6
          resources: {{ $pod.resources | default dict | toJson }}
          securityContext: {{ mergeOverwrite $security ($pod.securityContext | default dict) | toJson }}
          {{- with $pod.volumeMounts }}
          volumeMounts: {{ toJson . }}
          {{- end }}
