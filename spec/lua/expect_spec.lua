local gpu, lu, support = require "gpuharness", require "luaunit", require "api_support"
local dev, invalid, refused, kinds = gpu.device(), support.invalid, support.refused, support.kinds

local function overrun(name, offset) dev.default_stream:poke(dev:alloc("u8", 4, name), offset or 4, "\0") end

TestExpect = {}

function TestExpect.testAnEarlierFindingIsNeitherMatchedNorConsumed()
  overrun "early"
  refused("not_found", "oob_write", gpu.expect, "oob_write", function() end)
  lu.assertEquals(gpu.take_findings()[1].buffer, "early")
end

function TestExpect.testCheckInsideItMeansEarlierWorkOnlyIfThereIsNoOther()
  overrun "early"
  gpu.expect("oob_write", gpu.check)
  overrun "early"
  refused("oob_write", '"early"', gpu.expect, "oob_write", function() overrun("clean", 0) gpu.check() end)
  overrun "early"
  gpu.expect("oob_write", function() overrun "late" gpu.check() end)
  lu.assertEquals(gpu.take_findings()[1].buffer, "early")
end

function TestExpect.testItsOwnWaitDoesNotMatchAnEarlierFailure()
  dev:stream():callback(function() return false end)
  refused("callback_failed", "", gpu.expect, "callback_failed", function() end)
  dev:launch(support.kernel "require_nonzero", support.ONE, 0)
  refused("device_assert", "", gpu.expect, "device_assert", function() end)
end

function TestExpect.testEarlierDamageSurvivesAnExpectedFault()
  local kernel, victim = support.kernel "require_nonzero", dev:alloc("i32", 0, "victim")
  overrun "early"
  dev:launch(support.kernel "write_through", support.ONE, dev:put("u64", { victim.address }))
  gpu.expect("device_assert", function() dev:launch(kernel, support.ONE, 0) end)
  lu.assertEquals(kinds(gpu.take_findings()), { "oob_write", "oob_write" })
end

function TestExpect.testAllMatchesAreConsumedAndTheLowestReturned()
  lu.assertEquals(gpu.expect("oob_write", function() overrun("a", 9) overrun("b", -2) end).buffer, "b")
  lu.assertEquals(gpu.take_findings(), {})
end

function TestExpect.testAMissShowsWhatWasFoundAndLeavesIt()
  refused("not_found", '"other"', gpu.expect, { kind = "oob_write", buffer = "x" }, function() overrun "other" end)
  lu.assertEquals(#gpu.take_findings(), 1)
end

function TestExpect.testOtherErrorsComeThrough()
  lu.assertErrorMsgContains("boom", gpu.expect, "mismatch", function() error "boom" end)
  invalid("negative", gpu.expect, "oob_write", function() overrun "x" dev:alloc("u8", -1) end)
end

function TestExpect.testCheckInsideItHidesNothing()
  gpu.expect({ kind = "oob_write", buffer = "b" }, function() overrun "a" overrun "b" gpu.check() end)
  lu.assertEquals(gpu.take_findings()[1].buffer, "a")
end

function TestExpect.testMisspellingsListTheRightWords()
  invalid("oob_write", gpu.expect, "oob_wirte", print)
  invalid("byte_offset", gpu.expect, { kind = "oob_write", offset = 4 }, print)
  invalid("shared", dev.detects, dev, { kind = "oob_write", space = "smem" })
  invalid("a kind", gpu.expect, {}, print)
  invalid("trap", gpu.requires, "traps")
end

function TestExpect.testItSkipsExactlyWhereTheDeviceIsBlind()
  local exact = dev:detects "oob_read"
  lu.assertTrue(dev:detects "oob_write" and dev:detects "stream_race" and dev:detects "trap")
  for _, fields in ipairs { { space = "shared" }, { line = 3 }, { byte_offset = -(1 << 40) } } do
    fields.kind = "oob_write"
    local ran = false
    pcall(gpu.expect, fields, function() ran = true end)
    lu.assertEquals({ dev:detects(fields), ran }, { exact, exact })
  end
end

TestCheck = {}

function TestCheck.testItRaisesTheFirstAndShowsAll()
  overrun "a"
  overrun "b"
  local raised = refused("oob_write", '"a"', gpu.check)
  lu.assertStrContains("" .. raised, '"b"')
  lu.assertEquals({ #raised.findings, gpu.take_findings() }, { 2, {} })
end

function TestCheck.testAFindingKnowsItsLine()
  dev.default_stream:poke(dev:alloc("u8", 0), 0, "\0")
  lu.assertEquals(gpu.take_findings()[1].where, support.here(-1))
end

TestAllow = {}

function TestAllow.testItCoversOnlyItsScopeAndItsFields()
  overrun "x"
  do
    local _ <close> = gpu.allow { kind = "oob_write", buffer = "x" }
    overrun("x", 5)
    overrun("y", 6)
  end
  overrun("x", 7)
  local offsets = {}
  for i, found in ipairs(gpu.take_findings()) do offsets[i] = found.byte_offset end
  lu.assertEquals(offsets, { 4, 6, 7 })
end

function TestAllow.testItCoversWorkThatRunsLater()
  local gate = dev.default_stream:gate()
  gpu.allow("oob_write", function() overrun "x" end)
  gate:open()
  lu.assertEquals(kinds(gpu.take_findings()), {})
end

function TestAllow.testAFaultCannotBeAllowed() invalid("gpu.expect", gpu.allow, "trap") end
