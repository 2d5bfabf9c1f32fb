#!/usr/bin/env bash
# Ten times the queued operations, live buffers or streams, each size in a process of its own.
set -euo pipefail

measure() { "$GPUHARNESS" --device emu --timeout 600 spec/bench/scale.lua "$@" 2>/dev/null; }

# Usage: compare WHAT WORKLOAD SIZE TIME_TARGET MEMORY_TARGET
compare() {
  local small large
  small=$(measure "$2" $(($3 / 10)))
  large=$(measure "$2" "$3")
  awk -v what="$1" -v time="$4" -v memory="$5" '{
    printf "%s: time, against a tenth\t%.2f\t%s\t%.3f s / %.3f s\n", what, $3 / $1, time, $3, $1
    printf "%s: memory, against a tenth\t%.2f\t%s\t%d KiB / %d KiB\n", what, $4 / $2, memory, $4, $2
  }' <<<"$small $large"
}

compare "1,000,000 operations behind a gate" held 1000000 "<= 13" "<= 13"
compare "1,000,000 operations, forgotten as they finish" completed 1000000 "<= 13" "<= 2"
compare "1,000,000 unordered operations on one buffer" unordered 1000000 "-" "<= 13"
compare "100,000 live buffers" buffers 100000 "<= 13" "<= 13"
compare "1,000 streams in a ring" streams 1000 "-" "-"
