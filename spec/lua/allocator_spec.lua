local gpu, lu, support = require "gpuharness", require "luaunit", require "api_support"
local dev, invalid, threads, zeros = gpu.device(), support.invalid, support.threads, support.zeros
local stream = dev.default_stream

TestZones = {}

function TestZones.testBothEndsOfBothZonesAtAnySize()
  local allocator = dev:allocator { redzone = 300 }
  for _, size in ipairs { 0, 1, 6, 15, 16, 4097 } do
    local buffer <close> = allocator:alloc("u8", size)
    for _, offset in ipairs { -300, -1, size, size + 299 } do
      lu.assertEquals(gpu.expect("oob_write", function() stream:poke(buffer, offset, "\0") end).byte_offset, offset)
    end
  end
end

function TestZones.testTheLowestElementIsNamedAndEachSideReported()
  local buffer = dev:alloc("f64", 4, "x")
  stream:poke(buffer, 43, "\0\0\0\0\0\0\0\0"):poke(buffer:view(1), -9, "\0")
  local found = gpu.take_findings()
  lu.assertEquals({ #found, found[1].element, found[1].byte_offset, found[2].element }, { 2, 5, 40, -1 })
end

function TestZones.testOverrunsThatKeepAPatternIntactElsewhere()
  for size = 4, 5 do
    local input, out = zeros("u8", size), zeros("u8", size, "out")
    gpu.expect({ kind = "oob_write", buffer = "out" }, function()
      dev:launch(support.kernel "copy_bytes", threads(size + 1), input, out)
    end)
  end
  for kernel, type in pairs { bump_floats = "f32", bump_doubles = "f64" } do
    gpu.expect({ kind = "oob_write", element = 3 }, function()
      dev:launch(support.kernel(kernel), threads(4), zeros(type, 3))
    end)
  end
end

function TestZones.testDamageThroughAnUnknownPointerIsFoundByFreeCheckOrCollection()
  for _, finish in ipairs { function(buffer) buffer:free() end, function() end } do
    gpu.expect({ kind = "oob_write", buffer = "victim", element = 2 }, function()
      local victim = dev:alloc("i32", 2, "victim")
      dev:launch(support.kernel "write_through", threads(3), dev:put("u64", { victim.address }))
      dev:sync()
      finish(victim)
      victim = nil -- luacheck: ignore 311
      collectgarbage()
    end)
  end
end

function TestZones.testMoreArgumentsThanOneCheckHolds()
  local buffers = {}
  for i = 1, 100 do buffers[i] = dev:allocator { redzone = 64 }:alloc("i32", i % 50 == 0 and 1 or 2, "b" .. i) end
  dev:launch(support.kernel "write_through", { grid = 100, block = 2 }, dev:put("ptr", buffers))
  local names = {}
  for _, found in ipairs(gpu.take_findings()) do names[found.buffer] = found.kernel end
  lu.assertEquals(names, { b50 = "write_through", b100 = "write_through" })
end

TestPages = {}

local function read_one(buffer_or_pointer)
  dev:launch(support.kernel "copy_ints", support.ONE, 1, buffer_or_pointer, dev:alloc("i32", 1))
end

function TestPages.testAReadBehindFaults()
  local buffer = dev:allocator { guard = "pages" }:put(gpu.array("i32", 8))
  read_one(buffer:view(7))
  gpu.check()
  gpu.expect("illegal_address", function() read_one(buffer:view(8)) end)
end

function TestPages.testAReadInFrontFaults()
  local buffer = dev:allocator { guard = "pages_front" }:put(gpu.array("i32", 8))
  gpu.expect("illegal_address", function() read_one(gpu.scalar("ptr", buffer.address - 4)) end)
end

function TestPages.testUseAfterFreeFaults()
  local buffer = dev:allocator { guard = "pages" }:put(gpu.array("i32", 8))
  local pointer = gpu.scalar("ptr", buffer.address)
  buffer:free()
  gpu.expect("illegal_address", function() read_one(pointer) end)
end

function TestPages.testUseAfterAStreamsFreeFaults()
  local buffer, out = dev:allocator { guard = "pages" }:put(gpu.array("i32", 8)), dev:alloc("i32", 1)
  local pointer, kernel = gpu.scalar("ptr", buffer.address), support.kernel "copy_ints"
  stream:free(buffer):sync()
  support.refused("illegal_address", "", stream.sync, stream:launch(kernel, support.ONE, 1, pointer, out))
end

function TestPages.testThePaddingBeforeThePageIsAZone()
  local buffer = dev:allocator { guard = "pages" }:alloc("u8", 5)
  lu.assertEquals(buffer.address % 16, 0)
  gpu.expect({ kind = "oob_write", byte_offset = 15 }, function() stream:poke(buffer, 15, "\0") end)
end

TestAllocator = {}

function TestAllocator.testFreshAndInvalidatedMemoryIsPoisoned()
  local fresh, used = dev:alloc("u8", 3), dev:put("u8", { 1, 2, 3 })
  used:view(1):invalidate()
  gpu.allow("uninitialized", function()
    lu.assertEquals({ fresh:get():raw(), used:get():raw() }, { "\255\255\255", "\1\255\255" })
  end)
end

function TestAllocator.testInvalidatedMemoryIsUndefined()
  local used = dev:put("u8", { 1, 2, 3 })
  used:view(1):invalidate()
  gpu.expect({ kind = "uninitialized", element = 1 }, function() return used[2] end)
end

function TestAllocator.testStatsFollowFreesOfEveryKind()
  local allocator = dev:allocator()
  local a, b = allocator:alloc("u8", 10), allocator:alloc("i32", 5)
  allocator:alloc("u8", 100)
  lu.assertEquals(allocator:stats().peak_bytes, 130)
  collectgarbage()
  a:free()
  lu.assertEquals(allocator:stats(), { live_buffers = 1, live_bytes = 20, peak_bytes = 130 })
  stream:free(b)
  lu.assertEquals(allocator:stats().live_bytes, 0)
end

function TestAllocator.testUnreachableBuffersMakeRoom()
  local allocator = dev:allocator { capacity = 100 }
  for _ = 1, 5 do allocator:alloc("u8", 100) end
  local kept = allocator:alloc("u8", 100)
  support.refused("out_of_memory", "capacity", allocator.alloc, allocator, "u8", 1)
  lu.assertEquals(#kept, 100)
end

function TestAllocator.testClosingAViewLeavesItsBuffer()
  local buffer = dev:put("i32", { 1, 2 })
  do local _ <close> = buffer:view(1) end
  lu.assertEquals(buffer[2], 2)
  invalid("view", buffer.free, buffer:view(0))
  buffer:close()
  support.refused("use_after_free", "freed at", buffer.get, buffer)
end

function TestAllocator.testBadOptionsListTheRightOnes()
  invalid("redzone, pattern, guard, limit, capacity", dev.allocator, dev, { redzon = 1 })
  invalid("pages_front", dev.allocator, dev, { guard = "page" })
  invalid("one byte", dev.allocator, dev, { pattern = 256 })
  invalid("0 or more", dev.allocator, dev, { limit = -1 })
  invalid('must be an integer, but is "8"', dev.alloc, dev, "u8", "8")
end
