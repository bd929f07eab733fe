# Something for each right that the chart grants.
apiVersion: v1
kind: Secret
metadata: {name: lan, namespace: signpost}
stringData: {secret: "${TSIG}"}
---
apiVersion: signpost.dev/v1alpha1
kind: DNSProvider
metadata: {name: lan}
spec:
  zones: [example.org]
  rfc2136:
    server: "${SERVER}"
    tsig: {keyName: signpost, secretRef: {namespace: signpost, name: lan, key: secret}}
---
apiVersion: v1
kind: Service
metadata:
  name: home
  annotations: {signpost.dev/hostname: home.example.com, signpost.dev/target: public-ip}
spec: {ports: [{port: 80}]}
---
apiVersion: v1
kind: Service
metadata:
  name: stray
  annotations: {signpost.dev/hostname: stray.example.net, signpost.dev/target: 192.0.2.1}
spec: {ports: [{port: 80}]}
---
apiVersion: externaldns.k8s.io/v1alpha1
kind: DNSEndpoint
metadata: {name: mail}
spec:
  endpoints: [{dnsName: mail.example.org, recordType: A, targets: [192.0.2.11]}]
---
apiVersion: v1
kind: Node
metadata: {name: one}
status:
  addresses: [{type: ExternalIP, address: 192.0.2.21}]
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Pod
metadata: {name: proxy, labels: {app: proxy}}
spec: {nodeName: one, containers: [{name: proxy, image: proxy}]}
status:
  phase: Running
  hostIP: 192.0.2.22
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Service
metadata:
  name: proxy
  annotations: {signpost.dev/hostname: proxy.example.org, signpost.dev/target: pods}
spec: {selector: {app: proxy}, ports: [{port: 80}]}
---
apiVersion: v1
kind: Service
metadata:
  name: db
  annotations: {signpost.dev/hostname: db.example.org}
spec: {clusterIP: None, ports: [{port: 5432}]}
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: db, labels: {kubernetes.io/service-name: db}}
addressType: IPv4
endpoints: [{addresses: [192.0.2.31], conditions: {ready: true}, targetRef: {kind: Pod, name: proxy}}]
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: shop
  annotations: {signpost.dev/publish: "true", cert-manager.io/cluster-issuer: pebble, cert-manager.io/private-key-algorithm: ECDSA}
spec:
  rules: [{host: shop.example.com}]
  tls: [{hosts: [shop.example.com], secretName: shop-tls}]
status: {loadBalancer: {ingress: [{ip: 192.0.2.41}]}}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata:
  name: edge
  annotations: {cert-manager.io/issuer: self, cert-manager.io/private-key-algorithm: ECDSA}
spec:
  gatewayClassName: edge
  listeners:
    - name: https
      hostname: "*.example.org"
      port: 443
      protocol: HTTPS
      tls: {certificateRefs: [{name: edge-tls}]}
      allowedRoutes: {namespaces: {from: Selector, selector: {matchLabels: {kubernetes.io/metadata.name: default}}}}
status: {addresses: [{value: 192.0.2.51}]}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: blog
  annotations: {signpost.dev/publish: "true"}
spec: {parentRefs: [{name: edge}], hostnames: [blog.example.org]}
status:
  parents:
    - parentRef: {name: edge}
      controllerName: example.com/edge
      conditions: [{type: Accepted, status: "True", reason: Accepted, message: "", lastTransitionTime: "2026-01-01T00:00:00Z"}]
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: self}
spec: {selfSigned: {}}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: webhook}
spec:
  secretName: webhook
  dnsNames: [webhook.default.svc]
  issuerRef: {name: self}
  privateKey: {algorithm: ECDSA}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: webhook
  annotations: {cert-manager.io/inject-ca-from: default/webhook}
webhooks:
  - name: webhook.example.com # with no rules, it is never called
    clientConfig: {service: {namespace: default, name: webhook}}
    admissionReviewVersions: [v1]
    sideEffects: None
---
apiVersion: sample.oudishen.net/v1alpha1
kind: PodSet
metadata: {name: sleepers}
spec: {replicas: 2}
---
apiVersion: mygroup.k8s.io/v1beta1
kind: MyKind
metadata: {name: web}
spec: {deploymentName: first}
