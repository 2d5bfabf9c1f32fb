local gpu, lu, support = require "gpuharness", require "luaunit", require "api_support"
local dev, invalid, refused, zeros = gpu.device(), support.invalid, support.refused, support.zeros
local stream = dev.default_stream

TestRules = {}

function TestRules.testAnErrorForEveryOp()
  local buffer, kernel = zeros("i32", 1), support.kernel "count_up"
  for op, call in pairs {
    copy = function() buffer:get() end, fill = function() stream:fill(buffer, 1) end, load = support.module,
    launch = function() dev:launch(kernel, support.ONE, 1, buffer) end, stream = function() dev:stream() end,
    sync = function() dev:sync() end, alloc = function() dev:put(buffer) end,
  } do
    local rule <close> = gpu.inject { op = op }
    refused(op == "alloc" and "out_of_memory" or "injected", support.here(-1), call)
    call()
    lu.assertEquals(rule.fired, 1)
  end
end

function TestRules.testACallbackFailsWhenItsTurnComes()
  local _ <close> = gpu.inject { op = "callback", nth = 2 }
  local own, runs = dev:stream(), 0
  for _ = 1, 3 do own:callback(function() runs = runs + 1 end) end
  refused("callback_failed", "injected", own.sync, own)
  lu.assertEquals(runs, 1)
end

function TestRules.testTheHarnessOwnWorkIsNotCounted()
  local out, kernel, rules = dev:alloc("i32", 1), support.kernel "copy_ints", {}
  for i, op in ipairs { "alloc", "copy", "fill", "sync" } do rules[i] = gpu.inject { op = op, optional = true } end
  rules[5] = gpu.inject { op = "launch", nth = 2, optional = true }
  dev:launch(kernel, support.ONE, 1, gpu.array("i32", { 4 }), out)
  gpu.assert_equal(out, { 4 })
  gpu.check()
  for _, rule in ipairs(rules) do lu.assertEquals(rule.fired, 0) end
end

function TestRules.testNamesAndLastingFailure()
  local rule <close> = gpu.inject { op = "alloc", name = "^cache%d$", times = "always" }
  local results = {}
  for i, name in ipairs { "cache1", "caches", "cache2" } do results[i] = pcall(dev.alloc, dev, "u8", 1, name) end
  lu.assertEquals({ results, rule.fired }, { { false, true, false }, 2 })
end

function TestRules.testProbabilityIsAShareOfTheOperations()
  local buffer, rule = dev:alloc("u8", 1), gpu.inject { op = "fill", probability = 0.25, effect = "drop" }
  for _ = 1, 1000 do stream:fill(buffer, 1) end
  lu.assertAlmostEquals(rule.fired, 250, 80)
end

function TestRules.testADroppedSyncLeavesARace()
  local own, buffer = dev:stream(), zeros("i32", 1)
  local _ <close> = gpu.inject { op = "sync", effect = "drop" }
  gpu.expect("stream_race", function() return own:fill(buffer, 1):sync() and buffer[1] end)
end

local function count_bits(array)
  local bits = 0
  for _, byte in ipairs(array) do
    for bit = 0, 7 do bits = bits + (byte >> bit & 1) end
  end
  return bits
end

function TestRules.testAFlipHitsOneBitOfTheDestination()
  local input, out = zeros("u8", 8), zeros("u8", 8)
  gpu.inject { op = "copy", effect = "flip" }
  lu.assertEquals({ count_bits(input:get()), count_bits(input:get()) }, { 1, 0 })
  gpu.inject { op = "launch", effect = "flip", byte_offset = 7, bit = 7 }
  dev:launch(support.kernel "copy_bytes", support.threads(8), input, out)
  gpu.assert_equal(out, { 0, 0, 0, 0, 0, 0, 0, 128 })
  gpu.inject { op = "fill", effect = "flip", byte_offset = 8 }
  invalid("byte 8", stream.fill, stream, out, 0)
end

function TestRules.testATrapInACopy()
  local _ <close> = gpu.inject { op = "copy", effect = "trap" }
  refused("trap", "", zeros, "u8", 1)
  refused("device_lost", "trap", dev.stream, dev)
end

