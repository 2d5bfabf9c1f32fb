#!/usr/bin/env bash
# Triton's kernels under the pytest plugin's emulator, with every check, beside TRITON_INTERPRET=1, which has none.
set -euo pipefail
export GPUHARNESS_LIBRARY=${GPUHARNESS_LIBRARY:-${GPUHARNESS%/*}/lib/gpuharness/libgpuharness-python.so}
[[ $GPUHARNESS != "$PWD/build/gpuharness" ]] || scripts/build gh_python >&2
[[ -f $GPUHARNESS_LIBRARY ]] || { echo "needs a build" && exit 77; }
PYTHONPATH=bindings/python exec scripts/python -B -W ignore spec/bench/triton/compare.py
