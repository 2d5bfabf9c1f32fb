-- Launches of the kernels in this folder. Each takes an architecture and `data(type, count)`, which makes an input, and
-- returns the output and a function that gives what its element number i should be.
local gpu = require "gpuharness"
local dev = gpu.device()
local here = debug.getinfo(1, "S").source:match "^@(.*/)" or "./"

local function load(name, arch) return dev:load_triton(("%s%s_%d.json"):format(here, name, arch)) end

local function matrix(buffer, columns)
  return gpu.triton.descriptor(buffer, { shape = { #buffer // columns, columns } })
end

local function dot(a, a_row, b, b_row, length)
  local sum = 0
  for i = 1, length do sum = sum + a[a_row * length + i] * b[b_row * length + i] end
  return sum
end

local runs = {}

function runs.double(arch, data)
  local x, out = data("f32", 12 * 12), dev:alloc("f32", 12 * 12, "out")
  dev:launch(load("double", arch), { grid = 2 }, matrix(dev:put(x), 12), matrix(out, 12))
  return out, function(i) return 2 * x[i] end
end

function runs.increment_groups(arch, data)
  local x, out = data("f32", 3 * 12 * 16), dev:alloc("f32", 3 * 12 * 16, "out")
  dev:launch(load("increment_groups", arch), { grid = 2 }, dev:put(x), out, 12)
  return out, function(i) return x[i] + 1 end
end

-- No size is a multiple of its tile.
local M, N, K = 136, 40, 264

local function product(data, launch)
  local a, b, c = data("f16", M * K), data("f16", N * K), dev:alloc("f32", M * N, "c")
  launch(dev:put(a, "a"), dev:put(b, "b"), c)
  a, b = a:totable(), b:totable()
  return c, function(i) return dot(a, (i - 1) // N, b, (i - 1) % N, K) end
end

function runs.product_in_clusters(arch, data)
  return product(data, function(a, b, c)
    dev:launch(load("product_in_clusters", arch), { grid = { 2, 2 } }, matrix(a, K), matrix(b, K), matrix(c, N), K)
  end)
end

function runs.specialised_product(arch, data)
  return product(data, function(a, b, c) dev:launch(load("specialised_product", arch), { grid = { 2, 2 } }, a, b, c, M,
    N, K) end)
end

function runs.attention(arch, data)
  local rows, length, width = 72, 96, 32
  local q, k, v = data("f16", rows * width), data("f16", length * width), data("f16", length * width)
  local out = dev:alloc("f32", rows * width, "out")
  dev:launch(load("attention", arch), { grid = 2 }, matrix(dev:put(q), width), matrix(dev:put(k), width),
    matrix(dev:put(v), width), matrix(out, width), length)
  q, k, v = q:totable(), k:totable(), v:totable()
  local shares = {}
  for i = 0, rows * length - 1 do shares[i] = math.exp(dot(q, i // length, k, i % length, width)) end
  return out, function(i)
    local row, column, sum, weight = (i - 1) // width, (i - 1) % width + 1, 0, 0
    for j = 0, length - 1 do
      sum, weight = sum + shares[row * length + j] * v[j * width + column], weight + shares[row * length + j]
    end
    return sum / weight
  end
end

-- Attention rounds its shares to f16.
local TOLERANCES = { attention = { rtol = 1e-3, atol = 1e-3 } }

--- A test that the kernel is right on quarters, whose sums every format holds exactly.
local function test(name, arch)
  return function()
    gpu.requires { arch = arch < 90 and "sm_" .. arch or ("sm_%da"):format(arch) }
    local inputs = 0
    local out, expected = runs[name](arch, function(type, count)
      inputs = inputs + 1
      return gpu.array(type, count, function(i) return (i * i // (2 + inputs) % 7 - 3) / 4 end)
    end)
    gpu.assert_close(out, gpu.array("f32", #out, expected), TOLERANCES[name] or { rtol = 0, atol = 0 })
  end
end

return { runs = runs, test = test, tolerances = TOLERANCES }
