#!/usr/bin/env bash
# Keeps the A records of a DNSEndpoint on the nodes of some pods, as `signpost follow` does.
#
#   NAMESPACE    of the pods and the DNSEndpoint
#   SELECTOR     the pods' labels: app=traefik,tier=edge
#   DNSENDPOINT  its name
#
# While no pod is ready, the last addresses stay.
# Rights: list and watch pods; get, list, watch and update dnsendpoints.externaldns.k8s.io.

source "${SHELL_LIB:-/shell_lib.sh}"

: "${NAMESPACE:?}" "${SELECTOR:?}" "${DNSENDPOINT:?}"

__config__() {
  jq -n '
    {group: "follow", namespace: {nameSelector: {matchNames: [env.NAMESPACE]}}, keepFullObjectsInMemory: false} as $both
    | {configVersion: "v1", kubernetes: [
        $both + {
          name: "pods", apiVersion: "v1", kind: "Pod",
          labelSelector: {matchLabels: (env.SELECTOR | split(",") | map(
            capture("^ *(?<key>[^ =:!]+) *(==?|:) *(?<value>[^ ]*) *$") // error("SELECTOR: write key=value, not \(.)")
          ) | from_entries)},
          jqFilter: "select(.metadata.deletionTimestamp == null and any(.status.conditions[]?; .type == \"Ready\" and .status == \"True\")) | .status.hostIP"
        },
        $both + {
          name: "endpoint", apiVersion: "externaldns.k8s.io/v1alpha1", kind: "DNSEndpoint",
          nameSelector: {matchNames: [env.DNSENDPOINT]}, jqFilter: ".spec"
        }
      ]}'
}

__on_group::follow() {
  local targets
  targets=$(context::jq -c '[.snapshots.pods[].filterResult | strings | select(contains(":") | not)] | unique')
  if [[ $targets == "[]" ]]; then
    echo "no ready pod has an IPv4 node; keeping the last addresses"
  elif ! context::has snapshots.endpoint.0; then
    echo "waiting for DNSEndpoint $NAMESPACE/$DNSENDPOINT"
  else
    # A patch that changes nothing is not written.
    jq -n --argjson targets "$targets" '{
      operation: "JQPatch", apiVersion: "externaldns.k8s.io/v1alpha1", kind: "DNSEndpoint",
      namespace: env.NAMESPACE, name: env.DNSENDPOINT, ignoreMissingObject: true,
      jqFilter: "(.spec.endpoints[]? | select(.recordType == \"A\")).targets = \($targets)"
    }' >"$KUBERNETES_PATCH_PATH"
  fi
}

hook::run "$@"
