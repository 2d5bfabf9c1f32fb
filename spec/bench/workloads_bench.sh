#!/usr/bin/env bash
# Kernels like those that people test, on one thread of the emulator, against plain C at -O2.
#   BASELINE=PROGRAM  another build of gpuharness, which takes turns with this one
#   WORKLOADS="A B"   only these
#   CHECKS=none       instead of all
#   TURNS=N           processes of each build (2), with three launches in each; the least CPU time counts
set -euo pipefail

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
"${CC:-cc}" -O2 spec/bench/workloads/native.c -lm -o "$scratch/native"
read -ra names <<<"${WORKLOADS:-}"

take_turn() {
  "$2" --device emu --threads 1 --checks "${CHECKS:-all}" --timeout 600 spec/bench/workloads/run.lua \
    "$scratch/native" "$scratch" 3 "${names[@]}" | sed "s/^/$1 /" >>"$scratch/times"
}

for ((turn = 0; turn < ${TURNS:-2}; turn++)); do
  take_turn this "$GPUHARNESS"
  [[ ! ${BASELINE:-} ]] || take_turn baseline "$BASELINE"
done

awk '
  function keep_least(who, name, ms) { if (!((who, name) in least) || ms < least[who, name]) least[who, name] = ms }
  function rows(label, above, below, target, mean_target,   i, a, b, logs, n) {
    for (i = 1; i <= count; i++) {
      a = least[above, names[i]]; b = least[below, names[i]]
      printf "%s: %s\t%.2f\t%s\t%.4g ms / %.4g ms\n", names[i], label, a / b, target, a, b
      if (group[names[i]] == "workload") { logs += log(a / b); n++ }
    }
    if (n) printf "geometric mean: %s\t%.2f\t%s\tof %d workloads\n", label, exp(logs / n), mean_target, n
  }
  NF == 5 {
    if (!($2 in group)) names[++count] = $2
    group[$2] = $3
    keep_least($1, $2, $4); keep_least("plain", $2, $5)
  }
  END {
    rows("emulator / plain C", "this", "plain", "<= 100", "-")
    if (("baseline", names[1]) in least) rows("baseline / this build", "baseline", "this", ">= 1", "-")
  }' "$scratch/times"
