# One object of each kind. The test writes each status, as the cluster's controllers would.
apiVersion: v1
kind: Service
metadata:
  name: balanced
  annotations:
    signpost.dev/hostname: balanced.example.com
    signpost.dev/internal-hostname: inside.example.com
spec: {type: LoadBalancer, clusterIP: 10.96.0.77, selector: {istio: ingress}, ports: [{port: 80}]}
status: {loadBalancer: {ingress: [{ip: 192.0.2.1}, {ip: "2001:db8::1"}]}}
---
apiVersion: v1
kind: Service
metadata: {name: node-port, annotations: {signpost.dev/hostname: node-port.example.com}}
spec: {type: NodePort, externalTrafficPolicy: Local, selector: {app: web}, ports: [{port: 80}]}
---
apiVersion: v1
kind: Service
metadata: {name: external, annotations: {signpost.dev/hostname: external.example.com}}
spec: {type: ExternalName, externalName: db.example.net}
---
apiVersion: v1
kind: Service
metadata: {name: headless, annotations: {signpost.dev/hostname: headless.example.com}}
spec: {clusterIP: None, selector: {app: web}}
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: headless, labels: {kubernetes.io/service-name: headless}}
addressType: IPv4
endpoints: [{addresses: [10.1.0.1], targetRef: {kind: Pod, name: web-0}}]
---
apiVersion: v1
kind: Node
metadata: {name: kinds, annotations: {signpost.dev/hostname: node.example.com}}
status: {addresses: [{type: ExternalIP, address: 203.0.113.1}, {type: InternalIP, address: 10.0.0.1}]}
---
apiVersion: v1
kind: Pod
metadata:
  name: web-0
  labels: {app: web, podset: set, example-controller.jetstack.io/deployment-name: mine}
  annotations: {signpost.dev/internal-hostname: pod.example.com}
spec: {nodeName: kinds, hostname: web-0, terminationGracePeriodSeconds: 0, containers: [{name: c, image: none}]}
status: {phase: Running, hostIP: 10.0.0.1, podIP: 10.1.0.1, conditions: [{type: Ready, status: "True"}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: web, annotations: {signpost.dev/publish: "true"}}
spec: {rules: [{host: rule.example.com}], tls: [{hosts: [tls.example.com]}]}
status: {loadBalancer: {ingress: [{ip: 192.0.2.2}]}}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: edge, annotations: {signpost.dev/publish: "true", signpost.dev/ttl: 2m}}
spec:
  gatewayClassName: any
  listeners:
  - {name: http, protocol: HTTP, port: 80, hostname: "*.example.com"}
  - {name: tls, protocol: TLS, port: 443, tls: {mode: Passthrough}}
  - {name: tcp, protocol: TCP, port: 22}
  - {name: udp, protocol: UDP, port: 53}
status: {addresses: [{value: 192.0.2.3}]}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: web}
spec: {parentRefs: [{name: edge}], hostnames: [http.example.com, unmatched.example.net]}
status: ACCEPTED
---
apiVersion: gateway.networking.k8s.io/v1
kind: GRPCRoute
metadata: {name: web, annotations: {signpost.dev/target: 192.0.2.33}}
spec: {parentRefs: [{name: edge}], hostnames: [grpc.example.com]}
status: ACCEPTED
---
apiVersion: gateway.networking.k8s.io/v1
kind: TLSRoute
metadata: {name: web}
spec: {parentRefs: [{name: edge}], hostnames: [passthrough.example.com], rules: [{backendRefs: [{name: web, port: 443}]}]}
status: ACCEPTED
---
apiVersion: gateway.networking.k8s.io/v1
kind: TCPRoute
metadata: {name: web, annotations: {signpost.dev/hostname: tcp.example.com}}
spec: {parentRefs: [{name: edge}], rules: [{backendRefs: [{name: web, port: 22}]}]}
status: ACCEPTED
---
apiVersion: gateway.networking.k8s.io/v1
kind: UDPRoute
metadata: {name: web, annotations: {signpost.dev/hostname: udp.example.com}}
spec: {parentRefs: [{name: edge}], rules: [{backendRefs: [{name: web, port: 53}]}]}
status: ACCEPTED
---
apiVersion: traefik.io/v1alpha1
kind: IngressRoute
metadata: {name: web, annotations: {signpost.dev/target: 192.0.2.4}}
spec: {routes: [{kind: Rule, match: "Host(`traefik.example.com`) && PathPrefix(`/`)"}]}
---
apiVersion: traefik.io/v1alpha1
kind: IngressRouteTCP
metadata: {name: web, annotations: {external-dns.alpha.kubernetes.io/target: 192.0.2.4}}
spec: {routes: [{match: "HostSNI(`sni.example.com`)"}]}
---
apiVersion: networking.istio.io/v1beta1
kind: Gateway
metadata: {name: mesh-edge, annotations: {signpost.dev/publish: "true"}}
spec: {selector: {istio: ingress}, servers: [{hosts: ["*/istio.example.com", "*"]}]}
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: web}
spec: {gateways: [mesh-edge], hosts: [virtual.example.com]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, annotations: {signpost.dev/hostname: deployment.example.com, signpost.dev/target: pods}}
spec: WORKLOAD
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: web, annotations: {signpost.dev/hostname: daemonset.example.com, signpost.dev/target: pods}}
spec: WORKLOAD
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: web, annotations: {signpost.dev/hostname: statefulset.example.com, signpost.dev/target: pods}}
spec: WORKLOAD
---
apiVersion: sample.oudishen.net/v1alpha1
kind: PodSet
metadata: {name: set, annotations: {signpost.dev/hostname: podset.example.com, signpost.dev/target: pods}}
spec: {replicas: 1}
---
apiVersion: mygroup.k8s.io/v1beta1
kind: MyKind
metadata: {name: web, annotations: {signpost.dev/hostname: mykind.example.com, signpost.dev/target: pods}}
spec: {deploymentName: mine}
---
apiVersion: externaldns.k8s.io/v1alpha1
kind: DNSEndpoint
metadata: {name: records}
spec:
  endpoints:
  - {dnsName: records.example.com, recordType: A, recordTTL: 30, targets: [192.0.2.5]}
  - {dnsName: records.example.com, recordType: AAAA, targets: ["2001:db8::5"]}
  - {dnsName: records.example.com, recordType: HTTPS, targets: [1 . alpn=h2]}
  - {dnsName: alias.example.com, recordType: CNAME, targets: [records.example.com]}
  - {dnsName: example.com, recordType: TXT, targets: [verification=1]}
  - {dnsName: example.com, recordType: MX, targets: [10 mail.example.net]}
  - {dnsName: example.com, recordType: CAA, targets: [0 issue "letsencrypt.org"]}
  - {dnsName: _sip._tcp.example.com, recordType: SRV, targets: [0 5 5060 records.example.com.]}
  - {dnsName: sub.example.com, recordType: NS, targets: [ns.example.net]}
  - {dnsName: 5.reverse.example.com, recordType: PTR, targets: [records.example.com]}
