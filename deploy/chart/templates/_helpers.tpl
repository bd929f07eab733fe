{{/*
`signpost manifests` renders these templates too: use only the functions in internal/kube/chart/functions.go.
A "part" is a dict of root (the chart's context) and part (operator, workloads or hooks).
*/}}

{{- define "signpost.release" -}}
{{- $chart := or .Values.nameOverride "signpost" }}
{{- with .Values.fullnameOverride }}{{ . }}{{ else }}{{ .Release.Name }}{{ if not (contains $chart .Release.Name) }}-{{ $chart }}{{ end }}{{ end }}
{{- end }}

{{- define "signpost.name" -}}
{{ include "signpost.release" .root }}{{ if ne .part "operator" }}-{{ .part }}{{ end }}
{{- end }}

{{/* The name stays "signpost" whatever nameOverride says, since `signpost status` finds the pods by it. */}}
{{- define "signpost.releaseLabels" -}}
app.kubernetes.io/name: signpost
app.kubernetes.io/instance: {{ quote .Release.Name }}
{{- end }}

{{/* A Deployment's selector cannot change, so it takes no label from the values. */}}
{{- define "signpost.selector" -}}
{{ include "signpost.releaseLabels" .root }}
{{- with .part }}
app.kubernetes.io/component: {{ . }}
{{- end }}
{{- end }}

{{/* Merges a list of maps into one with text values. The later map wins. */}}
{{- define "signpost.mergeText" -}}
{{- $all := dict }}
{{- range . }}{{ range $key, $value := or . dict }}{{ $_ := set $all $key (toString $value) }}{{ end }}{{ end }}
{{- toYaml $all }}
{{- end }}

{{/* Given a part, which may also have the keys labels and annotations. */}}
{{- define "signpost.labelsAndAnnotations" -}}
labels: {{- include "signpost.mergeText" (list .root.Values.commonLabels .labels (include "signpost.selector" . | fromYaml)) | nindent 2 }}
{{- if or .root.Values.commonAnnotations .annotations }}
annotations: {{- include "signpost.mergeText" (list .root.Values.commonAnnotations .annotations) | nindent 2 }}
{{- end }}
{{- end }}

{{- define "signpost.metadata" -}}
name: {{ include "signpost.name" . }}
namespace: {{ quote .root.Release.Namespace }}
{{ include "signpost.labelsAndAnnotations" . }}
{{- end }}

{{/*
A part's values, as YAML. The operator's are at the top level. The other parts take
the keys listed here from the top level too, unless they have their own.
*/}}
{{- define "signpost.values" -}}
{{- $top := .root.Values }}
{{- $own := $top }}
{{- if ne .part "operator" }}{{ $own = index $top (index (regexFindAll "[a-z]+" .part 1) 0) }}{{ end }}
{{- $values := dict }}
{{- range list "deploymentAnnotations" "podAnnotations" "podLabels" "nodeSelector" "tolerations" "affinity" "priorityClassName" "topologySpreadConstraints" "dnsPolicy" "dnsConfig" "podSecurityContext" "securityContext" }}
{{- $_ := set $values . (or (index $own .) (index $top .)) }}
{{- end }}
{{- /* The Job that applies the hooks' certificate must not get the hooks' own account. */}}
{{- $_ := set $values "serviceAccount" (or (and (ne .part "hooks-certificate") $own.serviceAccount) dict) }}
{{- toYaml $values }}
{{- end }}

{{- define "signpost.serviceAccountName" -}}
{{ or (include "signpost.values" . | fromYaml).serviceAccount.name (include "signpost.name" .) | quote }}
{{- end }}

{{- define "signpost.serviceAccount" -}}
{{- $account := (include "signpost.values" . | fromYaml).serviceAccount }}
{{- if ne (toString $account.create) "false" -}}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "signpost.serviceAccountName" . }}
  namespace: {{ quote .root.Release.Namespace }}
  {{- include "signpost.labelsAndAnnotations" (dict "root" .root "part" .part "labels" $account.labels "annotations" $account.annotations) | nindent 2 }}
{{- end }}
{{- end }}

