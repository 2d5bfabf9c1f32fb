-- Kernels that the real Triton compiled, loaded as it cached them, against references in Lua.
local gpu, lu = require "gpuharness", require "luaunit"
local dev = gpu.device()

local function launch(name, grid, ...)
  lu.skipIf(dev.backend == "cuda" and dev.capability < 80, "the PTX is for sm_80")
  dev:launch(dev:load_triton("kernels/triton/" .. name .. ".json"), { grid = grid }, ...)
end

local function list(count, fn)
  local values = {}
  for i = 1, count do values[i] = fn(i) end
  return values
end

local function sum(count, fn)
  local total = 0
  for i = 1, count do total = total + fn(i) end
  return total
end

-- Calls `fn(row, column)`, both from 0.
local function matrix(rows, columns, fn)
  return list(rows * columns, function(i) return fn((i - 1) // columns, (i - 1) % columns) end)
end

TestTritonKernels = {}

function TestTritonKernels.testLayerNorm()
  local rows, n, eps = 3, 200, 1e-5
  local x, weight, bias = gpu.random("f32", rows * n), gpu.random("f32", n), gpu.random("f32", n)
  local out = dev:alloc("f32", rows * n)
  launch("layer_norm", rows, dev:put(x), dev:put(weight), dev:put(bias), out, n, eps)
  gpu.assert_close(out, matrix(rows, n, function(row, column)
    local mean = sum(n, function(i) return x[row * n + i] end) / n
    local variance = sum(n, function(i) return (x[row * n + i] - mean) ^ 2 end) / n
    return (x[row * n + column + 1] - mean) / math.sqrt(variance + eps) * weight[column + 1] + bias[column + 1]
  end))
end

function TestTritonKernels.testCausalAttention()
  local n, width, scale = 45, 16, 0.25
  local q, k, v = gpu.random("f16", n * width), gpu.random("f16", n * width), gpu.random("f16", n * width)
  local out = dev:alloc("f16", n * width)
  launch("attention", 2, dev:put(q), dev:put(k), dev:put(v), out, n, scale)
  local weights = matrix(n, n, function(row, key)
    return math.exp(scale * sum(width, function(i) return q[row * width + i] * k[key * width + i] end))
  end)
  gpu.assert_close(out, matrix(n, width, function(row, column)
    local mixed = sum(row + 1, function(key) return weights[row * n + key] * v[(key - 1) * width + column + 1] end)
    return mixed / sum(row + 1, function(key) return weights[row * n + key] end)
  end))
end

function TestTritonKernels.testAtomicsCountAndFindThePeak()
  local n = 1000
  local x = gpu.random("i32", n, { min = 0, max = 1e6 })
  local bins, peak = dev:put(gpu.array("i32", 10)), dev:put("i32", { 0 })
  launch("count_and_peak", 4, dev:put(x), bins, peak, n)
  gpu.assert_equal(bins, list(10, function(bin)
    return sum(n, function(i) return x[i] % 10 == bin - 1 and 1 or 0 end)
  end))
  lu.assertEquals(peak[1], math.max(table.unpack(x:totable())))
end

function TestTritonKernels.testASpinLock()
  local rows, n = 5, 128
  local x, total = gpu.random("i32", rows * n), dev:put(gpu.array("i32", n))
  launch("sum_rows_under_lock", rows, dev:put(x), total, dev:put("i32", { 0 }))
  gpu.assert_equal(total, list(n, function(i) return sum(rows, function(row) return x[(row - 1) * n + i] end) end))
end

function TestTritonKernels.testPrefixSum()
  local n, total = 500, 0
  local x, out = gpu.random("i64", n, { min = -1 << 40, max = 1 << 40 }), dev:alloc("i64", n)
  launch("prefix_sum", 1, dev:put(x), out, n)
  gpu.assert_equal(out, list(n, function(i)
    total = total + x[i]
    return total
  end))
end

function TestTritonKernels.testAScanWithItsOwnOperator()
  local n, state = 250, 0
  local gain, x, out = gpu.random("f32", n), gpu.random("f32", n), dev:alloc("f32", n)
  launch("recurrence", 1, dev:put(gain), dev:put(x), out, n)
  gpu.assert_close(out, list(n, function(i)
    state = gain[i] * state + x[i]
    return state
  end))
end

local function check_matmul(name, input, output, tolerance)
  local m, n, k = 40, 48, 80
  local a, b, c = gpu.random(input, m * k), gpu.random(input, k * n), dev:alloc(output, m * n)
  launch(name, { 2, 2 }, dev:put(a), dev:put(b), c, m, n, k)
  a, b = a:totable(), b:totable()
  gpu.assert_close(c, matrix(m, n, function(row, column)
    return sum(k, function(i) return a[row * k + i] * b[(i - 1) * n + column + 1] end)
  end), { rtol = tolerance })
end

function TestTritonKernels.testMatmulInBf16() check_matmul("matmul_bf16", "bf16", "f32", 1e-5) end

-- tf32 keeps 10 bits of each input.
function TestTritonKernels.testMatmulInTf32WithLargeSharedMemory() check_matmul("matmul_tf32", "f32", "f32", 4e-3) end

function TestTritonKernels.testMatmulInInt8() check_matmul("matmul_i8", "i8", "i32", 0) end

function TestTritonKernels.testArgMax()
  local rows, n = 4, 222
  local x, out = gpu.random("f32", rows * n), dev:alloc("i32", rows)
  launch("arg_max", rows, dev:put(x), out, n)
  gpu.assert_equal(out, matrix(rows, 1, function(row)
    local best = 1
    for i = 2, n do best = x[row * n + i] > x[row * n + best] and i or best end
    return best - 1
  end))
end

function TestTritonKernels.testTranspose()
  local rows, columns = 48, 80
  local x, out = gpu.random("f16", rows * columns), dev:alloc("f16", rows * columns)
  launch("transpose", { 2, 3 }, dev:put(x), out, rows, columns)
  gpu.assert_equal(out, matrix(columns, rows, function(column, row) return x[row * columns + column + 1] end))
end

function TestTritonKernels.testSort()
  local x, out = gpu.random("i32", 128, { min = -99, max = 99 }), dev:alloc("i32", 128)
  launch("sort", 1, dev:put(x), out)
  local sorted = x:totable()
  table.sort(sorted)
  gpu.assert_equal(out, sorted)
end

function TestTritonKernels.testNarrowFloatsTakePlainNumbers()
  local out = dev:alloc("f32", 2)
  launch("narrow_scalars", 1, out, 2, 1 + 2 ^ -9)
  gpu.assert_equal(out, { 2, 1 })
  launch("narrow_scalars", 1, out, gpu.scalar("u16", 0x3c00), gpu.scalar("bf16", -3))
  gpu.assert_equal(out, { 1, -3 })
  gpu.expect({ kind = "invalid_argument", message = "holds f16" }, function()
    launch("narrow_scalars", 1, out, gpu.scalar("bf16", 1), 1)
  end)
end

TestTritonCache = {}

function TestTritonCache.testAFindingQuotesThePython()
  local x = dev:put(gpu.random("f32", 300))
  local found = gpu.expect({ kind = "oob_write", buffer = "out", element = 300 }, function()
    launch("add_one_too_many", 2, x, x, dev:alloc("f32", 300, "out"), 300)
  end)
  if dev:detects "oob_read" then
    lu.assertEquals({ found.file, found.line }, { "kernels.py", 16 })
    lu.assertStrContains(tostring(found), "i <= n)")
  end
end

function TestTritonCache.testALoadIsBlamedOnItsOwnLine()
  local short = dev:put(gpu.array("i32", 127))
  local found = gpu.expect("oob_read", function() launch("sort", 1, short, dev:alloc("i32", 128)) end)
  lu.assertStrContains(tostring(found), "tl.sort(tl.load(x + i))")
end

function TestTritonCache.testWhatTritonAssumedIsChecked()
  local x = dev:put(gpu.random("f16", 1024))
  local refusal = gpu.expect("invalid_argument", function() launch("transpose", 1, x, x, 16, 17) end)
  lu.assertStrContains(refusal.message, "multiple of 16")
  gpu.expect("invalid_argument", function() launch("transpose", 1, x:view(1), x, 16, 16) end)
end

function TestTritonCache.testAPathMustNameOneKernel()
  local refusal = gpu.expect("invalid_argument", function() dev:load_triton "kernels/triton" end)
  lu.assertStrContains(refusal.message, "add.json")
  gpu.expect("invalid_argument", function() dev:load_triton "kernels/triton/kernels.py" end)
  gpu.expect("invalid_argument", function() dev:load_triton "kernels/triton/absent.json" end)
end
