apiVersion: v2
name: signpost
description: Keeps a cluster reachable by name, with its public address, DNS records and TLS certificates.
type: application
version: 0.1.0
kubeVersion: ">=1.30.0-0"
