#!/usr/bin/env bash
# Kernels of 1 ms under guards, and under compute-sanitizer's memcheck, against the same with neither.
set -euo pipefail
# shellcheck source=spec/bench/bench.sh
source spec/bench/bench.sh

scenario=("$GPUHARNESS" spec/bench/launches.lua)
turns=$("${scenario[@]}" turns)
unguarded=$("${scenario[@]}" none "$turns")
guarded=$("${scenario[@]}" redzone "$turns")
row "guarded 1 ms kernel / unguarded" "$guarded" "$unguarded" -

# Usage: time_suite GUARD [WRAPPER...]. Prints the median seconds of a test, which leaves start-up out.
time_suite() {
  GUARD=$1 TURNS=$turns "${@:2}" "$GPUHARNESS" test --repeat "$tests" --json "$report" spec/bench/suite.lua \
    >"$log" 2>&1 || { cat "$log" >&2 && return 1; }
  grep -oE '"seconds": *[0-9.e+-]+' "$report" | tail -n "$tests" | cut -d : -f 2 | sort -g | sed -n "$(((tests + 1) / 2))p"
}

tests=101 report=$(mktemp) log=$(mktemp)
trap 'rm -f "$report" "$log"' EXIT
unguarded=$(time_suite none)
guarded=$(time_suite redzone)
row "guarded suite of 1 ms kernels / unguarded" "$guarded" "$unguarded" "<= 1.05"

require_sanitizer
memcheck=$(time_suite none "${sanitizer[@]}")
row "the same suite under memcheck / unguarded" "$memcheck" "$unguarded" -
