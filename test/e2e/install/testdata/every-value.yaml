image: {repository: registry.example.com/signpost, tag: "1.10", digest: "sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef", pullPolicy: Always}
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
nameOverride: names
commonLabels: {cost-centre: 42, app.kubernetes.io/name: other}
commonAnnotations: {example.com/owner: infra}
deploymentAnnotations: {reloader.stakater.com/auto: "true"}
envFrom: [{configMapRef: {name: proxy}}]
dnsPolicy: None
dnsConfig: {nameservers: [192.0.2.53]}
podSecurityContext: {fsGroup: 1000670000}
securityContext: {runAsUser: 1000670000}
topologySpreadConstraints: [{maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule}]
networkPolicy: {enabled: true, egress: [{ports: [{port: 443}]}]}
extraObjects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: proxy}, data: {text: "{{ stays }}"}}]
serviceAccount: {name: dns, labels: {a: b}, annotations: {example.com/role: dns}}
podAnnotations: {example.com/note: "yes"}
podLabels: {team: infra}
nodeSelector: {kubernetes.io/os: linux}
tolerations: [{operator: Exists}]
affinity:
  podAntiAffinity:
    requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {team: infra}}}]
priorityClassName: system-cluster-critical
dnsProviders: {secretNamespaces: [team-a, team-b], definitions: {lan: {zones: [lan.example.com], builtin: {}}}}
builtin: {port: 1053, service: {enabled: true, type: LoadBalancer, loadBalancerIP: 192.0.2.53, externalTrafficPolicy: Local, loadBalancerSourceRanges: [192.0.2.0/24], annotations: {example.com/pool: lan}}}
certificates:
  enabled: true
  http01: true
  clusterIssuers: {self: {selfSigned: {}}}
  webhookSolverGroups: [acme.example.com]
  caInjection: true
  requests: all
  approveSigners: [authorities.example.com/*]
  issuerKinds: [{group: example.com, kind: Authority, resource: authorities, scope: Cluster}]
  copyFrom: [network]
  userRoles: true
openShift: true
workloads:
  enabled: true
  replicas: 2
  extraArgs: [--log-level=debug]
  envFrom: [{configMapRef: {name: proxy}}]
  extraVolumes: [{name: scratch, emptyDir: {}}]
  extraVolumeMounts: [{name: scratch, mountPath: /scratch}]
  nodeSelector: {pool: batch}
  serviceAccount: {create: false, name: made-elsewhere}
  networkPolicy: {enabled: false}
hooks:
  enabled: true
  podAnnotations: {example.com/part: hooks}
  securityContext: {readOnlyRootFilesystem: false}
  extraVolumes: [{name: data, emptyDir: {}}]
  extraVolumeMounts: [{name: data, mountPath: /data}]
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
