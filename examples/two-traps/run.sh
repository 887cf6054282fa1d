#!/usr/bin/env bash
# Writes before/report.html and after/report.html under the given folder, by default ./two-traps.
set -euo pipefail
here=$(dirname "$0")
out=${1:-two-traps}

fairstep run --suite "$here/blas.yaml" --out "$out/before"

# The loop that someone forgot. It ends with this script.
(while kill -0 $$ 2>/dev/null; do :; done) &
loop=$!
trap 'kill $loop 2>/dev/null || true' EXIT
fairstep run --suite "$here/busy.yaml" --out "$out/before"
kill $loop

fairstep run --suite "$here/mended.yaml" --out "$out/after"
