-- The checks that follow a value through registers, in an optimised build and in a debug one.
local gpu = require "gpuharness"
local dev = gpu.device()

local SOURCE = "kernels/checks/values.cu"
local ONE, WARP = { grid = 1, block = 1 }, { grid = 1, block = 32 }

local LINES = {}
do
  local number = 0
  for line in io.lines(SOURCE) do
    number = number + 1
    local name = line:match "// at: ([%l_]+)$" or line:match "^PADDED%(([%l_]+)"
    if name then LINES[name] = number end
  end
end

local function cases(options)
  local suite = {}
  local function kernel(name) return dev:load(SOURCE, { options = options }):kernel(name) end

  local function padded(name, loads, stores)
    local y = dev:put(gpu.array("f32", 64))
    dev:launch(kernel(name), WARP, dev:put(gpu.array("f32", 32, 4)), y, loads, stores)
    dev:sync()
    return y:view(0, stores)
  end

  for _, name in ipairs { "guarded_inverse", "one_arm", "nested", "call_in_arm", "branch_in_call", "load_in_arm",
    "halves", "inside_loop", "guarded_load" } do
    suite["test_padding_is_dropped_" .. name] = function()
      gpu.assert_equal(padded(name, 20, 20), gpu.array("f32", 20, 0.25))
    end
    suite["test_padding_is_kept_" .. name] = function()
      gpu.requires "uninitialized"
      local y = padded(name, 20, 21)
      gpu.expect({ kind = "uninitialized", message = 'shared "tile"' }, function() return y:get()[21] end)
    end
  end

  for _, name in ipairs { "decides_store", "decides_call", "decides_loop", "decides_atomic", "decides_barrier",
    "decides_exit", "chooses_address" } do
    suite["test_padding_" .. name] = function()
      gpu.requires "uninitialized"
      padded(name, 32, 20)
      gpu.expect({ kind = "uninitialized", buffer = "tile", line = LINES[name] }, function() padded(name, 20, 20) end)
    end
  end

  local function strictly(name, arguments)
    gpu.strict(function()
      dev:launch(kernel(name), ONE, dev:put(gpu.array("i8", 64)), table.unpack(arguments))
      dev:sync()
    end)
  end

  local function doubts(kind, faulty)
    for name, case in pairs(faulty) do
      suite["test_" .. name] = function()
        gpu.requires(kind)
        strictly(name, case.good or { 2, 3, 1 })
        gpu.expect({ kind = kind, line = LINES[name] }, function() strictly(name, case) end)
      end
    end
  end

  doubts("index_overflow", {
    unsigned_product = { 1 << 16, 1 << 16, 0 },
    signed_product = { 1 << 16, -(1 << 16), 1 },
    late_sum = { 3, 1 << 30, 1 << 30 },
    shifted = { 1 << 12, 0, 0, good = { 0, 0, 0 } },
    stepping = { 1 << 30, 0, 4 },
    in_call = { 1 << 16, 1 << 16, 0 },
    widened_early = { 1 << 16, 1 << 16, 5 },
  })
  doubts("invalid_operation", {
    stored_quotient = { 7, 0, 1 },
    remainder_as_index = { 7, 0, 1 },
    deciding_quotient = { 1 << 40, 0, 1 },
    shuffled_quotient = { 7, 0, 1 },
  })

  for _, name in ipairs { "masked_hash", "shifted_hash", "hash_modulo", "hash_quotient", "signed_hash", "scaled_hash",
    "byte_hash", "stored_hash", "negative_offset", "wraps_that_cancel", "unsigned_minus_one", "unused_address" } do
    suite["test_no_doubt_" .. name] = function()
      for a = 1234567, 1234574 do strictly(name, { a, a + 1, 53 }) end
    end
  end
  for _, name in ipairs { "dropped_quotient", "unused_quotient", "masked_quotient", "overwritten_quotient" } do
    suite["test_no_doubt_" .. name] = function() strictly(name, { 7, 0, 1 }) end
  end
  return suite
end

TestOptimised = cases {}
TestDebug = cases { "-G" }
