#!/usr/bin/env bash
# What the history behind a mismatch's writer and origin costs a test that passes. The kernel is the lightest that
# overwrites its input, which is the worst case.
set -euo pipefail
export LC_ALL=C
# shellcheck source=spec/bench/bench.sh
source spec/bench/bench.sh

run() { "$GPUHARNESS" --device emu --threads 1 --timeout 600 spec/bench/history.lua "$@" 2>&1 | grep '^[0-9]'; }

# glibc's cache of small chunks fragments aligned allocations, by up to 40 MiB that differ from one run to the next.
least_memory() {
  for _ in 1 2 3; do GLIBC_TUNABLES=glibc.malloc.tcache_count=0 run "$@"; done | sort -n | sed -n 1p
}

compare() {
  local seconds on off
  seconds=$(run "$1" "${ROUNDS:-21}") # this also fills the kernel cache
  row "time: $2" "${seconds% *}" "${seconds#* }" "<= 1.05"
  on=$(least_memory "$1" on) off=$(least_memory "$1" off)
  awk -v what="memory: $2" -v a="$on" -v b="$off" 'BEGIN { printf "%s\t%.2f\t<= 1.10\t%d KiB / %d KiB\n", what, a / b, a, b }'
}

compare large "one launch on 8M elements"
compare chain "60 launches on 256K elements"
compare small "1,000 checks of 4K elements"
compare tiny "20,000 launches of one warp"
