# shellcheck shell=bash
# What benchmarks in shell share. scripts/bench describes the lines that they print.

# Puts the usual toolkits on the path, and skips the benchmark if the tool is in none.
require_tool() {
  PATH=$PATH:${CUDA_HOME:-/usr/local/cuda}/bin
  command -v "$1" >/dev/null || { echo "needs $1" && exit 77; }
}

# best_cpu_seconds ROUNDS COMMAND...: the least that one run takes, its children included.
best_cpu_seconds() {
  local TIMEFORMAT='%3U %3S' round
  for ((round = 0; round < $1; round++)); do
    { time "${@:2}" >/dev/null 2>&1; } 2>&1 || return
  done | awk 'NR == 1 || $1 + $2 < best { best = $1 + $2 } END { print best }'
}

# row WHAT SECONDS AGAINST TARGET: prints SECONDS / AGAINST.
row() {
  awk -v what="$1" -v a="$2" -v b="$3" -v target="$4" \
    'BEGIN { printf "%s\t%.2f\t%s\t%.4g ms / %.4g ms\n", what, a / b, target, a * 1e3, b * 1e3 }'
}

# Sets `sanitizer` to the words that run a program under memcheck, or skips the benchmark.
require_sanitizer() {
  local output
  require_tool compute-sanitizer
  # Counting a kernel's parameters ends in an error by design, so errors from calls are not reported.
  sanitizer=(compute-sanitizer --target-processes all --report-api-errors no)
  # It refuses some GPUs, such as virtual ones, which is no fault of the harness.
  output=$("${sanitizer[@]}" --error-exitcode 1 "$GPUHARNESS" -e 'dev:alloc("u8", 1) dev:sync()' 2>&1) && return
  echo "compute-sanitizer does not run here:"
  head -n 5 <<<"$output"
  exit 77
}
