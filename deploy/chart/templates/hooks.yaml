{{- /* The name of the webhooks' Service, which may have 63 characters, and of their Secret. */}}
{{- define "signpost.hooks.webhookName" -}}
{{ printf "%.49s-hooks-webhook" (include "signpost.release" .) }}
{{- end }}

{{- /* hooks.webhooks as YAML, together with the bindings that hooks.scripts mention. */}}
{{- define "signpost.hooks.webhooks" -}}
{{- $given := or .Values.hooks.webhooks dict }}
{{- $found := dict "validating" $given.validating "mutating" $given.mutating "secretName" $given.secretName }}
{{- $crds := or $given.crds list }}
{{- range $script := .Values.hooks.scripts }}
{{- if regexFindAll `(?m)^[^#\n]*kubernetesValidating["']? *:` (toString $script) 1 }}{{ $_ := set $found "validating" true }}{{ end }}
{{- if regexFindAll `(?m)^[^#\n]*kubernetesMutating["']? *:` (toString $script) 1 }}{{ $_ := set $found "mutating" true }}{{ end }}
{{- if contains "kubernetesCustomResourceConversion" (toString $script) }}
{{- range regexFindAll `crdName["']? *: *["']?[a-z0-9.-]+` (toString $script) -1 }}
{{- $crds = append $crds (index (regexFindAll `[a-z0-9.-]+$` . 1) 0) }}
{{- end }}
{{- end }}
{{- end }}
{{- $_ := set $found "crds" $crds }}
{{- $_ := set $found "any" (not (not (or $found.validating $found.mutating $crds))) }}
{{- toYaml $found }}
{{- end }}

{{- if .Values.hooks.enabled }}
{{- $part := dict "root" . "part" "hooks" }}
{{- $hooks := .Values.hooks }}
{{- $webhooks := include "signpost.hooks.webhooks" . | fromYaml }}
{{- $webhookName := include "signpost.hooks.webhookName" . }}
{{- $configuration := printf "%s.%s" (include "signpost.name" $part) .Release.Namespace }}
{{ include "signpost.serviceAccount" $part }}
{{- with $hooks.rules }}
{{ include "signpost.grant" (dict "root" $ "part" "hooks" "purpose" "home" "namespace" $.Release.Namespace "rules" (toYaml .)) }}
{{- end }}
{{- with $hooks.clusterRules }}
{{ include "signpost.grant" (dict "root" $ "part" "hooks" "purpose" "cluster" "rules" (toYaml .)) }}
{{- end }}
{{- if $webhooks.any }}
{{- $rules := list }}
{{- range $type := list (list "Validating" "validating") (list "Mutating" "mutating") }}
{{- if index $webhooks (index $type 1) }}
{{- $resource := printf "%swebhookconfigurations" (index $type 1) }}
{{- $rules = append $rules (dict "apiGroups" (list "admissionregistration.k8s.io") "resources" (list $resource) "resourceNames" (list $configuration) "verbs" (list "list" "update")) }}
{{- /* signpost fills it in. It belongs to the release, so that an uninstall leaves no webhook that blocks requests. */}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: {{ index $type 0 }}WebhookConfiguration
metadata:
  name: {{ $configuration }}
  {{- include "signpost.labelsAndAnnotations" $part | nindent 2 }}
{{- end }}
{{- end }}
{{- with $webhooks.crds }}
{{- $rules = append $rules (dict "apiGroups" (list "apiextensions.k8s.io") "resources" (list "customresourcedefinitions") "resourceNames" . "verbs" (list "list" "update")) }}
{{- end }}
{{ include "signpost.grant" (dict "root" $ "part" "hooks" "purpose" "webhooks" "rules" (toYaml $rules)) }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $webhookName }}
  namespace: {{ quote .Release.Namespace }}
  {{- include "signpost.labelsAndAnnotations" $part | nindent 2 }}
spec:
  {{- /* The pod is ready only after its onStartup hooks and first lists, which may themselves need a webhook. */}}
  publishNotReadyAddresses: true
  selector: {{- include "signpost.selector" $part | nindent 4 }}
  ports:
    - {name: webhook, port: 443, targetPort: webhook}
{{- end }}
{{- with $hooks.scripts }}
{{- /* Hooks are read once, so a change must replace the pod. */}}
{{- $_ := set $part "podAnnotations" (dict "checksum/hooks" (toYaml . | sha256sum)) }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- include "signpost.metadata" $part | nindent 2 }}
data: {{- toJson . | nindent 2 }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "signpost.deploymentMetadata" $part | nindent 2 }}
spec:
  {{- /* A Lease would need rights, so two pods must never run at once. */}}
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {{- include "signpost.selector" $part | nindent 6 }}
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
            {{- if $webhooks.any }}
            - --webhook-address=:9680
            - --webhook-cert-dir=/webhook-certs
            - --webhook-service={{ $webhookName }}
            - --webhook-configuration={{ $configuration }}
            {{- end }}
            {{- range $hooks.extraArgs }}
            - {{ quote . }}
            {{- end }}
          ports:
            - {name: http, containerPort: 9115}
            {{- if $webhooks.any }}
            - {name: webhook, containerPort: 9680}
            {{- end }}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            {{- if $webhooks.any }}
            - {name: webhook-certs, mountPath: /webhook-certs, readOnly: true}
            {{- end }}
            {{- if $hooks.scripts }}
            - {name: hooks, mountPath: /hooks, readOnly: true}
            {{- end }}
            {{- with $hooks.extraVolumeMounts }}{{ toYaml . | nindent 12 }}{{ end }}
          {{- include "signpost.securityContext" $part | nindent 10 }}
          {{- include "signpost.container" $hooks | nindent 10 }}
      volumes:
        - {name: tmp, emptyDir: {}}
        {{- if $webhooks.any }}
        - {name: webhook-certs, secret: {secretName: {{ or $webhooks.secretName $webhookName | quote }}}}
        {{- end }}
        {{- if $hooks.scripts }}
        - {name: hooks, configMap: {name: {{ include "signpost.name" $part }}, defaultMode: 365}} # 0555
        {{- end }}
        {{- with $hooks.extraVolumes }}{{ toYaml . | nindent 8 }}{{ end }}
{{- end }}
