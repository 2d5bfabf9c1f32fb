-- JAX's Triton calls: their fields, and replaying them.
local gpu, lu = require "gpuharness", require "luaunit"
local dev = gpu.device()
local stream, triton = dev.default_stream, gpu.triton

local ARRAY = { type = "array", bytes_to_zero = 0, ptr_divisibility = 16 }
local function i32(value) return { type = "i32", value = value } end
local function zeroed(bytes) return { type = "array", bytes_to_zero = bytes, ptr_divisibility = 0 } end

-- One thread runs `body` with %x, the address of an i32, %n, and %scratch, its first hidden pointer.
local function config(body, changes)
  local fields = { kernel_name = "k", grid = { 1 }, num_warps = 1, parameters = { ARRAY, i32(1) } }
  fields.ptx = [[
    .version 7.0
    .target sm_75
    .address_size 64
    .visible .entry k(.param .u64 x, .param .u32 n, .param .u64 scratch, .param .u64 profile) .reqntid 32 {
      .reg .u64 %x, %scratch; .reg .u32 %n, %r; .reg .pred %p;
      ld.param.u64 %x, [x]; ld.param.u32 %n, [n]; ld.param.u64 %scratch, [scratch];
      mov.u32 %r, %tid.x; setp.ne.u32 %p, %r, 0; @%p ret;
  ]] .. body .. " ret; }"
  for key, value in pairs(changes or {}) do fields[key] = value end
  return fields
end

local ADD = "ld.global.u32 %r, [%x]; add.u32 %r, %r, %n; st.global.u32 [%x], %r;"
local STORE = "st.global.u32 [%x], %n;"

local function require_sm_80() lu.skipIf(dev.backend == "cuda" and dev.capability < 80, "the PTX is for sm_80") end
local function call_of(fields) return triton.decode(triton.encode(fields)) end
local function tuned(...) return call_of { configs = { ... } } end

TestTritonFields = {}

function TestTritonFields.testACallThatJaxlibWrote()
  local call = triton.read("../data/triton/scalars.bin")[1]
  lu.assertEquals({ call.name, call.metadata, call.kernel_name }, { "every scalar", "\0\255\27[31m", "scalars" })
  lu.assertEquals({ call.grid, call.num_warps, call.shared, call.compute_capability }, { { 1, 1, 1 }, 4, 0, 80 })
  lu.assertEquals(call.parameters, {
    ARRAY, { type = "bool", value = true }, i32(-7), { type = "u32", value = 0xFFFFFFFF },
    { type = "i64", value = -1 << 40 }, { type = "u64", value = 1 << 63 },
    { type = "f32", value = ("f"):unpack(("f"):pack(0.1)) }, { type = "f64", value = 0.1 },
  })
  lu.assertIs(call.configs[1], call)
  lu.assertStrContains(tostring(call), "scalars")
end

function TestTritonFields.testCandidatesOutliveTheirCall()
  local second = triton.read("../data/triton/tuned.bin")[1].configs[2]
  collectgarbage()
  lu.assertEquals({ second.description, second.kernel_name }, { "one too many", "add_one_too_many" })
  lu.assertEquals(call_of(second).ptx, second.ptx)
end

function TestTritonFields.testEncodingKeepsEveryField()
  local fields = config("", { name = "a\0b", metadata = "\255", grid = { 2, 3, 4 }, shared = 64, num_ctas = 2,
    ttir = "ir", compute_capability = 90, global_scratch_size = 128, global_scratch_align = 16,
    parameters = { zeroed(8), i32(0) } })
  local call = call_of(fields)
  for key, value in pairs(fields) do lu.assertEquals(call[key], value, key) end
  lu.assertEquals(call_of(config "").compute_capability, 75)
end

function TestTritonFields.testMistakesAreRefused()
  for _, changes in ipairs {
    { num_warps = -1 }, { num_warp = 4 }, { grid = { 1, 1, 1, 1 } }, { grid = 1 << 32 }, { ptx = 5 }, { configs = {} },
    { parameters = { i32(1 << 31) } }, { parameters = { { type = "i32" } } }, { parameters = { 1 } },
    { parameters = { { type = "bool", value = 1 } } }, { parameters = { { type = "array", value = 1 } } },
    { parameters = { { type = "i16", value = 1 } } },
  } do
    gpu.expect("invalid_argument", function() triton.encode(config("", changes)) end)
  end
  gpu.expect("bad_format", function() triton.decode "" end)
  gpu.expect("bad_format", function() triton.read "triton_spec.lua" end)
  gpu.expect("invalid_argument", function() triton.read "absent.hlo" end)
  gpu.expect("invalid_argument", function() stream:replay("bytes") end)
end

TestTritonReplay = {}

function TestTritonReplay.testScalarsKeepTheirWidth()
  require_sm_80()
  local out = dev:alloc("f64", 7)
  stream:replay(triton.read("../data/triton/ffi.hlo")[2], out)
  gpu.assert_equal(out, { 1, -7, 2 ^ 32 - 1, -2 ^ 40, 2 ^ 63, ("f"):unpack(("f"):pack(0.1)), 0.1 })
end

function TestTritonReplay.testLeadingBytesAreZeroed()
  local x = dev:put("i32", { 5, -1, 7 })
  stream:replay(call_of(config(ADD, { parameters = { zeroed(5), i32(3) } })), x)
  gpu.assert_equal(x, { 3, -256, 7 })
end

function TestTritonReplay.testARefusedCallHasNoEffect()
  local x = dev:put("i32", { 5, 6 })
  for _, case in ipairs {
    { "invalid_argument", { parameters = { zeroed(9), i32(1) } } },
    { "invalid_argument", { parameters = { zeroed(4), i32(1), ARRAY } }, x:view(1) },
    { "invalid_argument", { parameters = { zeroed(4), i32(1) } }, x },
    { "invalid_argument", { parameters = { zeroed(4), { type = "f64", value = 1 } } } },
    { "invalid_launch", { parameters = { zeroed(4), i32(1) }, shared = 1 << 20 } },
    { "invalid_launch", { parameters = { zeroed(4), i32(1) }, grid = 0 } },
    { "invalid_launch", { parameters = { zeroed(4), i32(1) }, num_warps = 2 } },
    { "invalid_launch", { parameters = { zeroed(4), i32(1) }, num_warps = 0 } },
    { "unsupported", { parameters = { zeroed(4), { type = "unknown" } } } },
    { "bad_format", { parameters = { zeroed(4) } } },
  } do
    gpu.expect(case[1], function() stream:replay(call_of(config(STORE, case[2])), x, table.unpack(case, 3)) end)
    gpu.assert_equal(x, { 5, 6 })
  end
end

function TestTritonReplay.testGlobalScratchIsGuarded()
  local function replay(offset)
    local body = "mov.u32 %r, %ctaid.x; setp.eq.u32 %p, %r, 0; @%p st.global.u32 [%scratch + " .. offset .. "], %n;"
    stream:replay(call_of(config(body, { grid = { 3 }, global_scratch_size = 16 })), dev:alloc("i32", 1))
  end
  replay(44)
  gpu.check()
  gpu.expect({ kind = "oob_write", byte_offset = 48 }, function() replay(48) end)
end

TestTritonAutotuned = {}

function TestTritonAutotuned.testEachCandidateStartsFromTheSameContents()
  local x = dev:put("i32", { 10 })
  stream:replay(tuned(config(ADD), config(ADD), config(ADD)), x)
  gpu.assert_equal(x, { 11 })
end

function TestTritonAutotuned.testACandidateThatDisagreesIsNamed()
  local call = tuned(config(ADD), config(ADD, { description = "adds 2", parameters = { ARRAY, i32(2) } }), config(ADD))
  local found = gpu.expect("mismatch", function() stream:replay(call, dev:put("i32", { 10 }, "x")) end)
  lu.assertEquals({ found.config, found.buffer, found.element }, { "adds 2", "x", 0 })
  stream:replay(call, dev:put("i32", { 10 }), { atol = 1 })
  gpu.expect("invalid_argument", function() stream:replay(call, dev:put("i32", { 10 }), { atol = -1 }) end)
end

function TestTritonAutotuned.testAnEarlierAnswerCannotHideAMissingWrite()
  gpu.expect("mismatch", function() stream:replay(tuned(config(STORE), config ""), dev:alloc("i32", 1)) end)
end

function TestTritonAutotuned.testWhatNoCandidateWritesIsNoFinding()
  local x = dev:alloc("f32", 4)
  stream:replay(tuned(config(STORE), config(STORE)), x)
  gpu.assert_equal(x:view(0, 1, "i32"), { 1 })
end

function TestTritonAutotuned.testUndefinedBytesAreRestoredToo()
  local minus_one = { parameters = { ARRAY, i32(-1) } }
  local branches = config("ld.global.u32 %r, [%x]; setp.eq.u32 %p, %r, 0; @%p ret;" .. STORE, minus_one)
  local found = gpu.expect("uninitialized", function()
    stream:replay(tuned(config(STORE, minus_one), branches), dev:alloc("i32", 1))
  end)
  lu.assertEquals(found.config, "candidate 2")
end

function TestTritonAutotuned.testAnInputMayBeReadByAnotherStream()
  local x, other = dev:put("i32", { 1 }), dev:stream()
  other:copy(dev:alloc("i32", 1), x)
  stream:replay(tuned(config "", config ""), x)
  lu.assertEquals(gpu.take_findings(), {})
end

function TestTritonAutotuned.testACandidateThatDoesNotFitIsSkipped()
  local x, huge = dev:put("i32", { 10 }), config(STORE, { shared = 1 << 20 })
  stream:replay(tuned(huge, config(ADD)), x)
  gpu.assert_equal(x, { 11 })
  gpu.expect("invalid_launch", function() stream:replay(tuned(huge), x) end)
end

function TestTritonAutotuned.testAnOverrunNamesItsCandidate()
  require_sm_80()
  local x = dev:put(gpu.random("f32", 300))
  local found = gpu.expect({ kind = "oob_write", buffer = "out", element = 300 }, function()
    stream:replay(triton.read("../data/triton/tuned.bin")[1], x, x, dev:alloc("f32", 300, "out"))
  end)
  lu.assertEquals(found.config, "one too many")
end
