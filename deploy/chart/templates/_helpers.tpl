{{/*
`signpost manifests` renders these templates too: use only the functions in internal/kube/chart/functions.go.
A "part" is a dict of root (the chart's context) and part (operator, workloads or hooks).
*/}}

{{- define "signpost.release" -}}
{{ .Release.Name }}{{ if not (contains "signpost" .Release.Name) }}-signpost{{ end }}
{{- end }}

{{- define "signpost.name" -}}
{{ include "signpost.release" .root }}{{ if ne .part "operator" }}-{{ .part }}{{ end }}
{{- end }}

{{- define "signpost.releaseLabels" -}}
app.kubernetes.io/name: signpost
app.kubernetes.io/instance: {{ quote .Release.Name }}
{{- end }}

{{- define "signpost.labels" -}}
{{ include "signpost.releaseLabels" .root }}
app.kubernetes.io/component: {{ .part }}
{{- end }}

{{- define "signpost.metadata" -}}
name: {{ include "signpost.name" . }}
namespace: {{ quote .root.Release.Namespace }}
labels: {{- include "signpost.labels" . | nindent 2 }}
{{- end }}

{{/* The metadata of a part's pods, given annotations of its own or none. */}}
{{- define "signpost.podMetadata" -}}
labels:
  {{- include "signpost.labels" . | nindent 2 }}
  {{- with .root.Values.podLabels }}{{ toYaml . | nindent 2 }}{{ end }}
{{- if or .annotations .root.Values.podAnnotations }}
annotations:
  {{- with .annotations }}{{ toYaml . | nindent 2 }}{{ end }}
  {{- with .root.Values.podAnnotations }}{{ toYaml . | nindent 2 }}{{ end }}
{{- end }}
{{- end }}

{{- define "signpost.podSpec" -}}
serviceAccountName: {{ include "signpost.name" . }}
{{- /* A Service called signpost would set SIGNPOST_* variables, which are read as flags. */}}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  {{- /* OpenShift gives each namespace its own range of users, and refuses any other. */}}
  {{- if not (or .root.Values.openShift (.root.Capabilities.APIVersions.Has "security.openshift.io/v1")) }}
  runAsUser: 65532
  runAsGroup: 65532
  {{- end }}
  seccompProfile: {type: RuntimeDefault}
topologySpreadConstraints:
  - maxSkew: 1
    topologyKey: kubernetes.io/hostname
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels: {{- include "signpost.labels" . | nindent 8 }}
{{- range $key := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
{{- with index $.root.Values $key }}
{{ $key }}: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}

{{/* What all containers share, given image, resources and env. Each names a port "http". */}}
{{- define "signpost.container" -}}
image: {{ printf "%s:%s" .image.repository .image.tag | quote }}
imagePullPolicy: {{ .image.pullPolicy }}
env:
  - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
  - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
  - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
  {{- with .env }}{{ toYaml . | nindent 2 }}{{ end }}
livenessProbe:
  httpGet: {path: /healthz, port: http}
  timeoutSeconds: 5
  failureThreshold: 6
readinessProbe:
  httpGet: {path: /readyz, port: http}
  timeoutSeconds: 5
  periodSeconds: 5
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
terminationMessagePolicy: FallbackToLogsOnError
{{- with .resources }}
resources: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{/*
Gives a part the rules (as YAML text) in a namespace, or everywhere if that is empty.
The name holds the release's namespace, so that two installs never share a role.
*/}}
{{- define "signpost.grant" -}}
{{- $kind := "ClusterRole" }}{{ if .namespace }}{{ $kind = "Role" }}{{ end }}
{{- $name := printf "%s:%s:%s" .root.Release.Namespace (include "signpost.name" .) .purpose -}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ quote $name }}
  {{- with .namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "signpost.labels" . | nindent 4 }}
rules: {{- nindent 2 .rules }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ quote $name }}
  {{- with .namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "signpost.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ quote $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ include "signpost.name" . }}, namespace: {{ quote .root.Release.Namespace }}}
{{- end }}
