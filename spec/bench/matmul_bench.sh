#!/usr/bin/env bash
# The tensor cores of Hopper and Blackwell against Ampere's, on the emulator.
set -euo pipefail

for arch in sm_90a sm_100a; do
  "$GPUHARNESS" --device emu --checks all --arch "$arch" --timeout 600 spec/bench/matmul.lua
done
