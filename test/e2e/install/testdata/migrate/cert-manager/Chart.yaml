# Shaped like cert-manager's chart before v1.15, whose uninstall deletes the CRDs. The test adds those.
apiVersion: v2
name: cert-manager
version: 1.14.0
