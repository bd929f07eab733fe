apiVersion: v1
kind: Secret
metadata: {name: lan}
stringData: {secret: "${TSIG}"}
---
apiVersion: signpost.dev/v1alpha1
kind: DNSProvider
metadata: {name: lan}
spec:
  zones: [example.com]
  private: true
  rfc2136:
    server: "${SERVER}"
    tsig: {keyName: signpost, secretRef: {namespace: default, name: lan, key: secret}}
---
apiVersion: v1
kind: Service
metadata:
  name: home
  annotations: {signpost.dev/hostname: "example.com, *.example.com", signpost.dev/target: public-ip}
spec: {ports: [{port: 443}]}
---
apiVersion: v1
kind: Service
metadata:
  name: web
  annotations: {signpost.dev/hostname: web.example.com, signpost.dev/target: "192.0.2.1, 2001:db8::1", signpost.dev/comment: the shop}
spec: {ports: [{port: 443}]}
---
apiVersion: v1
kind: Service
metadata:
  name: web-too
  annotations: {signpost.dev/hostname: web.example.com, signpost.dev/target: "192.0.2.1, 192.0.2.2"}
spec: {ports: [{port: 443}]}
---
apiVersion: v1
kind: Service
metadata:
  name: shared
  annotations: {signpost.dev/hostname: shared.example.com, signpost.dev/target: 192.0.2.3, signpost.dev/shared: "true"}
spec: {ports: [{port: 443}]}
---
apiVersion: externaldns.k8s.io/v1alpha1
kind: DNSEndpoint
metadata: {name: mail}
spec:
  endpoints:
  - {dnsName: example.com, recordType: MX, targets: [10 a.example.net, 20 b.example.net]}
  - {dnsName: example.com, recordType: TXT, targets: [v=spf1 mx -all]}
  - {dnsName: example.com, recordType: CAA, targets: ['0 issue "letsencrypt.org"']}
  - {dnsName: _imaps._tcp.example.com, recordType: SRV, targets: [0 1 993 a.example.net]}
  - {dnsName: www.example.com, recordType: CNAME, targets: [web.example.com], recordTTL: 300}
