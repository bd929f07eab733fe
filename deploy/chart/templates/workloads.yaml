{{- if .Values.workloads.enabled }}
{{- $part := dict "root" . "part" "workloads" }}
{{- $own := .Values.workloads }}
{{- $name := include "signpost.name" $part }}
{{ include "signpost.serviceAccount" $part }}
{{ include "signpost.grant" (dict "root" . "part" "workloads" "purpose" "home" "namespace" .Release.Namespace "rules" (include "signpost.rules.lease" $name)) }}
{{ include "signpost.grant" (dict "root" . "part" "workloads" "purpose" "objects" "namespace" .Values.watchNamespace "rules" (include "signpost.rules.workloads" .)) }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "signpost.deploymentMetadata" $part | nindent 2 }}
spec:
  replicas: {{ .Values.workloads.replicas }}
  selector:
    matchLabels: {{- include "signpost.selector" $part | nindent 6 }}
  template:
    metadata: {{- include "signpost.podMetadata" $part | nindent 6 }}
    spec:
      {{- include "signpost.podSpec" $part | nindent 6 }}
      containers:
        - name: signpost
          args:
            - run
            - --dns=false
            - --enable=workloads
            - --http-address=:8080
            - --leader-elect
            - --leader-elect-lease={{ $name }}
            {{- with .Values.watchNamespace }}
            - {{ printf "--namespace=%s" . | quote }}
            {{- end }}
            {{- range .Values.workloads.extraArgs }}
            - {{ quote . }}
            {{- end }}
          ports:
            - {name: http, containerPort: 8080}
          {{- include "signpost.securityContext" $part | nindent 10 }}
          {{- include "signpost.container" (dict "image" .Values.image "resources" $own.resources "env" $own.env "envFrom" $own.envFrom) | nindent 10 }}
          {{- with $own.extraVolumeMounts }}
          volumeMounts: {{- toYaml . | nindent 12 }}
          {{- end }}
      {{- with $own.extraVolumes }}
      volumes: {{- toYaml . | nindent 8 }}
      {{- end }}
{{- end }}
