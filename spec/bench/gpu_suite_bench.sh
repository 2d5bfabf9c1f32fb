#!/usr/bin/env bash
# Kernels of 1 ms under guards, and under compute-sanitizer's memcheck, against the same with neither.
set -euo pipefail
# shellcheck source=spec/bench/bench.sh
source spec/bench/bench.sh

scenario=("$GPUHARNESS" spec/bench/launches.lua)
turns=$("${scenario[@]}" turns)
unguarded=$("${scenario[@]}" none "$turns")
guarded=$("${scenario[@]}" redzone "$turns")
row "guarded 1 ms kernel / unguarded" "$guarded" "$unguarded" "<= 1.05"

require_tool compute-sanitizer
# Counting a kernel's parameters ends in an error by design, so errors from calls are not reported.
memcheck=$(compute-sanitizer --target-processes all --report-api-errors no --log-file /dev/null \
  "${scenario[@]}" none "$turns")
row "memcheck on a 1 ms kernel / unguarded" "$memcheck" "$unguarded" -
