#!/bin/bash
# Prints the record of all probes on this machine's GPU, which must be a Hopper:
#   test/unit/sim/probes/record.sh build/probes/sim-probes > test/unit/sim/probes/hopper.txt
# A second argument names a folder in which to keep each trial's PTX and output.
set -euo pipefail
program=$1
folder=${2:-$(mktemp -d)}
[ $# -gt 1 ] || trap 'rm -r "$folder"' EXIT
mkdir -p "$folder"

echo "# $(nvidia-smi -i 0 --query-gpu=name,driver_version --format=csv,noheader)"
# A fault or a hang costs only the probe that has it.
status=0
# shellcheck disable=SC2016
"$program" | xargs -P 8 -I{} sh -c 'timeout 30 "$0" cuda {} "$1" > "$1/{}.txt" || { echo "{} failed" >&2; exit 1; }' \
  "$program" "$folder" || status=1
for probe in $("$program"); do cat "$folder/$probe.txt"; done
exit $status
