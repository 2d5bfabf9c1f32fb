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
    large_argument = { (1 << 32) - 4, 5, 0 },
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
  function suite.test_no_doubt_negative_argument() strictly("negative_argument", { 5, -4, 0 }) end
  return suite
end

TestOptimised = cases {}
TestDebug = cases { "-G" }

-- Triton's offsets are int32, and it adds a thread's part with `or`.
function testAnOffsetThatIsWidenedInTwoParts()
  gpu.requires "index_overflow"
  local kernel = dev:compile([[.version 8.0
.target sm_80
.address_size 64
.visible .entry k(.param .u64 x, .param .u32 row) { .reg .b64 p, w; .reg .b32 r, t;
  ld.param.u64 p, [x]; ld.param.u32 r, [row]; mov.u32 t, %tid.x;
  shl.b32 r, r, 10;
  cvt.s64.s32 w, r; { .reg .b64 v; cvt.u64.u32 v, t; or.b64 w, w, v; } shl.b64 w, w, 2; add.s64 p, p, w;
  st.global.b32 [p], t; ret; }]]):kernel "k"
  local function launch(row) dev:launch(kernel, WARP, dev:alloc("i32", 32), row) end
  gpu.strict(function()
    launch(0)
    gpu.expect({ kind = "index_overflow", line = 6, count = 32 }, function() launch(1 << 22) end)
  end)
end
