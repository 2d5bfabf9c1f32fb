#!/usr/bin/env bash
# Kernels under --checks bounds, and under compute-sanitizer's memcheck, against the same with no guard.
set -euo pipefail
# shellcheck source=spec/bench/bench.sh
source spec/bench/bench.sh

# compare LABEL TARGET TIMES: a row for each kernel, and one for their geometric mean.
compare() {
  paste <(echo "$3") <(echo "$unguarded") | awk -F '\t' -v label="$1" -v target="$2" '
    NF == 4 && $4 > 0 {
      printf "%s: %s / unguarded\t%.2f\t-\t%.4g ms / %.4g ms\n", $1, label, $2 / $4, $2 * 1e3, $4 * 1e3
      logs += log($2 / $4); count++
    }
    END {
      if (!count) exit 1
      printf "geometric mean: %s / unguarded\t%.2f\t%s\tof %d kernels\n", label, exp(logs / count), target, count
    }'
}

side=${SIDE:-4096}
unguarded=$("$GPUHARNESS" spec/bench/bounds.lua none "$side")
checked=$("$GPUHARNESS" --checks bounds spec/bench/bounds.lua redzone "$side")
compare "--checks bounds" "<= 1.3" "$checked"

require_sanitizer
memcheck=$("${sanitizer[@]}" "$GPUHARNESS" spec/bench/bounds.lua none "$side" | grep -v '^=========')
compare memcheck - "$memcheck"
