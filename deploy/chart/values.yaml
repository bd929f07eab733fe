# The defaults install and start with no provider. `signpost manifests` takes the same values.

image:
  # A released chart names its release's image. In a checkout, `make image IMAGE=REGISTRY/NAME:TAG` pushes your own.
  repository: localhost/signpost
  tag: dev
  # Such as sha256:0123… It wins over the tag.
  digest: ""
  pullPolicy: IfNotPresent
# Such as [{name: registry}].
imagePullSecrets: []

# Objects are called RELEASE-signpost. The first replaces "signpost" in that name, and the second all of it.
nameOverride: ""
fullnameOverride: ""
# On every object but the CRDs and extraObjects.
commonLabels: {}
commonAnnotations: {}
# More objects for the release, as they are. Templates in them are not expanded.
extraObjects: []

# The name in this cluster's ownership marks. Set it: the default changes when the cluster is rebuilt.
owner: ""
# The provider called "default": cloudflare, rfc2136, builtin, route53, powerdns, webhook, dyndns2,
# google, azure, pihole, adguard or libdns.
provider: ""
# Its zones. Empty means all that it lists.
zones: []
# A Secret in the release's namespace whose keys become variables, such as CF_API_TOKEN.
credentialsSecret: ""
# What a name points at there when its object does not say: object, public-ip, addresses, a host name or service:NAMESPACE/NAME.
defaultTarget: object
# Read objects only in this namespace, with rights only there. Empty means all.
watchNamespace: ""
# More flags of `signpost run`, such as --dry-run.
extraArgs: []
# Variables, as in a container.
env: []
envFrom: []

# One replica leads and the others stand by.
replicas: 1
# The request fits a home cluster, and the limit 100,000 names with 10,000 certificates. See docs/sizing.md.
resources:
  requests: {cpu: 10m, memory: 64Mi}
  limits: {memory: 1Gi}
# For an address source that must see the node's network: an interface, or the router.
hostNetwork: false
# The port of /healthz, /readyz, /metrics and the status page.
httpPort: 8080
# Sidecars, such as a webhook provider.
extraContainers: []
extraVolumes: []
extraVolumeMounts: []
serviceAccount:
  # With false, the account must exist. The chart still gives it its rights.
  create: true
  # Empty means the Deployment's name.
  name: ""
  labels: {}
  # Such as eks.amazonaws.com/role-arn.
  annotations: {}

# From here to networkPolicy, a value applies to all three Deployments. Repeat it under workloads or hooks to replace it there.
# Those two also take their own env, envFrom, extraVolumes, extraVolumeMounts and serviceAccount.
deploymentAnnotations: {}
podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
# Empty spreads the pods over nodes. A constraint without a labelSelector gets the Deployment's.
topologySpreadConstraints: []
dnsPolicy: ""
dnsConfig: {}
# Laid over runAsNonRoot and the default seccomp profile. While it is empty, the pods run as user 65532.
podSecurityContext: {}
# Laid over a read-only root file system, no privilege escalation and no capabilities.
securityContext: {}
networkPolicy:
  enabled: false
  # Rules as in a NetworkPolicy. Empty admits anyone to signpost's own ports, and nobody to others.
  ingress: []
  # Empty allows all. Rules must allow the API server, DNS, your providers and CAs, and the address sources.
  egress: []

# Leave the pods' user to the cluster. Helm sees OpenShift by itself; `helm template` and `signpost manifests` do not.
openShift: false

dnsProviders:
  # DNSProviders to create, as NAME: SPEC.
  definitions: {}
  # Namespaces, besides the release's, whose Secrets a DNSProvider may name.
  secretNamespaces: []

builtin:
  # The port that the built-in DNS server listens on in the pod.
  port: 5353
  # A Service for it on port 53, UDP and TCP.
  service:
    enabled: false
    type: LoadBalancer
    # These are as in a Service. It also takes clusterIP, externalIPs, loadBalancerClass,
    # loadBalancerSourceRanges, internalTrafficPolicy and ipFamilyPolicy.
    loadBalancerIP: ""
    externalTrafficPolicy: ""
    labels: {}
    annotations: {}

certificates:
  # Serve Certificates, Issuers and ClusterIssuers. This gives the operator rights on all Secrets.
  enabled: false
  # ClusterIssuers to create, as NAME: SPEC.
  clusterIssuers: {}
  # Answer HTTP-01 challenges. This gives it rights to write Services, Ingresses and HTTPRoutes.
  http01: true
  # Write CA bundles into webhook configurations, CRDs and APIServices that ask for one.
  caInjection: false
  # The API groups of the DNS-01 webhook solvers that issuers may call.
  webhookSolverGroups: []
  # Which Certificates go through a CertificateRequest: external (those of external issuers) or all.
  requests: external
  # The signers whose CertificateRequests signpost approves. Add those of your external issuers. Empty leaves all to another approver.
  approveSigners: [issuers.cert-manager.io/*, clusterissuers.cert-manager.io/*]
  # External issuers whose resource is not the kind plus "s", or that are cluster-scoped without "Cluster" in the kind (or the reverse).
  # Such as [{group: example.com, kind: Authority, resource: authorities, scope: Cluster}].
  issuerKinds: []
  # Namespaces whose Certificates may ask for copies of their Secret with signpost.dev/copy-to.
  copyFrom: []
  # Let the built-in roles view, edit and admin use Certificates, CertificateRequests and Issuers.
  userRoles: true

workloads:
  # Serve PodSet and MyKind, in a Deployment of their own.
  enabled: false
  replicas: 1
  extraArgs: []
  resources:
    requests: {cpu: 10m, memory: 32Mi}

hooks:
  # Run shell-operator hooks, in a Deployment of their own.
  enabled: false
  # The Dockerfile's hooks target, or an image built on it.
  image:
    repository: localhost/signpost-hooks
    tag: dev
    digest: ""
    pullPolicy: IfNotPresent
  # Hooks by file name. With none, those in the image's /hooks run.
  scripts: {}
  # The hooks' rights in all namespaces, as the rules of a ClusterRole.
  clusterRules: []
  # Their rights in the release's namespace, as the rules of a Role.
  rules: []
  # Admission and conversion bindings. The chart finds those that are written out in scripts; name any others here.
  webhooks:
    validating: false
    mutating: false
    # The CRDs that hooks convert.
    crds: []
    # A Secret with tls.crt, tls.key and ca.crt. With none, signpost issues one, which needs certificates.enabled.
    secretName: ""
  extraArgs: []
  env: []
  resources:
    requests: {cpu: 10m, memory: 64Mi}

monitoring:
  # These two need the Prometheus Operator's CRDs.
  serviceMonitor: false
  alerts: false
  # A ConfigMap that Grafana's sidecar loads.
  dashboard: false
  # Labels on all three, such as the one that your Prometheus selects by.
  labels: {}

crds:
  # Install the CRDs of the enabled parts. They stay when the release is uninstalled.
  install: true
  # API groups to leave out, such as externaldns.k8s.io or cert-manager.io. Helm itself sees
  # a CRD that another tool installed; `helm template` and `signpost manifests` do not.
  skip: []
