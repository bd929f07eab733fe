{{- range $name, $enabled := dict "operator" true "workloads" .Values.workloads.enabled "hooks" .Values.hooks.enabled }}
{{- $policy := or (and (ne $name "operator") (index $.Values $name).networkPolicy) $.Values.networkPolicy dict }}
{{- if and $enabled $policy.enabled }}
{{- $part := dict "root" $ "part" $name }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "signpost.metadata" $part | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "signpost.selector" $part | nindent 6 }}
  policyTypes: [Ingress{{ if $policy.egress }}, Egress{{ end }}]
  ingress:
    {{- with $policy.ingress }}
    {{- toYaml . | nindent 4 }}
    {{- else }}
    {{- /* A named port that the pod does not have matches nothing. */}}
    - ports:
        - {port: http, protocol: TCP}
        {{- if eq $name "operator" }}
        - {port: http01, protocol: TCP}
        - {port: dns-tcp, protocol: TCP}
        - {port: dns-udp, protocol: UDP}
        {{- else if eq $name "hooks" }}
        - {port: webhook, protocol: TCP}
        {{- end }}
    {{- end }}
  {{- with $policy.egress }}
  egress: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
{{- end }}
