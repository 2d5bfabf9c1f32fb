-- The report on a file that runs alone. A plain script's goes to standard error; a suite's is the console's.
local format = require "reports.format"

local script = {}

local function describe(result, run)
  local paint, name = format.painter(io.stderr), format.one_line(result.file)
  local banner = format.banner(run.device, run.options)
  if run.options.verbose then name = name .. format.time(result) end
  if result.allowed > 0 then banner = ("%s; %s allowed"):format(banner, format.count(result.allowed, "finding")) end
  if run.unassembled[1] then banner = banner .. "; not assembled: " .. format.unassembled(run) end
  if result.status == "passed" then return ("%s %s: %s\n"):format(paint("green", "PASS"), name, banner) end
  if result.status == "skipped" then
    return ("%s %s: %s\n%s\n"):format(paint("yellow", "SKIP"), name, format.one_line(result.reason), banner)
  end
  return ("%s %s (%s)\n%s%s\n"):format(paint("red", "FAIL"), name, result.device, format.details(result, "  "), banner)
end

---@param options host.options
---@return host.reporter
function script.new(options)
  local run, console
  local function to_console(event)
    return function(...)
      if not console then
        console = require("reports.console").new(options)
        console.opened(run)
      end
      console[event](...)
    end
  end
  return {
    opened = function(opened) run = opened end,
    result = function(result)
      if run.is_plain_script then io.stderr:write(describe(result, run)) else to_console "result"(result) end
    end,
    starting = to_console "starting",
    passed_step = to_console "passed_step",
    warning = to_console "warning",
    status = to_console "status",
    pause = function() if console then console.pause() end end,
    finish = function() if not run.is_plain_script then to_console "finish"(run) end end,
  }
end

return script
