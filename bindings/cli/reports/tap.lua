-- TAP version 13, on standard output. The plan comes last, since files are loaded as the run goes.
local format = require "reports.format"
local stdout = require "common.stdout"

local tap = {}

-- A # in a name would start a directive, and "# TODO" turns a failure into a pass.
local function escape(text)
  return (text:gsub("[\\#]", "\\%0"))
end

local function show(number, result, verbose)
  local line = ("ok %d - %s"):format(number, escape(format.title(result)))
  if result.status == "failed" then
    stdout.write("not ", line, "\n", format.details(result, "#   "))
  else
    local directive = result.reason and " # SKIP " .. format.one_line(result.reason) or ""
    stdout.write(line, directive, "\n", verbose and format.output(result.output, "#   ") or "")
  end
end

---@param options host.options
---@return host.reporter
function tap.new(options)
  local count = 0
  return {
    opened = function(run) stdout.write("TAP version 13\n# ", format.banner(run.device, options), "\n") end,
    result = function(result)
      count = count + 1
      show(count, result, options.verbose)
    end,
    warning = function(text) io.stderr:write(text, "\n") end,
    finish = function(run)
      if run.problem then stdout.line("Bail out! " .. format.one_line(run.problem)) end
      stdout.write("1..", tostring(count), "\n", format.indent(table.concat(format.summary(run), "\n"), "# "))
    end,
  }
end

return tap
