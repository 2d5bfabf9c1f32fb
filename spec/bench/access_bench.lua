-- The same accesses to shared memory in long loops between two barriers, against many blocks with short ones.
local gpu, bench = require "gpuharness", require "bench"
local dev = gpu.device()
local module = dev:load "kernels/access.cu"

local TURNS, SHORT, LONG, ROUNDS = 1 << 15, 1 << 6, 1 << 13, 3
local out = dev:alloc("u32", TURNS // SHORT * 256)

local function time(name, blocks, turns)
  return bench.best(ROUNDS, function()
    dev:launch(module:kernel(name), { grid = blocks, block = 256 }, turns, out)
    dev:sync()
  end)
end

for _, name in ipairs { "look_up", "count", "own_words" } do
  local long = time(name, TURNS // LONG, LONG)
  bench.row(name .. ": long loops / short ones", long, time(name, TURNS // SHORT, SHORT), "<= 2")
  bench.row(name .. ": long loops / a tenth as long", long, time(name, TURNS // LONG, LONG // 10), "-")
end
