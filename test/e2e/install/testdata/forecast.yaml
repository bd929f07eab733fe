{apiVersion: cert-manager.io/v1, kind: Issuer, metadata: {name: self}, spec: {selfSigned: {}}}
---
{apiVersion: cert-manager.io/v1, kind: Issuer, metadata: {name: ca}, spec: {ca: {secretName: root}}}
---
{apiVersion: cert-manager.io/v1, kind: Issuer, metadata: {name: by-dns}, spec: {acme: {server: "https://${CLOSED}/dir", privateKeySecretRef: {name: account-1}}}}
---
{apiVersion: cert-manager.io/v1, kind: Issuer, metadata: {name: by-http}, spec: {acme: {server: "https://${CLOSED}/dir", privateKeySecretRef: {name: account-2}, solvers: [{http01: {ingress: {}}}]}}}
---
{apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {name: root}, spec: {secretName: root, dnsNames: [root.example.com], issuerRef: {name: self}, isCA: true, commonName: root, duration: 8760h}}
---
{apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {name: leaf}, spec: {secretName: leaf, dnsNames: [leaf.example.com], issuerRef: {name: ca}}}
---
{apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {name: second}, spec: {secretName: leaf, dnsNames: [second.example.com], issuerRef: {name: ca}}}
---
{apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {name: orphan}, spec: {secretName: orphan, dnsNames: [orphan.example.com], issuerRef: {name: nobody}}}
---
{apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {name: no-zone}, spec: {secretName: no-zone, dnsNames: [no-zone.example.com], issuerRef: {name: by-dns}}}
---
{apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {name: no-port}, spec: {secretName: no-port, dnsNames: [no-port.example.com], issuerRef: {name: by-http}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: shop, annotations: {cert-manager.io/issuer: ca}}
spec:
  tls: [{hosts: [shop.example.com], secretName: shop-tls}]
  rules: [{host: shop.example.com}]
