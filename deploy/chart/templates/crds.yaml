{{- if .Values.crds.install }}
{{- $wanted := dict "signpost.dev" true "externaldns.k8s.io" true "cert-manager.io" .Values.certificates.enabled "sample.oudishen.net" .Values.workloads.enabled "mygroup.k8s.io" .Values.workloads.enabled }}
{{- range $path, $_ := .Files.Glob "files/crds/*.yaml" }}
{{- $crd := $.Files.Get $path | fromYaml }}
{{- if and (index $wanted $crd.spec.group) (not (has $crd.spec.group $.Values.crds.skip)) }}
{{- $ours := true }}
{{- with lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" $crd.metadata.name }}
{{- $marks := or .metadata.annotations dict }}
{{- $ours = and (eq (toString (index $marks "meta.helm.sh/release-name")) $.Release.Name) (eq (toString (index $marks "meta.helm.sh/release-namespace")) $.Release.Namespace) }}
{{- end }}
{{- if $ours }}
{{- /* Deleting a CRD deletes its objects, and with them their records. */}}
{{- $_ := set $crd.metadata.annotations "helm.sh/resource-policy" "keep" }}
{{- $_ := set $crd.metadata.annotations "argocd.argoproj.io/sync-options" "Delete=false,Prune=false" }}
---
{{ toYaml $crd }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
