{{- if .Values.workloads.enabled }}
{{- $part := dict "root" . "part" "workloads" }}
{{- $name := include "signpost.name" $part }}
---
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "signpost.metadata" $part | nindent 2 }}
{{ include "signpost.grant" (dict "root" . "part" "workloads" "purpose" "home" "namespace" .Release.Namespace "rules" (include "signpost.rules.lease" $name)) }}
{{ include "signpost.grant" (dict "root" . "part" "workloads" "purpose" "objects" "namespace" .Values.watchNamespace "rules" (include "signpost.rules.workloads" .)) }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "signpost.metadata" $part | nindent 2 }}
spec:
  replicas: {{ .Values.workloads.replicas }}
  selector:
    matchLabels: {{- include "signpost.labels" $part | nindent 6 }}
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
          {{- include "signpost.container" (dict "image" .Values.image "resources" .Values.workloads.resources) | nindent 10 }}
{{- end }}
