{{- $part := dict "root" . "part" "operator" }}
{{- $name := include "signpost.name" $part }}
{{- $home := .Release.Namespace }}
{{- $dns := or (eq (toString .Values.provider) "builtin") .Values.builtin.service.enabled }}
{{ include "signpost.serviceAccount" $part }}

{{- $secrets := include "signpost.rules.providerSecrets" . }}
{{- $own := printf "%s\n%s\n%s" (include "signpost.rules.lease" $name) (include "signpost.rules.approval" .) $secrets }}
{{- $grants := list (list "home" $home $own) (list "sources" .Values.watchNamespace (include "signpost.rules.sources" .)) (list "cluster" "" (include "signpost.rules.cluster" .)) }}
{{- range .Values.dnsProviders.secretNamespaces }}
{{- $grants = append $grants (list "provider-secrets" . $secrets) }}
{{- end }}
{{- if .Values.watchNamespace }}
{{- /* Events on cluster-scoped objects go to "default". */}}
{{- $grants = append $grants (list "events" "default" (include "signpost.rules.events" .)) }}
{{- end }}
{{- if .Values.certificates.enabled }}
{{- $grants = append $grants (list "certificates" .Values.watchNamespace (include "signpost.rules.certificates" .)) }}
{{- if .Values.watchNamespace }}
{{- $grants = append $grants (list "certificates-home" $home (include "signpost.rules.certificatesHome" .)) }}
{{- end }}
{{- $grants = append $grants (list "certificates-cluster" "" (include "signpost.rules.certificatesCluster" .)) }}
{{- end }}
{{- range $grants }}
{{ include "signpost.grant" (dict "root" $ "part" "operator" "purpose" (index . 0) "namespace" (index . 1) "rules" (index . 2)) }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "signpost.deploymentMetadata" $part | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  {{- if .Values.hostNetwork }}
  {{- /* The new pod may need the old one's ports. */}}
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  {{- end }}
  selector:
    matchLabels: {{- include "signpost.selector" $part | nindent 6 }}
  template:
    metadata: {{- include "signpost.podMetadata" $part | nindent 6 }}
    spec:
      {{- include "signpost.podSpec" $part | nindent 6 }}
      {{- if .Values.hostNetwork }}
      hostNetwork: true
      {{- end }}
      containers:
        - name: signpost
          args:
            - run
            - --http-address=:{{ .Values.httpPort }}
            - --leader-elect
            - --leader-elect-lease={{ $name }}
            - {{ printf "--default-target=%s" .Values.defaultTarget | quote }}
            {{- with .Values.owner }}
            - {{ printf "--owner=%s" . | quote }}
            {{- end }}
            {{- with .Values.watchNamespace }}
            - {{ printf "--namespace=%s" . | quote }}
            {{- end }}
            {{- with .Values.provider }}
            - --provider={{ . }}
            {{- if eq . "builtin" }}
            - --builtin-address=:{{ $.Values.builtin.port }}
            {{- end }}
            {{- end }}
            {{- range .Values.zones }}
            - {{ printf "--zone=%s" . | quote }}
            {{- end }}
            {{- if .Values.certificates.enabled }}
            - --enable=certificates
            - --http01-address={{ if .Values.certificates.http01 }}:8089{{ end }}
            - --ca-injection={{ or .Values.certificates.caInjection false }}
            - --certificate-requests={{ or .Values.certificates.requests "external" }}
            {{- if not .Values.certificates.approveSigners }}
            - --approve-requests=false
            {{- end }}
            {{- range .Values.certificates.copyFrom }}
            - {{ printf "--copy-from=%s" . | quote }}
            {{- end }}
            {{- if .Values.watchNamespace }}
            - --cluster-resource-namespace={{ $home }}
            {{- end }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          ports:
            - {name: http, containerPort: {{ .Values.httpPort }}}
            {{- if and .Values.certificates.enabled .Values.certificates.http01 }}
            - {name: http01, containerPort: 8089}
            {{- end }}
            {{- if $dns }}
            - {name: dns-udp, containerPort: {{ .Values.builtin.port }}, protocol: UDP}
            - {name: dns-tcp, containerPort: {{ .Values.builtin.port }}, protocol: TCP}
            {{- end }}
          {{- if or $dns (and .Values.certificates.enabled .Values.certificates.http01) }}
          {{- /* Requests keep coming for a moment after a pod is told to stop. */}}
          lifecycle:
            preStop: {sleep: {seconds: 5}}
          {{- end }}
          {{- with .Values.extraVolumeMounts }}
          volumeMounts: {{- toYaml . | nindent 12 }}
          {{- end }}
          {{- include "signpost.securityContext" $part | nindent 10 }}
          {{- include "signpost.container" .Values | nindent 10 }}
        {{- with .Values.extraContainers }}{{ toYaml . | nindent 8 }}{{ end }}
      {{- with .Values.extraVolumes }}
      volumes: {{- toYaml . | nindent 8 }}
      {{- end }}
{{- if not (has (toString .Values.replicas) (list "0" "1")) }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "signpost.metadata" $part | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "signpost.selector" $part | nindent 6 }}
{{- end }}
{{- with .Values.builtin.service }}
{{- if .enabled }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}-dns
  namespace: {{ quote $home }}
  {{- include "signpost.labelsAndAnnotations" (dict "root" $ "part" "operator" "labels" .labels "annotations" .annotations) | nindent 2 }}
spec:
  type: {{ .type }}
  {{- range $key := list "clusterIP" "loadBalancerIP" "loadBalancerClass" "loadBalancerSourceRanges" "externalIPs" "externalTrafficPolicy" "internalTrafficPolicy" "ipFamilyPolicy" }}
  {{- with index $.Values.builtin.service $key }}
  {{ $key }}: {{ toJson . }}
  {{- end }}
  {{- end }}
  selector: {{- include "signpost.selector" $part | nindent 4 }}
  ports:
    - {name: dns-udp, port: 53, targetPort: dns-udp, protocol: UDP}
    - {name: dns-tcp, port: 53, targetPort: dns-tcp, protocol: TCP}
{{- end }}
{{- end }}
