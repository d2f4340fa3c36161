#!/usr/bin/env bash
# Adds to .env (or to the file $1) each secret that docker-compose.yml needs and the file lacks.
set -euo pipefail
file=${1:-$(dirname "$0")/../.env}
umask 077
touch "$file"
for name in AUTHOR_KEY CLICKHOUSE_PASSWORD CLICKHOUSE_ANALYST_PASSWORD CONSOLE_PASSWORD GRAFANA_PASSWORD; do
    grep -q "^$name=" "$file" || printf '\n%s=%s\n' "$name" "$(od -An -N32 -tx1 /dev/urandom | tr -d ' \n')" >> "$file"
done
echo "The secrets are in $file. Keep AUTHOR_KEY: without it the stored authors match nobody." >&2
