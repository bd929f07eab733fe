credentialsSecret: cloudflare
extraArgs:
  - --public-ip-source=${ECHO}
  - --public-ip-interval=200ms
  - --dns01-recursive-nameservers=${RESOLVER}
  - --dns01-recursive-nameservers-only
certificates: {enabled: true, caInjection: true}
workloads: {enabled: true}
hooks:
  enabled: true
  clusterRules: [{apiGroups: [signpost.dev], resources: [publicaddresses], verbs: [list, watch]}]
  scripts:
    address.sh: |
      #!/bin/sh
      if [ "$1" = --config ]; then
        echo '{"configVersion": "v1", "kubernetes": [{"apiVersion": "signpost.dev/v1alpha1", "kind": "PublicAddress"}]}'
      else
        grep -o '203\.0\.113\.[0-9]*' "$BINDING_CONTEXT_PATH" | sed 's/^/the address is /'
      fi
monitoring: {serviceMonitor: true, alerts: true, dashboard: true}
