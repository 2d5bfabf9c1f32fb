-- forms.lua [OPTION...]: runs forms.cu and Triton's kernels, right and wrong, and prints their results and findings.
local gpu, show = require "gpuharness", require "show"
local dev = gpu.device()

local module, WARP = dev:load("forms.cu", { options = { table.unpack(arg) } }), { grid = 1, block = 32 }
local input, other = dev:put(gpu.random("i32", 64), "in"), dev:put(gpu.random("i32", 64), "other")

local function run(name, slip, first, second)
  local out = show.zeros(64, "out")
  dev:launch(module:kernel(name), WARP, first, second, out)
  show.outcome(("%s slip %d"):format(name, slip), out)
end

for slip = 0, 2 do
  for _, name in ipairs { "widths", "atomics", "async_copies", "matrices", "carries", "calls" } do
    run(name, slip, slip, input)
  end
  run("spaces", slip, string.pack("<i4", slip) .. ("abcd"):rep(1019), input)
  run("chase", slip, slip, dev:put("ptr", { input, other }))
end

if arg[1] then return end
local function triton(name, grid, out, ...)
  dev:launch(dev:load_triton("../lua/kernels/triton/" .. name .. ".json"), { grid = grid }, ...)
  show.outcome(name, out)
end

for _, rows in ipairs { 3, 4 } do
  local x, weight, out = dev:put(gpu.random("f32", 600), "x"), dev:put(gpu.random("f32", 200)), show.zeros(600, "out")
  triton("layer_norm", rows, out, x, weight, weight, out:view(0, 600, "f32"), 200, 1e-5)
end
