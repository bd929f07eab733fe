{{- /*
An object of a kind whose CRD this chart may be installing, given root, apiVersion, kind, name and spec.
Helm refuses a release that has an object of a kind that the cluster does not serve yet. So, that one time, the object
is a hook, which Helm creates after the CRDs (--wait gives those time). It carries Helm's marks of ownership, and the next upgrade takes it over.
*/}}
{{- define "signpost.customObject" -}}
{{- $release := .root.Release }}
{{- $part := dict "root" .root "part" "operator" }}
{{- $served := .root.Capabilities.APIVersions.Has (printf "%s/%s" .apiVersion .kind) }}
{{- if and (not $served) (lookup "v1" "Namespace" "" "kube-system") }}
{{- $_ := set $part "labels" (dict "app.kubernetes.io/managed-by" "Helm") }}
{{- $_ := set $part "annotations" (dict "helm.sh/hook" "post-install,post-upgrade" "meta.helm.sh/release-name" $release.Name "meta.helm.sh/release-namespace" $release.Namespace) }}
{{- end -}}
---
apiVersion: {{ .apiVersion }}
kind: {{ .kind }}
metadata:
  name: {{ quote .name }}
  {{- include "signpost.labelsAndAnnotations" $part | nindent 2 }}
spec: {{- toYaml .spec | nindent 2 }}
{{- end }}

{{- range $name, $spec := .Values.dnsProviders.definitions }}
{{ include "signpost.customObject" (dict "root" $ "apiVersion" "signpost.dev/v1alpha1" "kind" "DNSProvider" "name" $name "spec" $spec) }}
{{- end }}
{{- range $name, $spec := .Values.certificates.clusterIssuers }}
{{- if not $.Values.certificates.enabled }}{{ fail "certificates.clusterIssuers needs certificates.enabled" }}{{ end }}
{{ include "signpost.customObject" (dict "root" $ "apiVersion" "cert-manager.io/v1" "kind" "ClusterIssuer" "name" $name "spec" $spec) }}
{{- end }}
{{- range .Values.extraObjects }}
---
{{ toYaml . }}
{{- end }}
