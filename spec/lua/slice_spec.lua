-- Slices: bounds inside an allocation.
local gpu, lu = require "gpuharness", require "luaunit"
local support = require "api_support"
local dev = gpu.device()

local SOURCE = [[
  __global__ void set(int *a, int i) { a[i] = 7; }
  __global__ void get(const int *a, int i, int *out) { *out = a[i]; }
  __global__ void set_through(int **table, int i) { table[0][i] = 7; }
  struct Args { int *a; int i; };
  __global__ void set_member(Args args) { args.a[args.i] = 7; }
  __global__ void set_both(int *a, int *b) { (threadIdx.x ? a : b)[0] = threadIdx.x; }
  __global__ void gather(const int *a, int n, int *out) {
    out[blockIdx.x * 32 + threadIdx.x] = a[threadIdx.x * 3 % n]; }]]

local function run(name, ...) dev:launch(dev:compile(SOURCE):kernel(name), support.ONE, ...) end

local function workspace() return dev:put(gpu.array("i32", 3000, function(i) return i - 1 end), "workspace") end

TestSlices = {}

function TestSlices.testItSharesTheMemory()
  local whole = workspace()
  local part = whole:slice(1020, 8, "part")
  run("set", part, 7)
  dev.default_stream:fill(part:view(0, 2), -1)
  dev.default_stream:copy(part:view(2, 1), whole:view(5, 1))
  gpu.assert_equal(whole:view(1019, 10), { 1019, -1, -1, 5, 1023, 1024, 1025, 1026, 7, 1028 })
  lu.assertEquals({ #part, part.name, part[8], part.address % 256 }, { 8, "part", 7, 1020 * 4 % 256 })
end

function TestSlices.testEitherEndIsABound()
  gpu.requires "oob_read"
  local whole = workspace()
  local part = whole:slice(100, 50, "part")
  for _, i in ipairs { -1, 50, 2000, 1 << 20 } do
    gpu.expect({ kind = "oob_write", buffer = part, element = i }, function() run("set", part, i) end)
    gpu.expect({ kind = "oob_read", buffer = "part", element = i }, function() run("get", part, i, whole) end)
  end
  gpu.assert_equal(whole:view(99, 52), gpu.array("i32", 52, function(i) return 98 + i end))
end

function TestSlices.testTheBoundTravelsWithThePointer()
  local part = workspace():slice(100, 50, "part")
  local wanted = { kind = "oob_write", buffer = "part", element = 50 }
  gpu.expect(wanted, function() run("set", part:view(40), 10) end)
  gpu.expect(wanted, function() run("set_through", dev:put("ptr", { part }), 50) end)
  gpu.expect(wanted, function() run("set_member", gpu.struct { a = part, i = 50 }) end)
  gpu.expect(wanted, function() run("set", gpu.scalar("ptr", part.address), 50) end)
  gpu.expect(wanted, function() dev.default_stream:poke(part, 200, "x") end)
end

function TestSlices.testScatteredReadsByManyBlocks()
  gpu.requires "oob_read"
  local whole, out = workspace(), dev:alloc("i32", 8 * 32)
  local function gather(n)
    dev:launch(dev:compile(SOURCE):kernel "gather", { grid = 8, block = 32 }, whole:slice(1000, 40), n, out)
  end
  gather(40)
  gpu.assert_equal(out, gpu.array("i32", 8 * 32, function(i) return 1000 + (i - 1) % 32 * 3 % 40 end))
  gpu.expect({ kind = "oob_read", buffer = "workspace[1000:1040]", element = 40, count = 8 }, function() gather(41) end)
end

function TestSlices.testSlicesThatOverlapRace()
  local whole = workspace()
  gpu.expect({ kind = "data_race", buffer = "workspace", element = 4 }, function()
    dev:launch(dev:compile(SOURCE):kernel "set_both", support.threads(2), whole:slice(4, 2), whole:slice(4, 9))
  end)
end

function TestSlices.testItEndsWithItsBuffer()
  gpu.requires "oob_read"
  local whole = workspace()
  local part = whole:slice(4, 2)
  local address = part.address
  support.invalid("only an allocated buffer", part.free, part)
  whole:free()
  support.refused("use_after_free", "workspace", run, "set", part, 0)
  gpu.expect("use_after_free", function() run("set", gpu.scalar("ptr", address), 0) end)
end

function TestSlices.testItMustFit()
  local whole = workspace()
  local part = whole:slice(10, 20, "part")
  support.invalid("does not fit", whole.slice, whole, 2990, 11)
  support.invalid('does not fit "part"', part.slice, part, 10, 11)
  support.invalid("outside", whole.slice, whole, -1, 1)
  lu.assertEquals(part:slice(2, 3).name, "part[2:5]")
  gpu.expect({ kind = "oob_write", element = 0 }, function() run("set", whole:slice(7, 0), 0) end)
end
