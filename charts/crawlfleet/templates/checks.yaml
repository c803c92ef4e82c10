{{- /* Values that the schema lets through, because it could not say what is wrong with them. */}}
{{- if contains ":" (base .Values.image.repository) }}
{{- fail "image.repository has a tag or a digest. Give that in image.tag, as 0.2.0 or 0.2.0@sha256:DIGEST." }}
{{- end }}
{{- with include "crawlfleet.notHosts" .Values.store.allowedHosts }}
{{- fail (printf "store.allowedHosts takes hosts with no port or scheme, and not%s." .) }}
{{- end }}
{{- range $kind, $pod := .Values.podDefaults }}
{{- if and (ne $kind "workers") (or $pod.env $pod.envFrom) }}
{{- fail (printf "podDefaults.%s takes no variables. Use podDefaults.workers.env or operator.env." $kind) }}
{{- end }}
{{- range $bound, $amounts := $pod.resources }}
{{- if hasSuffix "m" (toString $amounts.memory) }}
{{- fail (printf "podDefaults.%s.resources.%s.memory is %s, and an m is a thousandth of a byte. Write Mi." $kind $bound $amounts.memory) }}
{{- end }}
{{- end }}
{{- $setter := get (dict "redis" "A Crawl's redis.memory" "store" "store.memory") $kind }}
{{- if and $setter (or (dig "resources" "requests" "memory" "" $pod) (dig "resources" "limits" "memory" "" $pod)) }}
{{- fail (printf "podDefaults.%s.resources takes no memory. %s sets that." $kind $setter) }}
{{- end }}
{{- end }}
