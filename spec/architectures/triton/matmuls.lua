-- Tests of the kernels that make_matmuls.py writes, each for an architecture.
local gpu = require "gpuharness"
local dev = gpu.device()
local here = debug.getinfo(1, "S").source:match "^@(.*/)" or "./"
local products = dofile(here .. "../products.lua")

local function load(name, arch)
  gpu.requires { arch = ("sm_%da"):format(arch) }
  return dev:load_triton(("%s%s_%d.json"):format(here, name, arch))
end

local function array(type, matrix)
  local length = #matrix[0] + 1
  return gpu.array(type, (#matrix + 1) * length, function(i) return matrix[(i - 1) // length][(i - 1) % length] end)
end

local function assert_product(c, a, b)
  local zeros = products.matrix(#a + 1, #b + 1, function() return 0 end)
  gpu.assert_equal(c, array("f32", products.multiply(a, b, zeros)))
end

local matmuls = {}

function matmuls.plain(arch)
  local a, b, c = products.random(64, 160, "f16"), products.random(128, 160, "f16"), dev:alloc("f32", 64 * 128, "c")
  dev:launch(load("matmul", arch), { grid = { 1, 2 } }, dev:put(array("f16", a)), dev:put(array("f16", b)), c, 128, 160)
  assert_product(c, a, b)
end

function matmuls.scaled(arch)
  local factors, arguments = {}, {}
  for i, lines in ipairs { 128, 32 } do
    local held = products.random(lines, 128, "e2m1")
    local scaled, scales = products.scale(held, 4, "ue8m0")
    factors[i] = scaled
    table.insert(arguments, dev:put(array("u8", products.matrix(lines, 64, function(line, byte)
      return products.word(held[line], byte // 4, "e2m1", 4) >> byte % 4 * 8 & 0xFF
    end))))
    table.insert(arguments, dev:put(array("u8",
      products.matrix(lines, 4, function(line, byte) return scales[line] >> 8 * byte & 0xFF end))))
  end
  arguments[5] = dev:alloc("f32", 128 * 32, "c")
  dev:launch(load("scaled_matmul", arch), { grid = 1 }, table.unpack(arguments))
  assert_product(arguments[5], factors[1], factors[2])
end

return matmuls