function TestRules.testMistakes()
  for text, rule in pairs {
    ["alloc, copy, fill, launch, callback, load, stream, sync"] = { op = "malloc" },
    ["error, drop, delay, flip, trap"] = { op = "copy", effect = "corrupt" }, ["op must be"] = {},
    ["probability, effect"] = { op = "copy", count = 2 }, ["1 or more"] = { op = "copy", nth = 0 },
    ["need each other"] = { op = "copy", effect = "delay" }, ["cannot be dropped"] = { op = "alloc", effect = "drop" },
    ["destination"] = { op = "sync", effect = "flip" }, ["malformed"] = { op = "launch", name = "k[" },
    ["from 0 to 1"] = { op = "copy", probability = 25 }, ["always"] = { op = "copy", times = "forever" },
  } do
    invalid(text, gpu.inject, rule)
  end
end

TestSweepFaults = {}

function TestSweepFaults.testEachPointFailsOnceAndLastingly()
  local rounds = {}
  lu.assertEquals(gpu.sweep_faults("alloc", function()
    local round = ""
    for _ = 1, 2 do round = round .. (pcall(function() dev:alloc("u8", 1):free() end) and "." or "x") end
    rounds[#rounds + 1] = round
  end), 2)
  lu.assertEquals(rounds, { "x.", "xx", ".x", ".x", ".." })
end

function TestSweepFaults.testAFailedPutAndAFailedCallbackLeaveNothing()
  lu.assertEquals(gpu.sweep_faults("copy", function() local _ <close> = dev:put("u8", { 1 }) end), 1)
  lu.assertEquals(gpu.sweep_faults("callback", function()
    local _ <close> = dev:alloc("u8", 1)
    stream:callback(function() end):callback(function() end)
  end), 2)
end

function TestSweepFaults.testEveryRoundSeesTheSameRandomData()
  local seen = {}
  gpu.sweep_faults("stream", function()
    seen[gpu.random("u8", 16):raw()] = true
    dev:stream()
  end)
  lu.assertNil(next(seen, (next(seen))))
end

function TestSweepFaults.testAFindingOnTheRecoveryPathNamesItsRound()
  local raised = refused("oob_write", "alloc number 2 failed", gpu.sweep_faults, "alloc", function()
    local first <close> = dev:alloc("u8", 1)
    if not pcall(function() dev:alloc("u8", 1):free() end) then stream:poke(first, 1, "\0") end
  end)
  lu.assertEquals(raised.round, 2)
end

function TestSweepFaults.testARealShortageIsNotTakenForAnInjectedOne()
  refused("out_of_memory", "nothing was made to fail", gpu.sweep_faults, "alloc", function()
    dev:alloc("u8", 1 << 50)
  end)
end

function TestSweepFaults.testRecoveryCannotSwallowADeviceFault()
  local kernel = support.kernel "require_nonzero"
  refused("device_lost", "caught a device fault", gpu.sweep_faults, "alloc", function()
    pcall(function() dev:launch(kernel, support.ONE, 0):sync() end)
  end)
end

function TestSweepFaults.testCollectionIsNoFreeButAStreamsFreeIs()
  lu.assertEquals(gpu.no_leaks(function() stream:free(dev:alloc("u8", 1)) return 5 end), 5)
  refused("leak", '"lost"', gpu.no_leaks, function() dev:alloc("u8", 1, "lost") collectgarbage() end)
end

TestSweep = {}

function TestSweep.testCombinationsComeInAlphabeticalOrder()
  local seen = {}
  gpu.sweep({ n = { 1, 2 }, block = { "a", "b" } }, function(case) seen[#seen + 1] = case.block .. case.n end)
  lu.assertEquals(seen, { "a1", "a2", "b1", "b2" })
end

function TestSweep.testTheFirstFailureCarriesItsCase()
  local raised = refused("mismatch", "{ n = 2 }", gpu.sweep, { { n = 1 }, { n = 2 }, { n = 3 } }, function(case)
    gpu.assert_equal({ case.n }, { 1 })
  end)
  lu.assertEquals(raised.case, { n = 2 })
  lu.assertErrorMsgContains("{ n = 4 }", gpu.sweep, { n = { 4 } }, function() error "plain" end)
end

function TestSweep.testAnEmptySweepCannotPass()
  invalid("at least one", gpu.sweep, {}, print)
  invalid("values of n", gpu.sweep, { n = {} }, print)
end

function TestSweep.testEdgeSizes()
  lu.assertEquals(gpu.edge_sizes(20), { 1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 19, 20 })
  lu.assertEquals(gpu.edge_sizes(50, { multiple = 4 }), { 4, 8, 12, 16, 20, 28, 32, 36, 48 })
  invalid("1 or more", gpu.edge_sizes, 0)
end
