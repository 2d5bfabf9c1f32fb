-- Triton's f16 product of 1024^3 for the device's own architecture, against its build for sm_80, with all checks.
local gpu, bench = require "gpuharness", require "bench"
local dev = gpu.device()
local folder = arg[0]:gsub("[^/]*$", "../architectures/triton/", 1)

local SIZE, TILE, ROUNDS = 1024, 64, 2
local a, b = dev:put(gpu.random("f16", SIZE * SIZE)), dev:put(gpu.random("f16", SIZE * SIZE))
local c = dev:alloc("f32", SIZE * SIZE)

local function time(arch)
  local kernel = dev:load_triton(("%smatmul_%d.json"):format(folder, arch))
  return bench.best(ROUNDS, function()
    dev:launch(kernel, { grid = { SIZE // TILE, SIZE // TILE } }, a, b, c, SIZE, SIZE)
    gpu.check()
  end)
end

bench.row(("Triton matmul for sm_%d / for sm_80"):format(dev.capability), time(dev.capability), time(80), "<= 1")
