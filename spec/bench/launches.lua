-- For gpu_launch_bench.sh and gpu_suite_bench.sh.
--   launches.lua turns           how many turns make a kernel of 1 ms
--   launches.lua GUARD [TURNS]   the seconds that one launch of many takes; without TURNS, of an empty kernel
local gpu, timeline = require "gpuharness", require "timeline"

if arg[1] == "turns" then return print(timeline.turns_for(1e-3)) end
local guard, turns = arg[1], math.tointeger(arg[2]) or 0

local function empty_launcher()
  local allocator, nothing = gpu.device():allocator { guard = guard }, timeline.kernels:kernel "nothing"
  local input, output, shape = allocator:alloc("f32", 256), allocator:alloc("f32", 256), { grid = 1, block = 32 }
  return function() timeline.stream:launch(nothing, shape, input, output) end
end

local launch = turns == 0 and empty_launcher() or timeline.churner(guard)
local count = math.ceil(0.1 / timeline.best(3, function() launch(turns) end))
print(timeline.best(3, function()
  for _ = 1, count do launch(turns) end
end) / count)
