#!/usr/bin/env bash
# What supervision costs: trivial tests under `gpuharness test`, beside plain lua5.4 with LuaUnit.
set -euo pipefail
export LC_ALL=C

if ! lua5.4 -e 'require "luaunit"' 2>/dev/null; then
    echo "needs lua5.4 with LuaUnit"
    exit 77
fi

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

write_suite() {
    {
        echo 'local lu = require "luaunit"'
        echo 'TestTrivial = {}'
        seq -f 'function TestTrivial:test%05.0f() lu.assertEquals(1 + 1, 2) end' "$1"
        echo 'os.exit(lu.LuaUnit.run())'
    } >"$scratch/$1_spec.lua"
}

# The least wall time of seven runs, in microseconds.
best_time() {
    local best=0 start elapsed
    for _ in 1 2 3 4 5 6 7; do
        start=${EPOCHREALTIME/./}
        "$@" >"$scratch/output" || return
        elapsed=$((${EPOCHREALTIME/./} - start))
        best=$((best == 0 || elapsed < best ? elapsed : best))
    done
    echo "$best"
}

report() {
    awk -v what="$1" -v time="$2" -v base="$3" -v target="$4" \
        'BEGIN { printf "%s\t%.2f\t%s\t%.1f ms against %.1f ms\n", what, time / base, target, time / 1e3, base / 1e3 }'
}

write_suite 1000
write_suite 10000
plain=$(best_time lua5.4 "$scratch/1000_spec.lua")
thousand=$(best_time "$GPUHARNESS" test --device emu "$scratch/1000_spec.lua")
ten_thousand=$(best_time "$GPUHARNESS" test --device emu "$scratch/10000_spec.lua")
report "1,000 trivial tests / lua5.4 with LuaUnit" "$thousand" "$plain" "<= 5"
report "10,000 trivial tests / 1,000" "$ten_thousand" "$thousand" "<= 11"
