local gpu, lu, support = require "gpuharness", require "luaunit", require "api_support"
local dev, invalid, refused, zeros = gpu.device(), support.invalid, support.refused, support.zeros
local kernel, threads = support.kernel, support.threads

TestCopy = {}

function TestCopy.testEveryDirectionInStreamOrder()
  local a, b, first, second = dev:alloc("u8", 4), dev:alloc("i16", 2), gpu.array("u8", 4), gpu.array("i32", 1)
  dev:stream():copy(a, gpu.array("u8", { 1, 0, 0, 2 })):copy(b, a):copy(first, b):copy(second, first):sync()
  lu.assertEquals(second[1], 0x02000001)
end

function TestCopy.testFillWritesExactlyItsViewAtAnyAlignment()
  local bytes = zeros("u8", 11)
  dev.default_stream:fill(bytes:view(1, 2, "u32"), 0x04030201)
  gpu.assert_equal(bytes, { 0, 1, 2, 3, 4, 1, 2, 3, 4, 0, 0 })
end

function TestCopy.testMistakes()
  local stream, buffer = dev:stream(), zeros("i32", 4)
  invalid("the 4 bytes", stream.copy, stream, buffer, gpu.array("i32", 1))
  invalid("overlap", stream.copy, stream, buffer:view(0, 2), buffer:view(1, 2))
  invalid("does not fit", stream.fill, stream, buffer, 1 << 40)
  invalid("type ptr", stream.batch_pointers, stream, buffer, 4, 1, zeros("i64", 1))
  invalid("an event or a stream", stream.wait, stream, 1)
end

function TestCopy.testBatchPointersGoBackwardsToo()
  local base, out = dev:alloc("u8", 1), dev:put("ptr", { 0, 0, gpu.null })
  lu.assertIs(dev.default_stream:batch_pointers(base, -(1 << 32), 2, out), out)
  gpu.assert_equal(out, { base.address, base.address - (1 << 32), 0 })
end

TestCallback = {}

function TestCallback.testWaitingInOneIsAnError()
  local stream, buffer = dev:stream(), zeros("i32", 1)
  for _, wait in ipairs { function() stream:sync() end, function() return buffer[1] end, gpu.check,
    function() buffer:free() end } do
    refused("callback_failed", "cannot wait", stream.sync, stream:callback(wait))
    stream:reset()
  end
  lu.assertEquals(buffer[1], 0)
end

function TestCallback.testOneMayQueueWorkOpenGatesAndCompareArrays()
  local a, b, buffer, host = dev:stream(), dev:stream(), dev:alloc("i32", 1), gpu.array("i32", 1)
  local gate = b:gate()
  b:copy(host, buffer):callback(function() gpu.assert_equal(host, { 5 }) end)
  a:fill(buffer, 5):callback(function()
    gate:open()
    b:fill(buffer, 6)
  end)
  b:sync()
  lu.assertEquals(buffer[1], 6)
end

function TestCallback.testOneMayCloseTheHandlesThatTheWaitUses()
  local stream, view, event = dev:stream(), dev:put("i32", { 7 }):view(0), nil
  event = stream:callback(function() stream:close() event:close() end):record()
  event:sync()
  dev.default_stream:callback(function() view:close() collectgarbage() end)
  gpu.assert_equal(view, { 7 })
end

function TestCallback.testTheHarnessRaisesAFailureOnlyIfNobodyHasSeenIt()
  local seen, unseen = dev:stream(), dev:stream()
  refused("callback_failed", "first", seen.sync, seen:callback(function() error "first" end))
  gpu.check()
  unseen:callback(function() return nil, "second" end)
  dev.default_stream:sync()
  unseen:reset()
  refused("callback_failed", "second", gpu.check)
  gpu.check()
  refused("callback_failed", "first", dev.sync, dev)
end

function TestCallback.testAFailedDefaultStreamGivesNoStaleData()
  local buffer = zeros("i32", 1)
  dev.default_stream:callback(function() return false end)
  for _ = 1, 2 do refused("callback_failed", "returned false", buffer.get, buffer) end
end

function TestCallback.testAnObjectCountsItsRunsAndKeepsItsError()
  local stream = dev:stream()
  local callback = gpu.callback(function() error "no" end, { on_error = "log" })
  stream:callback(callback):callback(callback):sync()
  lu.assertEquals({ callback.state, callback.runs, callback.error.kind }, { "failed", 2, "callback_failed" })
  invalid("fail, log", gpu.callback, print, { on_error = "ignore" })
end

function TestCallback.testAFinishedOneIsReleased()
  local stream, weak = dev:stream(), setmetatable({}, { __mode = "k" })
  do
    local captured = {}
    weak[captured] = true
    stream:callback(function() return captured end):sync()
  end
  collectgarbage()
  lu.assertNil(next(weak))
end

TestGate = {}

function TestGate.testDeadlockNamesTheGateThroughAWait()
  local held, waiting = dev:stream "held", dev:stream()
  local _ <close> = held:gate()
  local raised = refused("deadlock", support.here(-1), waiting.sync, waiting:wait(held))
  lu.assertStrContains(raised.message, '"held"')
end

