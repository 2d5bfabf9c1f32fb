local gpu, lu, support = require "gpuharness", require "luaunit", require "api_support"
local dev, invalid, kernel, ONE = gpu.device(), support.invalid, support.kernel, support.ONE

TestArguments = {}

local function echo(...)
  local out = dev:alloc("f64", 6)
  local arguments = { true, -1, 1, 1, 1, gpu.scalar("f16", 1), out }
  for index, value in pairs(... or {}) do arguments[index] = value end
  dev:launch(kernel "echo", ONE, table.unpack(arguments))
  return out:get():totable()
end

function TestArguments.testScalarsArriveAtTheirOwnWidth()
  lu.assertEquals(echo { false, 255, -1, -(1 << 40), 2 ^ 24 + 1, gpu.scalar("f16", 0.25) },
    { 0, -1, 4294967295, -(1 << 40), 2 ^ 24, 0.25 })
end

function TestArguments.testAWrongOneIsNamed()
  invalid("argument 1 (bool flag) of echo", echo, { 2 })
  invalid("argument 2", echo, { [2] = 256 })
  invalid("got a buffer", echo, { [4] = dev:alloc("u8", 1) })
  invalid("type i32", echo, { [5] = gpu.scalar("i32", 1) })
  invalid("gpu.scalar", echo, { [6] = 1.0 })
  invalid("gpu.null", echo, { [7] = 0 })
  invalid("count_up(int n, int *out) takes 2 arguments, but got 1", dev.launch, dev, kernel "count_up", ONE, 1)
  invalid("argument 2 of count_up", dev.launch, dev, kernel "count_up", ONE, 1, nil)
end

local function launch_one(type, value, linkage)
  local source = ("typedef int Index; enum Kind { A }; %s __global__ void k(%s) {}"):format(linkage or "", type)
  dev:launch(dev:compile(source):kernel "k", ONE, value)
end

function TestArguments.testAnIntegerOfTheOtherSignIsADoubt()
  gpu.strict(function()
    invalid("argument 1 (int) of k: 3000000000 does not fit i32", launch_one, "Index", 3000000000)
    invalid("arrives as 4294967295", launch_one, "unsigned n", -1, 'extern "C"')
    invalid("does not fit i8", launch_one, "signed char", 128)
    invalid("does not fit i64", launch_one, "long long", 2 ^ 63)
  end)
end

function TestArguments.testASignThatIsUnknownOrMeantIsNoDoubt()
  gpu.strict(function()
    launch_one("Index", (1 << 31) - 1)
    launch_one("Index", gpu.scalar("u32", 3000000000))
    launch_one("char", 200)
    launch_one("Kind", 0x80000000)
    launch_one("unsigned long long", 0x9e3779b97f4a7c15) -- which is negative in Lua
    local ptx = dev:compile ".version 7.0\n.target sm_80\n.address_size 64\n.visible .entry k(.param .u32 n) { ret; }"
    for _, value in ipairs { -1, 0xffffffff } do dev:launch(ptx:kernel "k", ONE, value) end
  end)
end

function TestArguments.testNestedStructsHaveCLayout()
  local out = support.zeros("f64", 2)
  local inner = gpu.struct { gpu.scalar("i8", 3), gpu.scalar("f64", 0.5) }
  dev:launch(kernel "unpack", ONE, gpu.struct { gpu.scalar("i16", 1), inner, out })
  gpu.assert_equal(out, { 0, 1.5 })
  invalid("16 bytes, but it has 32", dev.launch, dev, kernel "unpack", ONE, inner)
  invalid("member 1", gpu.struct, { 1 })
end

function TestArguments.testABuffersAddressCountsAsTheBuffer()
  local out = support.zeros("f64", 1, "out")
  local function outer(offset) return string.pack("<!8i2Xdi1dI8", offset, 0, 0, out.address) end
  gpu.expect({ kind = "oob_write", buffer = "out", kernel = "unpack" }, function()
    dev:launch(kernel "unpack", ONE, outer(1))
  end)
  gpu.expect({ kind = "stream_race", buffer = "out" }, function()
    dev:stream():launch(kernel "unpack", ONE, outer(0))
    dev:stream():launch(kernel "count_up", ONE, 1, gpu.scalar("ptr", out.address))
  end)
end

