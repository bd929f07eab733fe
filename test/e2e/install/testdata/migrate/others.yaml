{apiVersion: v1, kind: Namespace, metadata: {name: old}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: flux-dns, namespace: old, labels: {helm.toolkit.fluxcd.io/name: dns, helm.toolkit.fluxcd.io/namespace: flux-system}}
spec:
  selector: {matchLabels: {app: flux-dns}}
  template:
    metadata: {labels: {app: flux-dns}}
    spec:
      containers:
        - name: main
          image: registry.k8s.io/external-dns/external-dns:v0.18.0
          args: [--source=service, --provider=cloudflare, --target-net-filter=203.0.113.0/24, --fqdn-template=x.example.com]
          env: [{name: CF_API_TOKEN, value: "${CF_API_TOKEN}"}, {name: CLOUDFLARE_BASE_URL, value: "${CLOUDFLARE_BASE_URL}"}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: unifi, namespace: old}
spec:
  selector: {matchLabels: {app: unifi}}
  template:
    metadata: {labels: {app: unifi}}
    spec:
      containers:
        - name: main
          image: registry.k8s.io/external-dns/external-dns:v0.18.0
          args: [--source=ingress, --provider=webhook]
        - name: webhook
          image: registry.example.com/unifi-webhook:1
          env: [{name: UNIFI_PASSWORD, value: written-out-password}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: local-file, namespace: old}
spec:
  selector: {matchLabels: {app: local-file}}
  template:
    metadata: {labels: {app: local-file}}
    spec:
      containers:
        - name: main
          image: registry.k8s.io/external-dns/external-dns:v0.18.0
          args: [--source=service, --provider=cloudflare]
          env: [{name: CF_API_TOKEN, value: "file:${FILE}"}, {name: CLOUDFLARE_BASE_URL, value: "${CLOUDFLARE_BASE_URL}"}]
---
{apiVersion: v1, kind: Secret, metadata: {name: cloudflare, namespace: old}, stringData: {email: a@example.com, token: global-key-0123, zone: "0123"}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: ddns, namespace: old}
spec:
  selector: {matchLabels: {app: ddns}}
  template:
    metadata: {labels: {app: ddns}}
    spec:
      containers:
        - name: main
          image: registry.example.com/ddns:1
          env:
            - {name: CF_AUTH_EMAIL, valueFrom: {secretKeyRef: {name: cloudflare, key: email}}}
            - {name: CF_AUTH_TOKEN, valueFrom: {secretKeyRef: {name: cloudflare, key: token}}}
            - {name: CF_ZONE_ID, valueFrom: {secretKeyRef: {name: cloudflare, key: zone}}}
            - {name: CLOUDFLARE_BASE_URL, value: "${CLOUDFLARE_BASE_URL}"}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: traefik-dns, namespace: old, annotations: {argocd.argoproj.io/tracking-id: "edge:apps/Deployment:old/traefik-dns"}}
spec:
  selector: {matchLabels: {app: traefik-dns}}
  template:
    metadata: {labels: {app: traefik-dns}}
    spec:
      containers:
        - name: main
          image: registry.example.com/traefik-dns:1
          args: [--namespace, old, --selector, app=traefik, --dnsendpoint, traefik]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: hooks, namespace: old, labels: {kustomize.toolkit.fluxcd.io/name: apps, kustomize.toolkit.fluxcd.io/namespace: flux-system}}
spec:
  selector: {matchLabels: {app: hooks}}
  template:
    metadata: {labels: {app: hooks}}
    spec:
      serviceAccountName: hooks
      volumes: [{name: hooks, configMap: {name: hooks}}]
      containers:
        - name: main
          image: ghcr.io/flant/shell-operator:v1.4.0
          volumeMounts: [{name: hooks, mountPath: /hooks}]
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: hooks, namespace: old}, data: {start.sh: "#!/bin/sh"}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: hooks}, rules: [{apiGroups: [""], resources: [pods], verbs: [watch]}]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: hooks}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: hooks}
subjects: [{kind: ServiceAccount, namespace: old, name: hooks}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: cert-manager, namespace: old}
spec:
  selector: {matchLabels: {app: cert-manager}}
  template:
    metadata: {labels: {app: cert-manager}}
    spec:
      volumes: [{name: config, configMap: {name: config}}]
      containers:
        - name: main
          image: quay.io/jetstack/cert-manager-controller:v1.18.0
          args: [--config=/config/config.yaml]
          volumeMounts: [{name: config, mountPath: /config}]
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: config, namespace: old}, data: {config.yaml: "{clusterResourceNamespace: old, ingressShimConfig: {defaultIssuerName: hosted}}"}}
---
apiVersion: cert-manager.io/v1
kind: ClusterIssuer
metadata: {name: hosted}
spec: {acme: {server: "https://127.0.0.1:1/dir", privateKeySecretRef: {name: account}, solvers: [{dns01: {webhook: {groupName: acme.example.com, solverName: x}}}]}}
---
{apiVersion: cert-manager.io/v1, kind: Issuer, metadata: {name: tpp}, spec: {venafi: {zone: x}}}
---
{apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {name: bought}, spec: {secretName: bought, dnsNames: [a.example.com], issuerRef: {name: tpp}}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: authorities.example.com, annotations: {cert-manager.io/inject-ca-from: default/bought}}
spec:
  group: example.com
  names: {kind: Authority, plural: authorities}
  scope: Cluster
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: external}
spec: {secretName: external, dnsNames: [b.example.com], issuerRef: {group: example.com, kind: Authority, name: x}}
---
# Only --target-net-filter keeps this name private.
apiVersion: v1
kind: Service
metadata: {name: private, annotations: {external-dns.alpha.kubernetes.io/hostname: private.example.com}}
spec: {type: LoadBalancer, ports: [{port: 80}]}
status: {loadBalancer: {ingress: [{ip: 10.0.0.1}]}}
---
apiVersion: v1
kind: Service
metadata: {name: home, annotations: {cloudflare-dynamic-dns.alpha.kubernetes.io/hostname: home.example.com}}
spec: {ports: [{port: 80}]}
---
apiVersion: v1
kind: Secret
metadata: {name: azure, namespace: old}
stringData: {azure.json: '{"subscriptionId": "11111111-1111-1111-1111-111111111111", "resourceGroup": "from-azure-json", "useWorkloadIdentityExtension": true}'}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: azure, namespace: old, annotations: {azure.workload.identity/client-id: the-client}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: azure, namespace: old}
spec:
  selector: {matchLabels: {app: azure}}
  template:
    metadata: {labels: {app: azure}}
    spec:
      serviceAccountName: azure
      volumes: [{name: config, secret: {secretName: azure}}]
      containers:
        - name: main
          image: registry.k8s.io/external-dns/external-dns:v0.18.0
          args: [--source=ingress, --provider=azure]
          volumeMounts: [{name: config, mountPath: /etc/kubernetes}]
