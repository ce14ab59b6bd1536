#!/usr/bin/env bash
# Writes src/gen from proto/. With --check it changes nothing, and fails if src/gen is stale.
set -euo pipefail
cd "$(dirname "$0")/.."

case ${1:-} in
"") exec buf generate ;;
--check) ;;
*) echo "usage: $0 [--check]" >&2 && exit 2 ;;
esac

fresh=$(mktemp -d)
trap 'rm -rf "$fresh"' EXIT
buf generate --output "$fresh"
if ! diff -rq src/gen "$fresh/src/gen"; then
    echo "the TypeScript stubs are stale: run client/typescript/scripts/generate.sh" >&2
    exit 1
fi
