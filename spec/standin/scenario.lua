-- A little of everything that reaches the CUDA backend, for program_test.py to fail each CUDA call of. It checks its
-- answers, so a run that passes has lost nothing.
local gpu = require "gpuharness"
local dev, other = gpu.device(0), gpu.device(1)
local small = dev:allocator { redzone = 256 }
local module = dev:load "../gpu/probes.ptx"
local producer, consumer = dev:stream "producer", dev:stream "consumer"

local sum = dev:allocator({ guard = "pages" }):alloc("u64", 1)
local copy, result = small:put("u64", { 0 }), gpu.array("u64", 1)
local seen
local gate, start = producer:gate(), producer:record()
producer:launch(module:kernel "add_mixed", { grid = 1, block = 1 }, 1, 20, string.pack("<I4I4I4", 0, 0, 300), sum)
local finish = producer:record()
consumer:wait(finish):copy(copy, sum):copy(result, copy):callback(function() seen = result[1] end)
gate:open()
consumer:sync()
assert(seen == 321 and finish:since(start) >= 0, "wrong answer")

gpu.assert_equal(other:allocator({ redzone = 256 }):put(copy), { 321 })
gpu.assert_equal(module:global("answer", "u32"), { 42 })
consumer:free(sum)
gpu.expect("oob_write", function() consumer:poke(copy, 8, "x") end)
copy:free()
print "finished"
