#!/usr/bin/env bash
# What --coverage costs the launches of the workloads, on one thread with all checks.
#   WORKLOADS="A B"   only these
#   TURNS=N           processes with it and without (3), with three launches in each; the least CPU time counts
set -euo pipefail

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
read -ra names <<<"${WORKLOADS:-}"

take_turn() {
  "$GPUHARNESS" --device emu --threads 1 --timeout 600 "${@:2}" spec/bench/workloads/run.lua - - 3 "${names[@]}" \
    2>"$scratch/errors" | sed "s/^/$1 /" >>"$scratch/times" || { cat "$scratch/errors" && exit 1; }
}

for ((turn = 0; turn < ${TURNS:-3}; turn++)); do
  take_turn with --coverage "$scratch/lcov"
  take_turn without
done

awk '
  $3 == "workload" || $3 == "pattern" {
    if (!(("with", $2) in least)) names[++count] = $2
    if (!(($1, $2) in least) || $4 < least[$1, $2]) least[$1, $2] = $4
  }
  END {
    if (!count) { print "run.lua printed no times"; exit 1 }
    for (i = 1; i <= count; i++) {
      a = least["with", names[i]]; b = least["without", names[i]]; logs += log(a / b)
      printf "%s\t%.2f\t<= 1.20\t%.4g ms / %.4g ms\n", names[i], a / b, a, b
    }
    printf "geometric mean\t%.2f\t<= 1.20\tof %d kernels\n", exp(logs / count), count
  }' "$scratch/times"
