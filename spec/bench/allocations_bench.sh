#!/usr/bin/env bash
# A program with ten times the live allocations.
set -euo pipefail
export LC_ALL=C
# shellcheck source=spec/bench/bench.sh
source spec/bench/bench.sh
require_tool nvcc

program=$(mktemp)
trap 'rm -f "$program"' EXIT
nvcc --cudart=shared -g -o "$program" spec/bench/kernels/allocations.cu

seconds() { best_cpu_seconds 3 "$GPUHARNESS" run --device emu "$program" "$1"; }

row "a program's 100,000 live allocations, against a tenth" "$(seconds 100000)" "$(seconds 10000)" "<= 13"
