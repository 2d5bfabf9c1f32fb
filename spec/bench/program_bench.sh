#!/usr/bin/env bash
# A whole run of a built program, against nvcc compiling its kernel; and its calls, against the same from Lua. All in CPU
# time. A call's cost is the difference between many rounds and none.
set -euo pipefail
# shellcheck source=spec/bench/bench.sh
source spec/bench/bench.sh

require_tool nvcc
source=spec/bench/kernels/program.cu
folder=$(mktemp -d)
trap 'rm -r "$folder"' EXIT
nvcc -arch=sm_80 -g -lineinfo --cudart=shared "$source" -o "$folder/program"
program=("$GPUHARNESS" run "$folder/program")
script=("$GPUHARNESS" spec/bench/calls.lua)

"${program[@]}" launch 1 2>/dev/null
row "a program of one launch / nvcc -ptx" "$(best_cpu_seconds 20 "${program[@]}" launch 1)" \
  "$(best_cpu_seconds 3 nvcc -ptx "$source" -o /dev/null)" "<= 0.1"

rounds=20000
seconds_a_round() {
  local many none
  many=$(best_cpu_seconds 3 "$@" $rounds)
  none=$(best_cpu_seconds 3 "$@" 0)
  awk -v many="$many" -v none="$none" -v rounds=$rounds 'BEGIN { print (many - none) / rounds }'
}
for call in launch copy alloc; do
  row "$call: from a program / from Lua" "$(seconds_a_round "${program[@]}" $call)" \
    "$(seconds_a_round "${script[@]}" $call)" "<= 1"
done
