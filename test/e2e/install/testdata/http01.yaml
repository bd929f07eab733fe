# This goes on from the spec.acme of a ClusterIssuer called http.
    solvers:
      - http01: {ingress: {ingressClassName: none}}
      - selector: {dnsNames: [gateway.example.com]}
        http01: {gatewayHTTPRoute: {parentRefs: [{name: none}]}}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: http}
spec:
  secretName: http
  dnsNames: [ingress.example.com, gateway.example.com]
  issuerRef: {kind: ClusterIssuer, name: http}
  privateKey: {algorithm: ECDSA}
