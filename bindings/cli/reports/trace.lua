-- --trace: the events of all workers, and a span for each test, in Chrome's trace format.
local encoder = require "encoder"
local file = require "reports.file"
local format = require "reports.format"
local sys = require "sys"

local trace = {}

-- Beyond the numbers of the runtime's own tracks.
local TEST_TRACK = 1 << 30

---@param path string
---@return host.reporter
function trace.new(path)
  file.check(path)
  local events, named, about = {}, {}, { program = "gpuharness " .. sys.version }
  local function add(event) events[#events + 1] = encoder.json(event) end
  return {
    opened = function(run) about.run = format.banner(run.device, run.options) end,
    trace = function(event) events[#events + 1] = event end,
    result = function(result)
      if not named[result.worker] then
        named[result.worker] = true
        add { ph = "M", name = "thread_name", pid = result.worker, tid = TEST_TRACK, args = { name = "tests" } }
      end
      add {
        ph = "X", cat = "test", name = format.title(result), pid = result.worker, tid = TEST_TRACK,
        ts = math.floor(result.started * 1e6), dur = math.floor(result.seconds * 1e6),
        args = { status = result.status },
      }
    end,
    finish = function()
      local list = table.concat(events, ",\n")
      file.write(path, '{"otherData":' .. encoder.json(about) .. ',"traceEvents":[\n' .. list .. "\n]}\n")
    end,
  }
end

return trace
