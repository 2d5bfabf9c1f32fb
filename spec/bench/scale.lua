-- Usage: scale.lua WORKLOAD SIZE. Prints the CPU seconds and the kilobytes of memory that the workload took.
local gpu = require "gpuharness"
local dev = gpu.device()

local workloads = {}

function workloads.held(count)
  local stream, buffer = dev:stream(), dev:alloc("i32", 1)
  local gate = stream:gate()
  for i = 1, count do stream:fill(buffer, i) end
  gate:open()
  assert(stream:sync() and buffer[1] == count)
end

function workloads.completed(count)
  local stream, buffer = dev:stream(), dev:alloc("i32", 1)
  for i = 1, count do stream:fill(buffer, i) end
  assert(stream:sync() and buffer[1] == count)
end

function workloads.unordered(count)
  local streams, buffer = { dev:stream(), dev:stream() }, dev:alloc("i32", count)
  for i = 0, count - 1 do streams[i % 2 + 1]:fill(buffer:view(i * 7919 % count, 1), 1) end
  gpu.check()
end

function workloads.buffers(count)
  local allocator, buffers = dev:allocator { redzone = 256 }, {}
  for i = 1, count do buffers[i] = allocator:alloc("u8", 16) end
  for i = 1, count do dev.default_stream:poke(buffers[i], 0, "\1"):sync() end
  gpu.check()
  for i = 1, count do buffers[i]:free() end
end

function workloads.streams(count)
  local streams, buffer = {}, dev:alloc("i32", 1)
  for i = 1, count do streams[i] = dev:stream() end
  for turn = 1, 20 * count do streams[turn % count + 1]:wait(streams[(turn - 1) % count + 1]):fill(buffer, turn) end
  gpu.assert_equal(buffer, { 20 * count })
end

local function kilobytes(field)
  local status <close> = assert(io.open "/proc/self/status")
  return tonumber(status:read("a"):match(field .. ":%s*(%d+)"))
end

workloads[arg[1]](10) -- loads what every size needs
local memory, start = kilobytes "VmRSS", os.clock()
workloads[arg[1]](math.tointeger(arg[2]))
print(os.clock() - start, math.max(kilobytes "VmHWM" - memory, 1))
