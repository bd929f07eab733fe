apiVersion: v1
kind: Service
metadata:
  name: team
  annotations: {signpost.dev/hostname: team.example.com, signpost.dev/target: 192.0.2.1}
spec: {ports: [{port: 80}]}
---
apiVersion: cert-manager.io/v1
kind: ClusterIssuer
metadata: {name: self}
spec: {selfSigned: {}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: team
  annotations: {cert-manager.io/cluster-issuer: self, cert-manager.io/private-key-algorithm: ECDSA}
spec:
  rules: [{host: team.example.com}]
  tls: [{hosts: [team.example.com], secretName: team}]
---
apiVersion: mygroup.k8s.io/v1beta1
kind: MyKind
metadata: {name: team}
spec: {deploymentName: team}
