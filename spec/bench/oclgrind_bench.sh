#!/usr/bin/env bash
# Oclgrind with its race and definedness checks against the emulator with all of its own, each on one thread.
set -euo pipefail
# shellcheck source=spec/bench/bench.sh
source spec/bench/bench.sh
require_tool oclgrind

emulator=$(dirname "$GPUHARNESS")/spec/bench/emulator_bench
[[ -x $emulator ]] || { echo "needs emulator_bench, which 'scripts/bench emulator' builds" && exit 77; }
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cc -O2 -I. spec/bench/emulator/{opencl,native}.c -lOpenCL -o "$scratch/opencl" 2>/dev/null ||
  { echo "needs ocl-icd-opencl-dev" && exit 77; }

# Oclgrind would take minutes at the sizes of the emulator's own benchmark, so both run these.
while read -r kernel size; do
  theirs=$(cd spec/bench/emulator &&
    OCLGRIND_NUM_THREADS=1 oclgrind --data-races --uninitialized "$scratch/opencl" cl "$kernel" "$size" 3 |
    awk '{ print $5 / 1e3 }')
  ours=$("$emulator" "$kernel" "$size")
  row "$kernel: Oclgrind / emulator" "$theirs" "$ours" ">= 200"
  echo "$theirs $ours" >>"$scratch/times"
done <<END
saxpy 65536
reduce 32768
matmul 64
histogram 65536
collatz 4096
END

read -r theirs ours < <(awk '{ a += log($1); b += log($2) } END { print exp(a / NR), exp(b / NR) }' "$scratch/times")
row "Oclgrind / emulator, geometric mean" "$theirs" "$ours" ">= 500"
