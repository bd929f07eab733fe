#!/usr/bin/env bash
# Makes the named programs available, on PATH or in .cache/bin, and says what to install where it cannot.
set -euo pipefail
cd "$(dirname "$0")/.."
cache=$PWD/.cache
mkdir -p "$cache/bin"
PATH=${KUBEBUILDER_ASSETS:+$KUBEBUILDER_ASSETS:}$cache/bin:$PATH:/usr/sbin:/sbin
kubernetes=1.34.3

have() { command -v "$1" >/dev/null; }

# source_of prints where a program comes from, as "KIND PACKAGE...".
source_of() {
  case $1 in
    controller-gen) echo go sigs.k8s.io/controller-tools/cmd/controller-gen ;;
    golangci-lint) echo go github.com/golangci/golangci-lint/v2/cmd/golangci-lint ;;
    pebble) echo go github.com/letsencrypt/pebble/v2/cmd/pebble ;;
    step-ca) echo go github.com/smallstep/certificates/cmd/step-ca ;;
    # Debian and conda-forge have 3.4, with which the API server serves no consistent list or streamed list from its cache.
    etcd) echo go go.etcd.io/etcd/server/v3 ;;
    kube-apiserver | kube-controller-manager) echo conda kubernetes-server=$kubernetes ;;
    kubectl) echo conda kubernetes-client=$kubernetes ;;
    moto_server) echo conda moto ;;
    helm) echo conda kubernetes-helm ;;
    actionlint | traefik | vault) echo conda "$1" ;;
    named) echo apt bind9 ;;
    dig) echo apt bind9-dnsutils ;;
    pdns_server) echo apt pdns-server pdns-backend-sqlite3 ;;
    knotd) echo apt knot ;;
    promtool) echo apt prometheus ;;
    miniupnpd) echo apt miniupnpd miniupnpd-nftables ;;
    ip) echo apt iproute2 ;;
    unshare | nsenter) echo apt util-linux ;;
    systemd-analyze) echo apt systemd ;;
    nft) echo apt nftables ;;
    *) echo apt "$1" ;;
  esac
}

from_conda() {
  local prefix=$cache/conda verb=create
  [ -d "$prefix/conda-meta" ] && verb=install
  micromamba "$verb" --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$@"
}

from_envtest() {
  local assets
  assets=$(go -C tools tool setup-envtest use "${kubernetes%.*}.x" --bin-dir "$cache/envtest" -p path) || return
  ln -sf "$assets"/{kube-apiserver,kubectl} "$cache/bin/"
}

# from_apt runs as root. The tests start their own servers, so none is started now or at the next boot.
from_apt() {
  local policy=/usr/sbin/policy-rc.d
  if [ ! -e $policy ]; then
    trap "rm -f $policy" EXIT
    printf '#!/bin/sh\nexit 101\n' >$policy && chmod +x $policy
  fi
  units() { ls /etc/systemd/system/multi-user.target.wants 2>/dev/null || true; }
  local before
  before=$(units)
  apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "$@" >/dev/null || return
  if [ -d /run/systemd/system ]; then
    comm -13 <(echo "$before") <(units) | xargs -r systemctl disable
  fi
}

conda='' apt='' envtest=''
for program; do
  read -r kind packages <<<"$(source_of "$program")"
  if [ "$kind" = go ]; then
    go -C tools build -o "$cache/bin/$program" "$packages" # always the pinned version; nothing to do when it is current
  elif ! have "$program"; then
    case $kind in
      conda) conda+=" $packages" ;;
      apt) apt+=" $packages" ;;
    esac
    case $program in kube-apiserver | kubectl) envtest=yes ;; esac
  fi
done

# A failure here is not final: the last step names whatever is still missing.
if [ -n "$conda" ] && have micromamba; then
  echo "Installing into .cache/ from conda-forge:$conda" >&2
  from_conda $conda && envtest=''
  for program; do
    have "$program" || [ ! -x "$cache/conda/bin/$program" ] || ln -sf "../conda/bin/$program" "$cache/bin/"
  done
fi
if [ -n "$envtest" ]; then
  echo "Installing kube-apiserver and kubectl into .cache/ with setup-envtest" >&2
  from_envtest || true
fi
if [ -n "$apt" ] && have apt-get; then
  sudo=''
  [ "$(id -u)" = 0 ] || sudo='sudo -n'
  if $sudo true 2>/dev/null; then
    echo "Installing with apt:$apt" >&2
    $sudo bash -c "$(declare -f from_apt); from_apt$apt" </dev/null || true
  fi
fi

status=0
for program; do
  have "$program" && continue
  status=1
  read -r kind packages <<<"$(source_of "$program")"
  case $kind in
    conda) echo "$program is missing: put it on PATH, or install micromamba and run this again (conda-forge has it as $packages)" ;;
    *) echo "$program is missing: put it on PATH; on Debian or Ubuntu, run: sudo apt-get install $packages" ;;
  esac >&2
done
exit $status
