{{- define "crawlfleet.selector" -}}
app.kubernetes.io/name: crawlfleet
app.kubernetes.io/instance: {{ .Release.Name }}
app.kubernetes.io/component: operator
{{- end }}

{{- define "crawlfleet.labels" -}}
{{- $own := dict "app.kubernetes.io/version" .Chart.AppVersion "app.kubernetes.io/managed-by" .Release.Service }}
{{- $given := dig "all" "labels" dict (.Values.podDefaults | default dict) }}
{{- merge $own (include "crawlfleet.selector" . | fromYaml) $given | toYaml }}
{{- end }}

{{- /* For objects outside the release's namespace, which another release could also make. */}}
{{- define "crawlfleet.uniqueName" -}}
{{ .Release.Namespace }}-{{ .Release.Name }}
{{- end }}

{{- define "crawlfleet.tag" -}}
{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}

{{- /* The entries of a list of hosts that have a port or a scheme, and so match no host. */}}
{{- define "crawlfleet.notHosts" -}}
{{- range . }}{{ if regexMatch "^[^:]*:[0-9]+$|://" . }} {{ . }}{{ end }}{{ end }}
{{- end }}
