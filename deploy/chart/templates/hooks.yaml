{{- if .Values.hooks.enabled }}
{{- $part := dict "root" . "part" "hooks" }}
{{- $hooks := .Values.hooks }}
---
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "signpost.metadata" $part | nindent 2 }}
{{- with $hooks.rules }}
{{ include "signpost.grant" (dict "root" $ "part" "hooks" "purpose" "home" "namespace" $.Release.Namespace "rules" (toYaml .)) }}
{{- end }}
{{- with $hooks.clusterRules }}
{{ include "signpost.grant" (dict "root" $ "part" "hooks" "purpose" "cluster" "rules" (toYaml .)) }}
{{- end }}
{{- with $hooks.scripts }}
{{- /* Hooks are read once, so a change must replace the pod. */}}
{{- $_ := set $part "annotations" (dict "checksum/hooks" (toYaml . | sha256sum)) }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- include "signpost.metadata" $part | nindent 2 }}
data: {{- toJson . | nindent 2 }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "signpost.metadata" $part | nindent 2 }}
spec:
  {{- /* A Lease would need rights, so two pods must never run at once. */}}
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {{- include "signpost.labels" $part | nindent 6 }}
  template:
    metadata: {{- include "signpost.podMetadata" $part | nindent 6 }}
    spec:
      {{- include "signpost.podSpec" $part | nindent 6 }}
      containers:
        - name: signpost
          args:
            - hooks
            - --hooks-dir=/hooks
            - --http-address=:9115
            {{- range $hooks.extraArgs }}
            - {{ quote . }}
            {{- end }}
          ports:
            - {name: http, containerPort: 9115}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            {{- if $hooks.scripts }}
            - {name: hooks, mountPath: /hooks, readOnly: true}
            {{- end }}
          {{- include "signpost.container" $hooks | nindent 10 }}
      volumes:
        - {name: tmp, emptyDir: {}}
        {{- if $hooks.scripts }}
        - {name: hooks, configMap: {name: {{ include "signpost.name" $part }}, defaultMode: 365}} # 0555
        {{- end }}
{{- end }}
