#!/usr/bin/env bash
# Launching an empty kernel from Lua, against a program that uses nothing but the CUDA Runtime.
set -euo pipefail
# shellcheck source=spec/bench/bench.sh
source spec/bench/bench.sh

unguarded=$("$GPUHARNESS" spec/bench/launches.lua none)
guarded=$("$GPUHARNESS" spec/bench/launches.lua redzone)
row "guarded launch / unguarded" "$guarded" "$unguarded" -

require_tool nvcc
program=$(mktemp)
trap 'rm -f "$program"' EXIT
require_tool nvidia-smi # the bare program needs a real driver
nvcc -O2 -arch=native spec/bench/kernels/bare_launch.cu -o "$program"
bare=$("$program")
row "unguarded launch from Lua / bare launch" "$unguarded" "$bare" "<= 1.5"
row "guarded launch from Lua / bare launch" "$guarded" "$bare" "<= 3"
