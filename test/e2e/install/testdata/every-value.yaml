image: {repository: registry.example.com/signpost, tag: "1.10", pullPolicy: Always}
imagePullSecrets: [{name: registry}]
owner: "123"
provider: builtin
zones: [example.com, bücher.example]
credentialsSecret: credentials
defaultTarget: public-ip
watchNamespace: team-a
extraArgs: ["--allow=team-a=*.a.example.com"]
env: [{name: SIGNPOST_LOG_FORMAT, value: json}]
replicas: 2
resources: {requests: {cpu: null}, limits: {memory: 256Mi}}
hostNetwork: true
httpPort: 8081
extraContainers: [{name: webhook, image: registry.example.com/webhook}]
extraVolumes: [{name: key, secret: {secretName: key}}]
extraVolumeMounts: [{name: key, mountPath: /key}]
serviceAccount: {annotations: {example.com/role: dns}}
podAnnotations: {example.com/note: "yes"}
podLabels: {team: infra}
nodeSelector: {kubernetes.io/os: linux}
tolerations: [{operator: Exists}]
affinity:
  podAntiAffinity:
    requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {team: infra}}}]
priorityClassName: system-cluster-critical
dnsProviders: {secretNamespaces: [team-a, team-b]}
builtin: {port: 1053, service: {enabled: true, type: NodePort, annotations: {example.com/pool: lan}}}
certificates:
  enabled: true
  http01: true
  webhookSolverGroups: [acme.example.com]
  caInjection: true
  requests: all
  approveSigners: [authorities.example.com/*]
  issuerKinds: [{group: example.com, kind: Authority, resource: authorities, scope: Cluster}]
  copyFrom: [network]
  userRoles: true
openShift: true
workloads: {enabled: true, replicas: 2, extraArgs: [--log-level=debug]}
hooks:
  enabled: true
  webhooks: {validating: true, mutating: true, crds: [crontabs.example.com], secretName: hooks-tls}
  scripts:
    start.sh: |
      #!/bin/sh
      cat <<END
      ---
      {configVersion: v1, onStartup: 1}
      END
  clusterRules: [{apiGroups: [signpost.dev], resources: [publicaddresses], verbs: [list, watch]}]
  rules: [{apiGroups: [""], resources: [configmaps], verbs: [create]}]
  extraArgs: [--log-level=debug]
  env: [{name: SELECTOR, value: "app: traefik"}]
monitoring: {serviceMonitor: true, alerts: true, dashboard: true, labels: {release: prometheus}}
crds: {skip: [externaldns.k8s.io]}
