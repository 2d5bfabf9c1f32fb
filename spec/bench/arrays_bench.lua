-- Making, moving and comparing 16 million floats, each against a malloc and memcpy of those bytes.
local gpu, bench = require "gpuharness", require "bench"
local dev = gpu.device()

local COUNT, ROUNDS = 1 << 24, 5
local array = gpu.random("f32", COUNT)
local buffer = dev:put(array)

-- A new string is one malloc and one memcpy.
local bytes = array:raw()
local copying = bench.best(ROUNDS, function() assert(#bytes:sub(1) == 4 * COUNT) end)

local function measure(name, work)
  bench.row(name .. " / malloc and memcpy", bench.best(ROUNDS, work), copying, "<= 3")
end

measure("random", function() gpu.random("f32", COUNT) end)
measure("put", function() dev:put(array):free() end)
measure("get", function() buffer:get() end)
measure("assert_close", function() gpu.assert_close(buffer, array) end)
measure("fill", function() dev.default_stream:fill(buffer, 1.5):sync() end)
