-- Printing all that a launch has left, for comparison between devices.
local gpu = require "gpuharness"

local show = {}

function show.zeros(count, name) return gpu.device():put(gpu.array("i32", count), name) end

local function in_hex(byte) return ("%02x"):format(byte:byte()) end

function show.outcome(title, ...)
  local lines = {}
  for i, found in ipairs(gpu.take_findings()) do
    local text = tostring(found):gsub("\n", " |")
    lines[i] = ("finding %s %s %s x%d"):format(found.space, found.element, text, found.count)
  end
  table.sort(lines)
  print(title)
  for _, line in ipairs(lines) do print(line) end
  for _, buffer in ipairs { ... } do print((buffer:get():raw():gsub(".", in_hex))) end
end

return show
