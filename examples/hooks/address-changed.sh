#!/usr/bin/env bash
# Runs a command at start and whenever the cluster's public address changes.
#
#   ON_ADDRESS_CHANGE  the command; it gets $IPV4 and $IPV6, and one of them may be empty
#
# A command that fails is run again, with the latest address, until it succeeds.
# Rights: list and watch publicaddresses.signpost.dev.

source "${SHELL_LIB:-/shell_lib.sh}"

: "${ON_ADDRESS_CHANGE:?set it to the command to run}"

__config__() {
  cat <<'YAML'
configVersion: v1
kubernetes:
- name: address
  apiVersion: signpost.dev/v1alpha1
  kind: PublicAddress
  # Only a change in this result runs the hook.
  jqFilter: '{ipv4: (.status.ipv4.address // ""), ipv6: (.status.ipv6.address // "")}'
  keepFullObjectsInMemory: false
  # A group gets the state at the time of the run, not each step that led to it.
  group: address
  queue: address
YAML
}

__on_group::address() {
  IPV4=$(context::jq -r '.snapshots.address[0].filterResult.ipv4 // ""')
  IPV6=$(context::jq -r '.snapshots.address[0].filterResult.ipv6 // ""')
  if [[ -z $IPV4$IPV6 ]]; then
    echo "no public address is known; changing nothing"
    return
  fi
  echo "the public address is" ${IPV4:+"$IPV4"} ${IPV6:+"$IPV6"}
  export IPV4 IPV6
  bash -c "$ON_ADDRESS_CHANGE"
}

hook::run "$@"
