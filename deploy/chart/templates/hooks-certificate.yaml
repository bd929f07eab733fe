{{- /*
The serving certificate of the hooks' webhooks, from a CA of its own. A Job applies these objects, because Helm
cannot install them together with their CRDs, and a post-install hook would wait for the pod that needs them.
*/}}
{{- define "signpost.hooks.certificateObjects" -}}
{{- $name := include "signpost.hooks.webhookName" .root -}}
apiVersion: v1
kind: List
items:
  - apiVersion: cert-manager.io/v1
    kind: Issuer
    metadata: {name: {{ $name }}-root}
    spec: {selfSigned: {}}
  - apiVersion: cert-manager.io/v1
    kind: Certificate
    metadata: {name: {{ $name }}-ca}
    spec: {secretName: {{ $name }}-ca, isCA: true, commonName: signpost hooks, duration: 87600h, issuerRef: {name: {{ $name }}-root}}
  - apiVersion: cert-manager.io/v1
    kind: Issuer
    metadata: {name: {{ $name }}}
    spec: {ca: {secretName: {{ $name }}-ca}}
  - apiVersion: cert-manager.io/v1
    kind: Certificate
    metadata: {name: {{ $name }}}
    spec: {secretName: {{ $name }}, dnsNames: [{{ $name }}.{{ .root.Release.Namespace }}.svc], issuerRef: {name: {{ $name }}}}
{{- end }}

{{- define "signpost.hooks.certificatePod" -}}
metadata: {{- include "signpost.podMetadata" . | nindent 2 }}
spec:
  {{- include "signpost.podSpec" . | nindent 2 }}
  restartPolicy: OnFailure
  containers:
    - name: kubectl
      {{- include "signpost.image" .root.Values.hooks.image | nindent 6 }}
      command: [sh, -c, 'printenv OBJECTS | kubectl apply --namespace {{ .root.Release.Namespace }} --server-side --force-conflicts -f -']
      env:
        - {name: OBJECTS, value: {{ include "signpost.hooks.certificateObjects" . | toJson }}}
      resources: {requests: {cpu: 10m, memory: 32Mi}}
      {{- include "signpost.securityContext" . | nindent 6 }}
{{- end }}

{{- if .Values.hooks.enabled }}
{{- $webhooks := include "signpost.hooks.webhooks" . | fromYaml }}
{{- if and $webhooks.any (not $webhooks.secretName) }}
{{- if not (and .Values.certificates.enabled (has (or .Values.watchNamespace "") (list "" .Release.Namespace))) }}
{{- fail "a hook has a webhook binding, which needs a certificate: set certificates.enabled (with no watchNamespace, or the release's own), or hooks.webhooks.secretName" }}
{{- end }}
{{- $part := dict "root" . "part" "hooks-certificate" }}
{{- $name := include "signpost.hooks.webhookName" . }}
{{- $names := list $name (printf "%s-root" $name) (printf "%s-ca" $name) }}
{{- $rule := dict "apiGroups" (list "cert-manager.io") "resources" (list "issuers" "certificates") "resourceNames" $names "verbs" (list "get" "create" "patch") }}
{{- $pod := include "signpost.hooks.certificatePod" $part }}
{{ include "signpost.serviceAccount" $part }}
{{ include "signpost.grant" (dict "root" $ "part" "hooks-certificate" "purpose" "home" "namespace" .Release.Namespace "rules" (toYaml (list $rule))) }}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- /* A Job's pod cannot be changed, so a new pod needs a new name. */}}
  name: {{ printf "%.48s-cert-%.8s" (include "signpost.release" .) (sha256sum $pod) }}
  namespace: {{ quote .Release.Namespace }}
  {{- include "signpost.labelsAndAnnotations" $part | nindent 2 }}
spec:
  template: {{- nindent 4 $pod }}
{{- end }}
{{- end }}
