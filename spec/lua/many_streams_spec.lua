-- A buffer that is handed along many streams keeps only the accesses that can still race.
local gpu, lu = require "gpuharness", require "luaunit"
local dev = gpu.device()

local function chain(count, fill)
  local streams = {}
  for i = 1, count do
    streams[i] = dev:stream()
    if i > 1 then streams[i]:wait(streams[i - 1]) end
    fill(streams[i], i)
  end
  return streams
end

TestManyStreams = {}

function TestManyStreams.testAnAccessThatNoWriteCoversStillRaces()
  local data = dev:alloc("i32", 2)
  chain(40, function(stream, i) stream:fill(i == 1 and data or data:view(0, 1), i) end)
  gpu.expect({ kind = "stream_race", byte_offset = 4 }, function() dev:stream():fill(data:view(1, 1), 0) end)
end

function TestManyStreams.testAnAccessThatNoWriteFollowsStillRaces()
  local data, copy = dev:put("i32", { 0 }), dev:alloc("i32", 1)
  dev:stream "first":fill(data, 0)
  local streams = chain(40, function(stream, i) stream:fill(data, i) end)
  dev:stream "last":wait(streams[40]):copy(copy, data)
  local rivals = {}
  for _, found in ipairs(gpu.take_findings()) do rivals[found.stream] = found.other.stream end
  lu.assertEquals(rivals.last, "first")
end
