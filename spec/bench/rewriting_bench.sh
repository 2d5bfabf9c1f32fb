#!/usr/bin/env bash
# What --checks bounds adds to a GPU's work, as far as the stand-in can tell: the PTX instructions that warps execute,
# and the registers that ptxas gives for sm_90. WORKLOADS="A B" chooses among spec/bench/workloads.
set -euo pipefail

[[ -x $GPUHARNESS-standin ]] || { echo "needs a build of gpuharness-standin" && exit 77; }
read -ra names <<<"${WORKLOADS:-sgemm hgemm attention q4_matvec layernorm scan radix_pass gather_scatter swiglu \
bias_relu stencil softmax softmax_debug}"

# Prints a line for each launch, and after a workload's launches its name.
profile() {
  STANDIN_PROFILE=/dev/stdout "$GPUHARNESS-standin" --device cuda --checks "$1" --timeout 0 \
    spec/bench/workloads/run.lua - - 1 "${names[@]}" | sed "s/^/$1 /"
}

{ profile none && profile bounds; } | awk -v wanted="${#names[@]}" '
  NF == 4 && $2 !~ /_zones$/ { executed += $3; if ($4 > most) most = $4 }
  $3 == "workload" || $3 == "pattern" {
    if ($1 == "none") names[++count] = $2
    instructions[$1, $2] = executed; registers[$1, $2] = most; executed = most = 0
  }
  END {
    if (count != wanted) { print "only " count + 0 " of " wanted " workloads reported"; exit 1 }
    for (i = 1; i <= count; i++) {
      name = names[i]; ratio = instructions["bounds", name] / instructions["none", name]
      printf "%s: instructions, checked / original\t%.2f\t-\t%d / %d registers\n", name, ratio,
        registers["bounds", name], registers["none", name]
      logs += log(ratio); checked += log(registers["bounds", name]); original += log(registers["none", name])
    }
    printf "geometric mean: instructions\t%.2f\t<= 1.5\tof %d workloads\n", exp(logs / count), count
    checked = exp(checked / count); original = exp(original / count)
    printf "geometric mean: registers added\t%.1f\t<= 8\t%.1f - %.1f\n", checked - original, checked, original
  }'
