#!/usr/bin/env bash
# Installs what the stack tests run into the folder $1: Triton and docker-compose, and Prometheus from Debian.
# Kafka's mock broker and ClickHouse come with the Python packages of the `dev` extra.
set -euo pipefail
tools=$(realpath -m "$1")

[ -x "$tools/triton/tritonserver" ] || bash "$(dirname "$0")/../../deploy/triton/install.sh" "$tools/triton"

if ! command -v promtool >/dev/null || ! command -v amtool >/dev/null; then
    root=$([ "$(id -u)" = 0 ] || echo sudo)
    $root apt-get update -qq
    $root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends \
        prometheus prometheus-alertmanager >/dev/null
fi

if [ ! -x "$tools/compose/bin/docker-compose" ] && ! docker compose version >/dev/null 2>&1; then
    command -v micromamba >/dev/null || { echo "Install Docker's compose plugin, or micromamba." >&2; exit 1; }
    micromamba create --quiet --yes --prefix "$tools/compose" --channel conda-forge 'docker-compose=5'
fi
