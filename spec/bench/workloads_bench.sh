#!/usr/bin/env bash
# Kernels like those that people test, on one thread of the emulator with all checks, against plain C at -O2.
#   BASELINE=PROGRAM  another build of gpuharness, which takes turns with this one
#   WORKLOADS="A B"   only these
#   AGAINST="A B"     the other runs that take turns: `unchecked` and `threads` (both)
#   TURNS=N           processes for each (2), with three launches in each; the least time counts
set -euo pipefail

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
"${CC:-cc}" -O2 spec/bench/workloads/native.c -lm -o "$scratch/native"
read -ra names <<<"${WORKLOADS:-}"
against=" ${AGAINST-unchecked threads} "

# Usage: take_turn WHO PROGRAM THREADS CHECKS NATIVE
take_turn() {
  "$2" --device emu --threads "$3" --checks "$4" --timeout 600 spec/bench/workloads/run.lua "$5" "$scratch" 3 \
    "${names[@]}" | sed "s/^/$1 /" >>"$scratch/times"
}

for ((turn = 0; turn < ${TURNS:-2}; turn++)); do
  # Results are compared with those of the plain C in the first turn, which saves time in the others.
  native=$scratch/native
  ((turn == 0)) || native=-
  take_turn this "$GPUHARNESS" 1 all "$scratch/native"
  [[ ! ${BASELINE:-} ]] || take_turn baseline "$BASELINE" 1 all "$native"
  [[ $against != *" unchecked "* ]] || take_turn unchecked "$GPUHARNESS" 1 none "$native"
  [[ $against != *" threads "* ]] || take_turn threads "$GPUHARNESS" 2 all "$native"
done

awk '
  function keep_least(who, name, ms) { if (!((who, name) in least) || ms < least[who, name]) least[who, name] = ms }
  function rows(label, above, below, target, mean_target,   i, a, b, logs, n) {
    if (!((above, names[1]) in least && (below, names[1]) in least)) return
    for (i = 1; i <= count; i++) {
      a = least[above, names[i]]; b = least[below, names[i]]
      printf "%s: %s\t%.2f\t%s\t%.4g ms / %.4g ms\n", names[i], label, a / b, target, a, b
      if (group[names[i]] == "workload") { logs += log(a / b); n++ }
    }
    if (n) printf "geometric mean: %s\t%.2f\t%s\tof %d workloads\n", label, exp(logs / n), mean_target, n
  }
  NF == 6 {
    if (!($2 in group)) names[++count] = $2
    group[$2] = $3
    keep_least($1, $2, $4); keep_least($1 " wall", $2, $6)
    if ($1 == "this") keep_least("plain", $2, $5)
  }
  END {
    rows("emulator / plain C", "this", "plain", "<= 100", "-")
    rows("baseline / this build", "baseline", "this", ">= 1", "-")
    rows("no checks / all", "unchecked", "this", "<= 1", "-")
    rows("one thread / two, in wall time", "this wall", "threads wall", ">= 1.7", ">= 1.7")
  }' "$scratch/times"
