{apiVersion: v1, kind: Namespace, metadata: {name: network}}
---
{apiVersion: v1, kind: Secret, metadata: {name: cloudflare, namespace: network}, stringData: {token: "${CF_API_TOKEN}"}}
---
{apiVersion: v1, kind: Secret, metadata: {name: bind, namespace: network}, stringData: {TSIG: "${TSIG}"}}
---
{apiVersion: v1, kind: Secret, metadata: {name: cloudflare, namespace: cert-manager}, stringData: {token: "${CF_API_TOKEN}"}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: outside, namespace: network}
spec:
  selector: {matchLabels: {app: outside}}
  template:
    metadata: {labels: {app: outside}}
    spec:
      containers:
        - name: main
          image: registry.k8s.io/external-dns/external-dns:v0.18.0
          args: [--source=ingress, --source=crd, --ingress-class=external, --provider=cloudflare, --domain-filter=example.com, --txt-owner-id=outside, --txt-prefix=k8s., --policy=sync]
          env:
            - {name: CF_API_TOKEN, valueFrom: {secretKeyRef: {name: cloudflare, key: token}}}
            - {name: CLOUDFLARE_BASE_URL, value: "${CLOUDFLARE_BASE_URL}"}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: inside, namespace: network}
spec:
  selector: {matchLabels: {app: inside}}
  template:
    metadata: {labels: {app: inside}}
    spec:
      containers:
        - name: main
          image: registry.k8s.io/external-dns/external-dns:v0.18.0
          args: [--source=ingress, --source=service, --ingress-class=internal, --provider=rfc2136, --rfc2136-host=127.0.0.1, "--rfc2136-port=${PORT}", --rfc2136-zone=example.com,
            "--rfc2136-tsig-keyname=${KEY}", "--rfc2136-tsig-secret-alg=${ALGORITHM}", --rfc2136-tsig-secret=$(TSIG), --rfc2136-tsig-axfr, --txt-owner-id=inside, --policy=sync]
          envFrom: [{secretRef: {name: bind}}]
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: shop, annotations: {cert-manager.io/cluster-issuer: acme}}
spec:
  ingressClassName: external
  rules: [{host: shop.example.com}]
  tls: [{hosts: [shop.example.com], secretName: shop-tls}]
status: {loadBalancer: {ingress: [{ip: 203.0.113.10}]}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: inside}
spec:
  ingressClassName: internal
  rules: [{host: shop.example.com}, {host: admin.example.com}]
status: {loadBalancer: {ingress: [{ip: 10.0.0.10}]}}
---
apiVersion: v1
kind: Service
metadata: {name: db, annotations: {external-dns.alpha.kubernetes.io/hostname: db.example.com}}
spec: {type: LoadBalancer, ports: [{port: 5432}]}
status: {loadBalancer: {ingress: [{ip: 10.0.0.11}]}}
---
apiVersion: externaldns.k8s.io/v1alpha1
kind: DNSEndpoint
metadata: {name: mail}
spec: {endpoints: [{dnsName: mail.example.com, recordType: A, targets: [203.0.113.25]}]}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: wildcard}
spec: {secretName: wildcard, dnsNames: ["*.example.com"], issuerRef: {kind: ClusterIssuer, name: acme}}
