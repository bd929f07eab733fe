{{- if and .Values.certificates.enabled .Values.certificates.userRoles }}
{{- $part := dict "root" . "part" "operator" }}
{{- range $role := list (list "view" (list "view" "edit" "admin" "cluster-reader")) (list "edit" (list "edit" "admin")) (list "cluster-view" (list "cluster-reader")) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ printf "%s:%s:certificates-%s" $.Release.Namespace (include "signpost.name" $part) (index $role 0) | quote }}
  {{- $labels := dict }}
  {{- range index $role 1 }}{{ $_ := set $labels (printf "rbac.authorization.k8s.io/aggregate-to-%s" .) "true" }}{{ end }}
  {{- include "signpost.labelsAndAnnotations" (dict "root" $ "part" "operator" "labels" $labels) | nindent 2 }}
rules: {{- include (printf "signpost.rules.users.%s" (index $role 0)) $ | nindent 2 }}
{{- end }}
{{- end }}
