-- gpu.struct with members by name.
local gpu, lu, support = require "gpuharness", require "luaunit", require "api_support"
local dev, invalid, ONE = gpu.device(), support.invalid, support.ONE

local function kernel(name, options) return dev:load("kernels/structs.cu", options):kernel(name) end

---Launches one thread, and gives the `count` numbers that it writes to its last argument.
local function read_back(launched, count, ...)
  local out = support.zeros("f64", count)
  local arguments = { ... }
  for i, members in ipairs(arguments) do arguments[i] = gpu.struct(members) end
  arguments[#arguments + 1] = out
  dev:launch(launched, ONE, table.unpack(arguments))
  return out:get():totable()
end

local function changed(members, changes)
  for name, value in pairs(changes or {}) do members[name] = value end
  return members
end

local function mixed(changes)
  return changed({
    hidden = 0.1, flag = true, mode = -1, pair = { low = 200, wide = -(1 << 40) }, half = 1.5, brain = -3,
    vector = { 1, 2, 3, 4 }, extent = { x = 5, y = 6, z = 7 }, aligned = 1 << 33, grid = { { 1, 2, 3 }, { -4, 5, 6 } },
    pairs = { { low = 0, wide = 0 }, gpu.struct { low = 1, wide = 9 } }, label = "hi", huge = -2,
  }, changes)
end

local function axpy(changes)
  local y, x = dev:put("f32", { 1, 2 }, "y"), dev:put("f32", { 10, 20 }, "x")
  return changed({ y = y, x = x, tag = 0, scale = 2, count = 2 }, changes)
end

local function launch_axpy(members) dev:launch(kernel "axpy", support.threads(32), gpu.struct(members)) end

local function layout_tests(options)
  local tests = {}

  function tests.testMembersOfEveryType()
    lu.assertEquals(read_back(kernel("shapes::mixed", options), 16, mixed()),
      { 0.1, 1, -1, 200, -(1 << 40), 1.5, -3, 4, 6, 1 << 33, -4, 9, ("i"):byte(), 0, -1, -2 })
  end

  function tests.testBaseClasses()
    local leaf, hider = { n = 1, small = 2, next = 3, held = 4.5, own = 5 }, { n = 6, Root = { n = 7, small = 0 } }
    lu.assertEquals(read_back(kernel("inherited", options), 7, leaf, hider), { 1, 2, 3, 4.5, 5, 6, 7 })
    invalid("n (of the base class Root)", read_back, kernel("inherited", options), 7, leaf, { n = 6, small = 0 })
  end

  function tests.testBitFields()
    lu.assertEquals(read_back(kernel("bits", options), 4, { low = -4, high = 31, on = true, wide = -(1 << 39) }),
      { -4, 31, 1, -(1 << 39) })
  end

  function tests.testPacking()
    local out = support.zeros("f64", 3)
    dev:launch(kernel("packed", options), ONE, gpu.struct { first = 1, narrow = -2, straddling = 3 << 46, out = out })
    gpu.assert_equal(out, { 1, -2, 3 << 46 })
  end

  function tests.testUnions()
    local variant = kernel("variant", options)
    lu.assertEquals(read_back(variant, 2, { low = 1, high = 2, number = { real = 1 } }), { 0x20001, 0x3f800000 })
    lu.assertEquals(read_back(variant, 2, { both = -1, number = { bits = 3 } }), { -1, 3 })
  end

  function tests.testATemplatesInstance()
    local out = dev:alloc("i64", 2)
    local from = gpu.struct { items = { dev:put("i64", { 10 }), dev:put("i64", { 20 }) } }
    dev:launch(kernel("gather<long long, 2>", options), support.threads(2), from, gpu.struct { held = 1 << 40 }, out)
    gpu.assert_equal(out, { (1 << 40) + 10, (1 << 40) + 20 })
  end

  function tests.testUnusedParametersInAnAnonymousNamespace()
    lu.assertEquals(read_back(kernel("unnamed", options), 1, axpy(), {}, { held = 8 }), { 8 })
  end

  function tests.testTheSourceCannotTellTheSecondCompileApart()
    lu.assertEquals(read_back(kernel("checked", options), 2, { first = 1, second = 2 }), { 1, 2 })
  end

  return tests
end

TestLayoutByNvrtc = layout_tests()
TestLayoutByNvcc = layout_tests { options = { "-Xcompiler=-Wall" } }

TestMembers = {}

function TestMembers.testOneValueServesParametersOfDifferentTypes()
  local module = dev:compile [[
    struct A { char n; float v; }; struct B { double v; int n; };
    __global__ void k(A a, B b, float *out) { *out = a.n * a.v + b.n * b.v; }]]
  local both, out = gpu.struct { n = 3, v = 0.5 }, dev:alloc("f32", 1)
  dev:launch(module:kernel "k", ONE, both, both, out)
  lu.assertEquals({ out[1], both.bytes }, { 3 })
end

function TestMembers.testThoseThatAreMissingOrUnknownAreNamed()
  local members = axpy()
  members.scale, members.count = nil, nil
  invalid("argument 1 (Axpy p) of axpy: missing members scale, count", launch_axpy, members)
  invalid('Axpy has no member "scael" (nearest: scale', launch_axpy, axpy { scael = 1 })
  invalid("missing member pairs[1].wide", read_back, kernel "shapes::mixed", 16,
    mixed { pairs = { { low = 0, wide = 0 }, { low = 0 } } })
  invalid('no member "kLimit"', read_back, kernel "shapes::mixed", 16, mixed { kLimit = 3 })
end

function TestMembers.testAValueMustSuitItsMember()
  for text, changes in pairs {
    ["member pair.low (unsigned char): 256 does not fit"] = { pair = { low = 256, wide = 0 } },
    ["member aligned (unsigned long): 0.5 does not fit"] = { aligned = 0.5 },
    ["member flag (bool): got 2"] = { flag = 2 },
    ["member half (__half): got a scalar of type bf16"] = { half = gpu.scalar("bf16", 1) },
    ["member hidden (double): got a buffer"] = { hidden = dev:alloc("f64", 1) },
    ["member hidden (double): got a table"] = { hidden = { 1 } },
    ["member grid[1] (short[3]): got a list of 2, but it takes 3"] = { grid = { { 1, 2, 3 }, { 4, 5 } } },
    ["member grid (short[2][3]): got members by name"] = { grid = { x = 1 } },
    ["member vector (float4): got a list of 3, but it takes 4"] = { vector = { 1, 2, 3 } },
    ["member extent (dim3): it takes a table"] = { extent = 4 },
    ["member label (char[6]): got a string of 7 bytes"] = { label = "toolong" },
  } do
    invalid(text, read_back, kernel "shapes::mixed", 16, mixed(changes))
  end
  invalid("member y (float *): got a number", launch_axpy, axpy { y = 0 })
  invalid("member high (unsigned int): 32 does not fit 5 bits", read_back, kernel "bits", 4,
    { low = 0, high = 32, on = 0, wide = 0 })
  invalid("got a struct", dev.launch, dev, support.kernel "count_up", ONE, gpu.struct { n = 1 }, gpu.null)
end

function TestMembers.testAUnionTakesExactlyOne()
  local variant = kernel "variant"
  invalid("low and both share a union", read_back, variant, 2, { low = 1, both = 2, number = { bits = 0 } })
  invalid("missing member number.real or bits", read_back, variant, 2, { both = 2, number = {} })
  invalid("missing member high", read_back, variant, 2, { low = 2, number = { bits = 0 } })
end

function TestMembers.testAnInnerStructMayBeInOrder()
  local pair = gpu.struct { gpu.scalar("u8", 7), gpu.scalar("i64", 8) }
  lu.assertEquals({ table.unpack(read_back(kernel "shapes::mixed", 16, mixed { pair = pair }), 4, 5) }, { 7, 8 })
  invalid("named members has no size", gpu.struct, { gpu.struct { n = 1 } })
  lu.assertEquals(gpu.struct(table.pack(gpu.null, true)).bytes, 16)
end

function TestMembers.testWhatIsNoStructIsRefusedAtOnce()
  local circle, wide = {}, { 1, 1 }
  circle.next = circle
  for _ = 1, 25 do wide = { wide, wide } end
  invalid("hold itself", gpu.struct, circle)
  invalid("100000 values", gpu.struct, { wide = wide })
  invalid("each key", gpu.struct, { 1, x = 2 })
  invalid("each key of member inner", gpu.struct, { inner = { [2.5] = 1, x = 2 } })
  invalid("member a.b[1] of the struct must be", gpu.struct, { a = { b = { 1, print } } })
  invalid("member x of the struct: a host array", gpu.struct, { x = gpu.array("f32", 1) })
end

function TestMembers.testPtxNeedsItsDebuggingInformation()
  local plain = dev:compile [[
    .version 7.0
    .target sm_80
    .address_size 64
    .visible .entry k(.param .align 4 .b8 p[4]) { ret; }]]
  invalid("PTX built with -G", dev.launch, dev, plain:kernel "k", ONE, gpu.struct { n = 1 })
  local members = { on = true, count = -3, pair = { 1.5, 2.5 }, base = 4 }
  lu.assertEquals(read_back(dev:load("../data/dwarf/sample.ptx"):kernel "sample", 1, members), { 1 - 3 + 2.5 + 4 })
end

function TestMembers.testAnIntegerOfTheOtherSignIsADoubt()
  gpu.strict(function()
    invalid("member count (int): 4294967295 does not fit i32", launch_axpy, axpy { count = 0xffffffff })
    invalid("member low (int): 7 fits 3 bits only with the other sign", read_back, kernel "bits", 4,
      { low = 7, high = 0, on = 0, wide = 0 })
    launch_axpy(axpy { tag = 255 })
    lu.assertEquals(read_back(kernel "shapes::mixed", 16, mixed { mode = 0xffff })[3], -1)
  end)
end

TestBuffersInMembers = {}

function TestBuffersInMembers.testTheyAreKeptAlive()
  local y = dev:put("f32", { 1, 2 })
  local argument = gpu.struct(axpy { y = y })
  collectgarbage()
  dev:launch(kernel "axpy", support.threads(32), argument)
  gpu.assert_equal(y, { 21, 42 })
  y:free()
  support.refused("use_after_free", "freed", dev.launch, dev, kernel "axpy", ONE, argument)
end

function TestBuffersInMembers.testTheyAreGuarded()
  gpu.expect({ kind = "oob_write", buffer = "y" }, function()
    launch_axpy(axpy { x = dev:put("f32", { 1, 1, 1 }), count = 3 })
  end)
end

function TestBuffersInMembers.testTheyRaceEvenWhenPacked()
  local out = support.zeros("f64", 3, "out")
  local argument = gpu.struct { first = 0, narrow = 0, straddling = 0, out = out }
  gpu.expect({ kind = "stream_race", buffer = "out" }, function()
    for _ = 1, 2 do dev:stream():launch(kernel "packed", ONE, argument) end
  end)
end