function TestArguments.testAHostArrayIsCopiedOnlyForReading()
  local out = dev:alloc("i32", 2)
  dev:launch(kernel "copy_ints", support.threads(2), 2, gpu.array("i32", { 8, 9 }), out)
  gpu.assert_equal(out, { 8, 9 })
  invalid("writes", dev.launch, dev, kernel "copy_ints", ONE, 1, out, gpu.array("i32", 1))
end

function TestArguments.testAFreedBufferIsRefusedAlsoInAStruct()
  local out = dev:alloc("f64", 1)
  local outer = gpu.struct { gpu.scalar("i16", 0), gpu.struct { gpu.scalar("i8", 0), gpu.scalar("f64", 0) }, out }
  out:free()
  support.refused("use_after_free", "argument 1", dev.launch, dev, kernel "unpack", ONE, outer)
end

function TestArguments.testAFreedBufferInATableIsFound()
  local target = dev:alloc("i32", 1, "target")
  local table = dev:put("ptr", { target })
  target:free()
  gpu.expect({ kind = "use_after_free", buffer = "target" }, function()
    dev:launch(kernel "write_through", ONE, table)
  end)
  table[1] = dev:alloc("i32", 1)
  collectgarbage()
  dev:launch(kernel "write_through", ONE, table)
end

function TestArguments.testParamsDescribeTheSignature()
  lu.assertEquals(kernel "count_up".params, {
    { type = "i32", size = 4, name = "n", declared = "int" },
    { type = "ptr", size = 8, name = "out", declared = "int *" },
  })
end

TestShape = {}

function TestShape.testThreeDimensionsAndLargeSharedMemory()
  local out = dev:alloc("i32", 7)
  dev:launch(kernel "report_shape", { grid = { 2, 3 }, block = { 4, 1, 2.0 }, shared = 60000 }, out)
  gpu.assert_equal(out, { 2, 3, 1, 4, 1, 2, 60000 })
end

function TestShape.testImpossibleOnesNameTheLimit()
  for text, shape in pairs {
    ["size in x is -1"] = { grid = -1, block = 1 }, ["size in x is 4294967297"] = { grid = (1 << 32) + 1, block = 1 },
    ["size in z is 65"] = { grid = 1, block = { 1, 1, 65 } }, ["kernel's limit of 64"] = { grid = 1, block = 65 },
    ["`block` is missing"] = { grid = 1 }, ["`grid` is missing"] = { block = 1 },
    ["shared memory"] = { grid = 1, block = 1, shared = -1 },
  } do
    support.refused("invalid_launch", text, dev.launch, dev, kernel "at_most_64", shape)
  end
end

TestModule = {}

function TestModule.testInstancesShareVariablesAndEachLoadIsFresh()
  local module = support.module()
  local tally = module:global("tally", "i32")
  tally[1] = 100
  dev:launch(module:kernel "add_to_tally<1>", ONE)
  dev:launch(module:kernel "add_to_tally<20>", ONE)
  module:close()
  lu.assertEquals({ tally[1], support.module():global("tally", "i32")[1] }, { 121, 0 })
end

function TestModule.testDefinesOfEveryType()
  local source = 'extern "C" __global__ void k(double *out) { *out = N * SCALE + ON + (TYPE)2.5; }'
  local out = dev:alloc("f64", 1)
  local module = dev:compile(source, { defines = { N = 2 ^ 3, SCALE = 0.5, ON = true, TYPE = "int" } })
  dev:launch(module:kernel "k", ONE, out)
  lu.assertEquals(out[1], 7)
end

function TestModule.testMistakes()
  invalid("no_such.cu", dev.load, dev, "no_such.cu")
  invalid("defines, include, options, kernels", dev.load, dev, "kernels/api.cu", { define = {} })
  invalid("whole number of f64", support.module().global, support.module(), "tally", "f64")
end

TestFault = {}

function TestFault.testTheNextWaitRaisesItAndThenTheDeviceIsLost()
  local buffer, stream, callback = dev:alloc("u8", 1), dev:stream(), gpu.callback(function() end)
  stream:launch(kernel "require_nonzero", ONE, 0):callback(callback)
  lu.assertEquals(support.refused("device_assert", "", stream.sync, stream).kernel, "require_nonzero")
  support.refused("device_lost", "device_assert", stream.fill, stream, buffer, 0)
  buffer:free()
  lu.assertEquals({ callback.state, callback.runs, gpu.take_findings() }, { "cancelled", 0, {} })
end
