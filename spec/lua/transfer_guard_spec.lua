local gpu, lu, support = require "gpuharness", require "luaunit", require "api_support"
local dev, invalid, refused = gpu.device(), support.invalid, support.refused

local function outcome(transfer)
  local ok, raised = pcall(transfer)
  if not ok then return raised.kind == "transfer_disallowed" and "disallow" or error(raised) end
  return #gpu.transfer_log() > 0 and "log" or "allow"
end

-- JAX's table: the action for an implicit transfer, then for an explicit one.
local ACTIONS = {
  allow = { "allow", "allow" }, log = { "log", "allow" }, disallow = { "disallow", "allow" },
  log_explicit = { "log", "log" }, disallow_explicit = { "disallow", "disallow" },
}

local function check(direction, implicit, explicit)
  for level, actions in pairs(ACTIONS) do
    local _ <close> = gpu.transfer_guard { [direction] = level }
    lu.assertEquals({ outcome(implicit), outcome(explicit) }, actions, level)
    lu.assertEquals({ gpu.levels[level]:action(false), gpu.levels[level]:action(true) }, actions)
  end
  local others = { host_to_device = "disallow_explicit", device_to_device = "disallow_explicit",
    device_to_host = "disallow_explicit" }
  others[direction] = nil
  lu.assertEquals({ gpu.transfer_guard(others, function() return outcome(implicit), outcome(explicit) end) },
    ACTIONS.allow)
end

TestLevels = {}

function TestLevels.testHostToDevice()
  local buffer, array = dev:alloc("i32", 1), gpu.array("i32", 1)
  check("host_to_device", function() buffer[1] = 1 end, function() dev.default_stream:copy(buffer, array) end)
end

function TestLevels.testDeviceToHost()
  local buffer = support.zeros("i32", 1)
  check("device_to_host", function() return buffer[1] end, function() buffer:get() end)
end

function TestLevels.testDeviceToDeviceMeansTwoDevices()
  local out = dev:alloc("i32", 1)
  gpu.transfer_guard("disallow_explicit", function() dev:put(out) end)
  lu.skipIf(#gpu.devices() < 2, "needs two devices")
  local remote = gpu.device((dev.ordinal + 1) % #gpu.devices()):put("i32", { 3 })
  check("device_to_device", function() dev:launch(support.kernel "copy_ints", support.ONE, 1, remote, out) end,
    function() dev.default_stream:copy(out, remote) end)
  gpu.assert_equal(out, { 3 })
end

TestScopes = {}

function TestScopes.testTheLogSaysWhatAndWhere()
  local buffer = support.zeros("i16", 3)
  local _ <close> = gpu.transfer_guard(gpu.levels.log_explicit)
  buffer:get()
  lu.assertEquals(gpu.transfer_log(),
    { { direction = "device_to_host", explicit = true, bytes = 6, where = support.here(-2) } })
end

function TestScopes.testARefusedPutAllocatesNothing()
  local allocator = dev:allocator()
  gpu.set_transfer_guard "disallow_explicit"
  refused("transfer_disallowed", "host-to-device", allocator.put, allocator, "u8", { 1 })
  lu.assertEquals(allocator:stats().peak_bytes, 0)
end

function TestScopes.testACoroutineFollowsTheMainOneUnlessItHasItsOwn()
  local buffer = support.zeros("i32", 1)
  local function read() return outcome(function() return buffer[1] end) end
  local resume = coroutine.wrap(function()
    coroutine.yield(read())
    return gpu.transfer_guard("allow", function()
      coroutine.yield(read())
      return read()
    end)
  end)
  local _ <close> = gpu.transfer_guard "disallow"
  lu.assertEquals({ resume(), resume(), read(), (resume()) }, { "disallow", "allow", "disallow", "allow" })
end

function TestScopes.testMisspellingsListTheRightWords()
  invalid("allow, log, disallow, log_explicit, disallow_explicit", gpu.set_transfer_guard, "Allow")
  invalid("host_to_device", gpu.transfer_guard, { h2d = "log" })
  invalid("log_explicit", function() return gpu.levels.logg end)
end

-- Whichever of these runs second shows that the first left nothing behind.
for i = 1, 2 do
  TestScopes["testNothingOutlivesItsTest" .. i] = function()
    lu.assertEquals({ dev:put("u8", { 1 })[1], gpu.transfer_log() }, { 1, {} })
    gpu.inject { op = "alloc", optional = true }
    gpu.set_transfer_guard "disallow_explicit"
    gpu.transfer_guard "disallow"
    gpu.expect("callback_failed", function() dev.default_stream:callback(function() return false end) end)
  end
end
