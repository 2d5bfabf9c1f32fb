-- The fill and check kernels on 512 MiB, as a share of the bandwidth that the driver's own copy reaches.
local gpu, bench, timeline = require "gpuharness", require "bench", require "timeline"
local dev, stream = gpu.device(), timeline.stream

local BYTES, ROUNDS = 1 << 29, 3
local plain = dev:allocator { guard = "none" }
local whole = plain:alloc("u8", BYTES)
local filling = timeline.best(ROUNDS, function() stream:fill(whole, 7) end)

-- A copy of half the bytes reads and writes as many as the fill writes.
local lower, upper = whole:view(0, BYTES // 2), whole:view(BYTES // 2)
local copying = timeline.best(ROUNDS, function() stream:copy(upper, lower) end)

local guarded = dev:allocator({ redzone = BYTES // 2 }):alloc("f32", 1)
local nothing = timeline.kernels:kernel "nothing"
local checking = timeline.best(ROUNDS, function() stream:launch(nothing, { grid = 1, block = 1 }, guarded, guarded) end)

bench.row("fill bandwidth / copy bandwidth", copying, filling, ">= 0.8")
bench.row("zone check bandwidth / copy bandwidth", copying, checking, ">= 0.8")
