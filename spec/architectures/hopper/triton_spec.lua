-- Triton's kernels for an H100, and its descriptors as arguments.
local gpu, lu = require "gpuharness", require "luaunit"
local dev = gpu.device()
local folder = (debug.getinfo(1, "S").source:match "^@(.*/)" or "./") .. "../triton/"
local triton = dofile(folder .. "runs.lua")

TestKernels = { test_descriptors_without_tensor_copies = triton.test("double", 80) }

for name in pairs(triton.runs) do TestKernels["test_" .. name] = triton.test(name, 90) end

TestDescriptors = {}

function TestDescriptors.setUp() gpu.requires { arch = "sm_90a" } end

local function ramp() return dev:put(gpu.array("f32", 16, function(i) return i end)) end

for _, arch in ipairs { 80, 90 } do
  TestDescriptors["test_strides_and_padding_for_sm_" .. arch] = function()
    local out = dev:alloc("f32", 8)
    dev:launch(dev:load_triton(folder .. "double_" .. arch .. ".json"), { grid = 1 },
      gpu.triton.descriptor(ramp(), { shape = { 2, 3 }, strides = { 8, 1 }, padding = "nan" }),
        gpu.triton.descriptor(out, { shape = { 2, 4 } }))
    gpu.assert_close(out, { 2, 4, 6, 0 / 0, 18, 20, 22, 0 / 0 }, { equal_nan = true })
  end
end

function TestDescriptors.test_one_that_does_not_suit_the_kernel()
  local kernel = dev:load_triton(folder .. "double_90.json")
  local good = gpu.triton.descriptor(ramp(), { shape = { 4, 4 } })
  for message, bad in pairs {
    ["has 1 dimensions, but the kernel takes 2"] = gpu.triton.descriptor(ramp(), { shape = { 16 } }),
    ["last stride must be 1"] = gpu.triton.descriptor(ramp(), { shape = { 2, 2 }, strides = { 8, 2 } }),
    ["is 12 bytes"] = gpu.triton.descriptor(ramp(), { shape = { 4, 3 } }),
    ["holds f16"] = gpu.triton.descriptor(dev:alloc("f16", 32), { shape = { 4, 8 } }),
  } do
    gpu.expect({ kind = "invalid_argument", message = message },
      function() dev:launch(kernel, { grid = 1 }, good, bad) end)
  end
  gpu.expect({ kind = "invalid_argument", message = "only 2 descriptors" },
    function() dev:launch(kernel, { grid = 1 }, good, good, good) end)
end

function TestDescriptors.test_a_damaged_cache_entry_is_refused()
  local path = os.tmpname()
  for layouts, message in pairs {
    ['{ "block_size": [] }'] = "1 to 5 sizes",
    ['{ "block_size": [1, 1, 1, 1, 1, 1] }'] = "1 to 5 sizes",
    ['{ "block_size": [-8] }'] = "not a count",
    ['{ "block_size": [8], "elem_type": 16 }'] = "unknown",
    [("{}, "):rep(64) .. "{}"] = "limited to 64",
  } do
    local file = assert(io.open(path .. ".json", "w"))
    file:write('{ "name": "k", "num_warps": 4, "shared": 0, "tensordesc_meta": [', layouts, "] }"):close()
    local is_loaded, report = pcall(dev.load_triton, dev, path .. ".json")
    os.remove(path .. ".json")
    lu.assertFalse(is_loaded)
    lu.assertStrContains(report.message, message)
  end
  os.remove(path)
end

function TestDescriptors.test_a_call_from_jax_is_replayed()
  local parameters = {}
  for _ = 1, 2 do
    table.insert(parameters, { type = "tensor_descriptor", shape = { 4, 4 }, strides = { 4, 1 },
      block_shape = { 8, 16 }, elem_type = 7, swizzle = 2, oob_fill = 0 })
    for _, scalar in ipairs { { "i32", 4 }, { "i32", 4 }, { "i64", 4 }, { "i64", 1 } } do
      table.insert(parameters, { type = scalar[1], value = scalar[2] })
    end
  end
  local file <close> = assert(io.open(folder .. "double_90.ptx"))
  local call = gpu.triton.decode(gpu.triton.encode { kernel_name = "double", ptx = file:read "a", grid = { 1, 1, 1 },
    num_warps = 4,
    shared = 1024, parameters = parameters })
  local out = dev:alloc("f32", 16)
  dev.default_stream:replay(call, ramp(), out)
  gpu.assert_equal(out, gpu.array("f32", 16, function(i) return 2 * i end))
end
