-- What an allowance covers, and what gpu.strict changes.
local gpu, lu, support = require "gpuharness", require "luaunit", require "api_support"
local dev, refused, kinds, zeros, ONE = gpu.device(), support.refused, support.kinds, support.zeros, support.ONE

local function overrun(name, bytes) dev.default_stream:poke(dev:alloc("u8", 4, name), 4, bytes or "\0") end

local function launch(name) dev:launch(dev:load("kernels/call_sites.cu"):kernel(name), ONE, zeros("f32", 32)) end

local function store_twice() launch "store_twice" end

TestCallers = {}

function TestCallers.setUp() gpu.requires { kind = "oob_write", line = 1 } end

function TestCallers.testTheyAreListedInnermostFirst()
  launch "store_nested"
  local found = gpu.take_findings()[1]
  lu.assertEquals({ found.line, #found.callers, found.callers[1].line, found.callers[2].line }, { 2, 2, 8, 11 })
  lu.assertStrContains(found.file, "call_sites.cuh")
  lu.assertStrMatches(found.callers[2].file, ".*call_sites%.cu")
end

function TestCallers.testAnAllowanceCoversOneCallSite()
  gpu.allow({ kind = "oob_write", line = 4 }, store_twice)
  local left = gpu.take_findings()
  lu.assertEquals({ #left, left[1].callers[1].line }, { 1, 5 })
end

function TestCallers.testFileAndLineMatchAsAPair()
  lu.assertEquals(gpu.expect({ file = "call_sites.cu", line = 5 }, store_twice).element, 4000)
  gpu.expect({ file = "call_sites.cuh", line = 2 }, store_twice)
  for _, mixed in ipairs { { file = "call_sites.cuh", line = 5 }, { file = "call_sites.cu", line = 2 } } do
    gpu.allow(mixed, store_twice)
    lu.assertEquals(#gpu.take_findings(), 2)
  end
end

TestAllow = {}

function TestAllow.testOneElementIsNotARange()
  local function race(count)
    local x = dev:alloc("i32", count)
    gpu.allow({ kind = "stream_race", element = 0 }, function() dev:stream():fill(x, 0) dev:stream():fill(x, 1) end)
    return kinds(gpu.take_findings())
  end
  lu.assertEquals({ race(1), race(2) }, { {}, { "stream_race" } })
end

function TestAllow.testOneElementIsNotSeveral()
  gpu.allow({ kind = "oob_write", element = 4 }, function() overrun "one" overrun("several", "\0\0\0") end)
  local left = gpu.take_findings()
  lu.assertEquals({ #left, left[1].buffer }, { 1, "several" })
  lu.assertStrContains(left[1].message, "names one element")
  gpu.expect({ kind = "oob_write", element = 4 }, function() overrun("several", "\0\0\0") end)
end

function TestAllow.testAMessageMayNameOneOffset()
  for message, left in pairs { ["just past the end"] = 1, ["x + 4"] = 1, ["the end of"] = 0 } do
    gpu.allow({ message = message }, function() overrun "x" overrun("x", "\0\0\0") end)
    lu.assertEquals(#gpu.take_findings(), left, message)
  end
end

function TestAllow.testOneElementIsNotAScriptsLoop()
  gpu.requires "uninitialized"
  local values = dev:alloc("i32", 4):get()
  local function read(count)
    gpu.allow({ kind = "uninitialized", element = 0 }, function()
      for i = 1, count do local _ = values[i] end
    end)
    return kinds(gpu.take_findings())
  end
  lu.assertEquals({ read(1), read(4) }, { {}, { "uninitialized" } })
end

function TestAllow.testOneStreamIsNotSeveral()
  local function race(names)
    local x = dev:alloc("i32", 1)
    dev:stream():fill(x, 0)
    gpu.allow({ kind = "stream_race", stream = "b" }, function()
      for _, name in ipairs(names) do dev:stream(name):fill(x, 1) end
    end)
    return #gpu.take_findings() > 0
  end
  lu.assertEquals({ race { "b" }, race { "b", "c", "d" } }, { false, true })
end

function TestAllow.testALineThatTheDeviceCannotTellIsADoubt()
  local _ <close> = gpu.allow { kind = "oob_write", line = 4 }
  local knows_lines = dev:detects { kind = "oob_write", line = 4 }
  overrun "x"
  lu.assertEquals(#gpu.take_findings(), knows_lines and 1 or 0)
  gpu.strict(function() overrun "x" end)
  lu.assertEquals(#gpu.take_findings(), 1)
end

function TestAllow.testWhatIsAllowedCanStillBeExpected()
  gpu.expect("oob_write", function() gpu.allow("oob_write", function() overrun "x" end) end)
  local _ <close> = gpu.allow "oob_write"
  gpu.expect("oob_write", function() overrun "x" end)
end

function TestAllow.testEachOfSeveralBehindAGateKeepsItsOwnWork()
  local gate = dev.default_stream:gate()
  local outer = gpu.allow { buffer = "outer" }
  gpu.allow({ buffer = "first" }, function() overrun "first" overrun "second" overrun "outer" end)
  gpu.allow({ buffer = "second" }, function() overrun "first" overrun "second" end)
  overrun "outer"
  outer:close()
  overrun "outer"
  gate:open()
  local left = {}
  for i, found in ipairs(gpu.take_findings()) do left[i] = found.buffer end
  lu.assertEquals(left, { "second", "first", "outer" })
end

function TestAllow.testAClosedOneIsForgotten()
  local function heap_after(count)
    for _ = 1, count do gpu.allow("oob_write", function() end) end
    collectgarbage()
    return collectgarbage "count"
  end
  local before = heap_after(1)
  lu.assertTrue(heap_after(2000) < before + 50)
end

TestStrict = {}

local function expect_one_of_two() gpu.expect({ kind = "oob_write", line = 4 }, store_twice) end

function TestStrict.testExpectConsumesOnlyItsMatches()
  gpu.strict(expect_one_of_two)
  local left = gpu.take_findings()
  lu.assertEquals({ #left, left[1].element }, { 1, 4000 })
end

function TestStrict.testAMismatchBesideAnExpectedFindingIsRaised()
  local function compare() gpu.assert_equal(dev:alloc("i32", 1), { 0 }) end
  gpu.expect("uninitialized", compare)
  local _ <close> = gpu.strict()
  refused("mismatch", "", gpu.expect, "uninitialized", compare)
end

function TestStrict.testScopesNestAndEndOnceEvenAfterAnError()
  local outer = gpu.strict()
  lu.assertEquals({ gpu.strict(function() return 1, 2 end) }, { 1, 2 })
  lu.assertErrorMsgContains("boom", gpu.strict, function() error "boom" end)
  expect_one_of_two()
  lu.assertEquals(#gpu.take_findings(), 1)
  outer:close()
  outer:close()
  expect_one_of_two()
  lu.assertEquals(#gpu.take_findings(), 0)
end

function TestStrict.testItTakesOnlyAFunction() support.invalid("function", gpu.strict, true) end
