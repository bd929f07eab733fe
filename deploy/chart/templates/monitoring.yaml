{{- define "signpost.monitoringMetadata" -}}
name: {{ include "signpost.release" .root }}-monitoring
namespace: {{ quote .root.Release.Namespace }}
{{ include "signpost.labelsAndAnnotations" (dict "root" .root "labels" (include "signpost.mergeText" (list .root.Values.monitoring.labels .labels) | fromYaml)) }}
{{- end }}

{{- if .Values.monitoring.serviceMonitor }}
{{- range $name, $enabled := dict "operator" true "workloads" .Values.workloads.enabled "hooks" .Values.hooks.enabled }}
{{- if $enabled }}
{{- $part := dict "root" $ "part" $name }}
---
apiVersion: v1
kind: Service
metadata: {{- include "signpost.metadata" $part | nindent 2 }}
spec:
  clusterIP: None
  selector: {{- include "signpost.selector" $part | nindent 4 }}
  ports:
    - {name: http, port: 8080, targetPort: http}
    {{- if eq $name "hooks" }}
    - {name: hook-metrics, port: 9115, targetPort: http}
    {{- end }}
{{- end }}
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {{- include "signpost.monitoringMetadata" (dict "root" .) | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "signpost.releaseLabels" . | nindent 6 }}
  endpoints:
    {{- /* honorLabels keeps a Certificate's namespace from being replaced by the pod's. */}}
    - {port: http, honorLabels: true}
    {{- if .Values.hooks.enabled }}
    - {port: hook-metrics, path: /metrics/hooks}
    {{- end }}
{{- end }}

{{- if .Values.monitoring.alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- include "signpost.monitoringMetadata" (dict "root" .) | nindent 2 }}
spec: {{- .Files.Get "files/alerts.yaml" | fromYaml | toYaml | nindent 2 }}
{{- end }}

{{- if .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- include "signpost.monitoringMetadata" (dict "root" . "labels" (dict "grafana_dashboard" "1")) | nindent 2 }}
data:
  signpost.json: {{ .Files.Get "files/dashboard.json" | toJson }}
{{- end }}