function TestGate.testFreeWaitsOnlyForHeldWorkThatUsesTheBuffer()
  local stream, used, unused = dev:stream(), dev:alloc("i32", 1), dev:alloc("i32", 1)
  local _ <close> = stream:gate()
  stream:fill(used, 1)
  unused:free()
  refused("deadlock", "gate", used.free, used)
end

-- The host times the delay and the device the events, so this asks only for half. Undelayed, it takes microseconds.
function TestGate.testEventsMeasureADelay()
  local stream, buffer = dev:stream(), dev:alloc("u8", 1)
  local _ <close> = gpu.inject { op = "fill", effect = "delay", ms = 30 }
  local start = stream:record():sync()
  lu.assertTrue(stream:fill(buffer, 1):record():sync():since(start) >= 15)
end

TestRace = {}

function TestRace.testTheReportNamesBothSidesAndTheCure()
  local producer, consumer, data = dev:stream "producer", dev:stream "consumer", dev:alloc("i32", 4, "data")
  local line = support.here(2)
  local found = gpu.expect({ kind = "stream_race", buffer = "data", byte_offset = 0 }, function()
    producer:fill(data, 1)
    consumer:launch(kernel "copy_ints", threads(4), 4, data, dev:alloc("i32", 4))
  end)
  lu.assertEquals({ found.stream, found.kernel, found.other.stream, found.other.where },
    { "consumer", "copy_ints", "producer", line })
  lu.assertStrContains(found.message, 'stream "consumer" must wait for stream "producer"')
end

function TestRace.testTheHarnessOwnWorkCreatesNoOrder()
  local a, b, data = dev:stream(), dev:stream(), zeros("i32", 1)
  gpu.expect("stream_race", function()
    a:fill(data, 1)
    dev:put("i32", { 1 }):invalidate():get()
    lu.assertStrContains(tostring(data), "{1}")
    collectgarbage()
    b:fill(data, 2)
  end)
end

function TestRace.testACallbackThatQueuesWorkLendsItsStreamNoOrder()
  local a, b, data = dev:stream(), dev:stream(), dev:alloc("i32", 1)
  local _ <close> = gpu.inject { op = "callback", effect = "delay", ms = 20 }
  gpu.expect("stream_race", function()
    a:callback(function() b:record() end):fill(data, 1)
    b:fill(data, 2):sync()
  end)
end

function TestRace.testAtomicsRaceOnlyWithOtherAccesses()
  local total = zeros("i32", 1)
  for _ = 1, 2 do dev:stream():launch(kernel "add_atomically", threads(2), total) end
  gpu.expect("stream_race", function() return total[1] end)
end

function TestRace.testInterleavedWritesDoNotRace()
  local data = zeros("i32", 64)
  for first = 0, 1 do dev:stream():launch(kernel "write_strided", threads(32), data, first, 2) end
  lu.assertEquals(gpu.take_findings(), {})
end

function TestRace.testChunksByOpenViewsAndByPartsOfABatchDoNotRace()
  local data, batched = dev:alloc("i32", 64), dev:alloc("i32", 64)
  local table = dev.default_stream:batch_pointers(batched, 64, 4)
  dev:sync()
  for half = 0, 1 do
    dev:stream():launch(kernel "count_up", threads(32), 32, data:view(32 * half))
    dev:stream():launch(kernel "write_through", { grid = 2, block = 16 }, table:view(2 * half, 2))
  end
  lu.assertEquals(gpu.take_findings(), {})
end

function TestRace.testTheFootprintFindsTheOneElementThatTwoLaunchesShare()
  local data = zeros("i32", 64)
  gpu.expect({ kind = "stream_race", element = 6 }, function()
    dev:stream():launch(kernel "write_strided", threads(8), data, 0, 2)
    dev:stream():launch(kernel "write_strided", threads(8), data, 3, 3)
  end)
end

function TestRace.testThroughATableAndThroughAVariable()
  local target, module = zeros("i32", 1, "target"), support.module()
  local table = dev:put("ptr", { target })
  gpu.expect({ kind = "stream_race", buffer = "target" }, function()
    dev:stream():launch(kernel "write_through", support.ONE, table)
    dev:stream():fill(target, 1)
  end)
  gpu.expect({ kind = "stream_race", buffer = "tally" }, function()
    dev:stream():launch(module:kernel "add_to_tally<1>", support.ONE)
    dev:stream():fill(module:global("tally", "i32"), 1)
  end)
end

function TestRace.testAnOrderedFreeIsCleanAndALaterUseIsNot()
  local user, freer, data = dev:stream(), dev:stream(), dev:alloc("i32", 1, "data")
  freer:wait(user:fill(data, 1)):free(data)
  gpu.check()
  gpu.expect({ kind = "use_after_free", buffer = "data" }, function() freer:fill(data, 2) end)
  gpu.expect("use_after_free", function() freer:free(data) end)
  data:close()
end

function TestRace.testAFreeThatOvertakesHeldWork()
  local user, data = dev:stream(), dev:alloc("i32", 1)
  gpu.expect("use_after_free", function()
    local _ <close> = user:gate()
    user:fill(data, 1)
    dev:stream():free(data)
  end)
end