{{- define "signpost.deploymentMetadata" -}}
{{ include "signpost.metadata" (dict "root" .root "part" .part "annotations" (include "signpost.values" . | fromYaml).deploymentAnnotations) }}
{{- end }}

{{/* The metadata of a part's pods. The part may have the key podAnnotations. */}}
{{- define "signpost.podMetadata" -}}
{{- $values := include "signpost.values" . | fromYaml }}
{{- $annotations := include "signpost.mergeText" (list $values.podAnnotations .podAnnotations) | fromYaml }}
{{- include "signpost.labelsAndAnnotations" (dict "root" .root "part" .part "labels" $values.podLabels "annotations" $annotations) }}
{{- end }}

{{- define "signpost.podSpec" -}}
{{- $values := include "signpost.values" . | fromYaml }}
{{- $security := dict "runAsNonRoot" true "seccompProfile" (dict "type" "RuntimeDefault") }}
{{- /* OpenShift gives each namespace its own range of users, and refuses any other. */}}
{{- if not (or $values.podSecurityContext .root.Values.openShift (.root.Capabilities.APIVersions.Has "security.openshift.io/v1")) }}
{{- $_ := set (set $security "runAsUser" 65532) "runAsGroup" 65532 }}
{{- end }}
{{- range $key, $value := or $values.podSecurityContext dict }}{{ $_ := set $security $key $value }}{{ end }}
{{- $spread := or $values.topologySpreadConstraints (list (dict "maxSkew" 1 "topologyKey" "kubernetes.io/hostname" "whenUnsatisfiable" "ScheduleAnyway")) }}
{{- range $spread }}
{{- if not .labelSelector }}{{ $_ := set . "labelSelector" (dict "matchLabels" (include "signpost.selector" $ | fromYaml)) }}{{ end }}
{{- end }}
{{- if and (eq .part "operator") .root.Values.hostNetwork }}{{ $_ := set $values "dnsPolicy" (or $values.dnsPolicy "ClusterFirstWithHostNet") }}{{ end }}
{{- $_ := set $values "imagePullSecrets" .root.Values.imagePullSecrets -}}
serviceAccountName: {{ include "signpost.serviceAccountName" . }}
{{- /* A Service called signpost would set SIGNPOST_* variables, which are read as flags. */}}
enableServiceLinks: false
securityContext: {{- toYaml $security | nindent 2 }}
topologySpreadConstraints: {{- toYaml $spread | nindent 2 }}
{{- range $key := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "priorityClassName" "dnsPolicy" "dnsConfig" }}
{{- with index $values $key }}
{{ $key }}: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}

{{- define "signpost.image" -}}
image: {{ printf "%s:%s%s" .repository .tag (or (and .digest (printf "@%s" .digest)) "") | quote }}
imagePullPolicy: {{ .pullPolicy }}
{{- end }}

{{- define "signpost.securityContext" -}}
{{- $security := dict "allowPrivilegeEscalation" false "readOnlyRootFilesystem" true "capabilities" (dict "drop" (list "ALL")) }}
{{- range $key, $value := or (include "signpost.values" . | fromYaml).securityContext dict }}{{ $_ := set $security $key $value }}{{ end -}}
securityContext: {{- toYaml $security | nindent 2 }}
{{- end }}

{{/* What all containers share, given image, resources, env and envFrom. Each names a port "http". */}}
{{- define "signpost.container" -}}
{{ include "signpost.image" .image }}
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
{{- if or .credentialsSecret .envFrom }}
envFrom:
  {{- with .credentialsSecret }}
  - secretRef: {name: {{ quote . }}}
  {{- end }}
  {{- with .envFrom }}{{ toYaml . | nindent 2 }}{{ end }}
{{- end }}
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
  {{- include "signpost.labelsAndAnnotations" . | nindent 2 }}
rules: {{- nindent 2 .rules }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ quote $name }}
  {{- with .namespace }}
  namespace: {{ quote . }}
  {{- end }}
  {{- include "signpost.labelsAndAnnotations" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ quote $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ include "signpost.serviceAccountName" . }}, namespace: {{ quote .root.Release.Namespace }}}
{{- end }}
