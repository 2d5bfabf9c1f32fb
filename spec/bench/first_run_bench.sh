#!/usr/bin/env bash
# A whole run of a small scenario whose kernels are cached, against nvcc compiling those kernels. Both in CPU time.
set -euo pipefail
# shellcheck source=spec/bench/bench.sh
source spec/bench/bench.sh

require_tool nvcc
scenario=("$GPUHARNESS" spec/bench/first_run.lua)
"${scenario[@]}" >/dev/null 2>&1
running=$(best_cpu_seconds 20 "${scenario[@]}")
compiling=$(best_cpu_seconds 3 nvcc -ptx spec/bench/kernels/first_run.cu -o /dev/null)
row "nvcc -ptx / a cached first run" "$compiling" "$running" ">= 20"
