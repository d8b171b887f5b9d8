#!/usr/bin/env bash
# Installs the programs that the tests run against. Needs Debian, root and micromamba.
# With the argument `integration`, also installs those of `make test-integration`.
set -euo pipefail
cd "$(dirname "$0")/.."

install_debian_packages() {
  dpkg --status "$@" >/dev/null 2>&1 && return
  apt-get update -qq
  apt-get install -y -qq --no-install-recommends "$@"
}

install_conda_package() { # arguments: the package, and the executable that it provides
  [ -x ".tools/$1/bin/$2" ] || micromamba create --yes --quiet --prefix "$PWD/.tools/$1" -c conda-forge "$1"
}

install_debian_packages chromium
install_conda_package seaweedfs weed
[ "${1:-}" = integration ] || exit 0

install_debian_packages buildah runc debootstrap postgresql
install_conda_package docker-compose docker-compose

# Build the base image locally, so that the tests need no container registry.
if ! buildah inspect --type image localhost/flawline-base >/dev/null 2>&1; then
  container=$(buildah from scratch)
  debootstrap --variant=minbase --include=python3,python3-venv,ca-certificates bookworm \
    "$(buildah mount "$container")" >/dev/null
  buildah config --env PATH=/usr/sbin:/usr/bin:/sbin:/bin "$container"
  buildah commit --rm "$container" localhost/flawline-base
fi
