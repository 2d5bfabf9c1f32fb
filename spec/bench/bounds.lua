-- For gpu_bounds_bench.sh: the seconds that each of the workloads' kernels takes on a GPU, at a size that fills one.
-- `bounds.lua GUARD [SIDE]`, where SIDE is a multiple of 256.
local gpu, timeline = require "gpuharness", require "timeline"
local dev = gpu.device()

local allocator, module = dev:allocator { guard = arg[1] }, dev:load "workloads/kernels.cu"
local side = math.tointeger(arg[2]) or 4096
local area, tiles = side * side, { side // 64, side // 64 }

-- The kernel, its grid and block, its first argument, and the 32-bit words in each of its buffers.
local CASES = {
  { "sgemm", tiles, 256, side, { area, area, area } },
  { "hgemm", tiles, 128, side, { area // 2, area // 2, area } },
  { "attention", side // 8, 256, side, { side * 32, side * 32, side * 32, side * 32 } },
  { "layernorm", side // 4, 128, side, { side * 768, side * 768, 768, side * 768, 768, 768 } },
  { "swiglu", area // 1024, 256, 2 * area, { area, area, area } },
  { "bias_relu", side, 256, 2 * area, { area, 512, 512, area, area } },
  { "stencil", { side // 32, side // 8 }, { 32, 8 }, side, { area, area } },
  { "softmax", area // 1024, 256, 0, { area, area } },
}

for _, case in ipairs(CASES) do
  local name, grid, block, first, sizes = table.unpack(case)
  local kernel, buffers = module:kernel(name), {}
  for i, words in ipairs(sizes) do
    buffers[i] = allocator:alloc("u8", 4 * words)
    timeline.stream:fill(buffers[i], 0)
  end
  print(name, timeline.best(3, function()
    timeline.stream:launch(kernel, { grid = grid, block = block }, first, table.unpack(buffers))
  end))
  for _, buffer in ipairs(buffers) do buffer:free() end
end
