#!/usr/bin/env bash
# What the history behind a mismatch's writer and origin costs a test that passes. The kernel is the lightest that
# overwrites its input, which is the worst case.
set -euo pipefail
export LC_ALL=C
# shellcheck source=spec/bench/bench.sh
source spec/bench/bench.sh

run() { "$GPUHARNESS" --device emu --threads 1 spec/bench/history.lua "$@"; }

# The two take turns, so that a busy machine slows both.
compare() {
  local round on off with=1e9 without=1e9
  run "$1" on >/dev/null 2>&1 # fills the kernel cache
  for ((round = 0; round < ${ROUNDS:-9}; round++)); do
    on=$(best_cpu_seconds 1 run "$1" on) off=$(best_cpu_seconds 1 run "$1" off)
    read -r with without < <(awk -v a="$on" -v b="$off" -v x="$with" -v y="$without" \
      'BEGIN { print (a < x ? a : x), (b < y ? b : y) }')
  done
  row "time: $2" "$with" "$without" "<= 1.05"
  on=$(run "$1" on 2>/dev/null | grep -m1 '^[0-9]') off=$(run "$1" off 2>/dev/null | grep -m1 '^[0-9]')
  awk -v what="memory: $2" -v a="$on" -v b="$off" 'BEGIN { printf "%s\t%.2f\t<= 1.10\t%d KiB / %d KiB\n", what, a / b, a, b }'
}

compare large "one launch on 8M elements"
compare chain "60 launches on 256K elements"
compare small "1,000 checks of 4K elements"
compare tiny "20,000 launches of one warp"
