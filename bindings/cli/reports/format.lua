-- Wording that the reports share. All that it returns is printable.
local sys = require "sys"

local format = {}

local COLOURS = { red = "1;31", green = "32", yellow = "33", faint = "2" }
local NAMES_SHOWN = 5

---@param stream file*
---@return boolean
function format.takes_escapes(stream)
  return sys.is_terminal(stream) and os.getenv "TERM" ~= "dumb"
end

---@param stream file*
---@return fun(colour: string, text: string): string
function format.painter(stream)
  if not format.takes_escapes(stream) or (os.getenv "NO_COLOR" or "") ~= "" then
    return function(_, text) return text end
  end
  return function(colour, text) return ("\27[%sm%s\27[0m"):format(COLOURS[colour], text) end
end

---@param text string
---@return string
function format.one_line(text)
  return (sys.printable(text):gsub("[\n\t]", { ["\n"] = "\\x0A", ["\t"] = "\\x09" }))
end

--- Every line with `margin` before it and a newline after it.
---@param text string
---@param margin string
---@return string
function format.indent(text, margin)
  return margin .. sys.printable(text):gsub("\n$", ""):gsub("\n", "\n" .. margin) .. "\n"
end

---@param device host.device
---@return string
function format.device_id(device)
  return device.backend .. ":" .. device.ordinal
end

--- With the architecture, unless the name has it.
---@param device host.device
---@return string
function format.device_name(device)
  local name, arch = format.one_line(device.name), "sm_" .. device.arch
  return name:find(arch, 1, true) and name or ("%s (%s)"):format(name, arch)
end

---@param device host.device
---@return string
function format.checks(device)
  return device.checks[1] and table.concat(device.checks, ",") or "none (guards only)"
end

---@param device host.device
---@param options host.options
---@return string
function format.banner(device, options)
  local guard = options.transfer_guard and ("transfer guard %s; "):format(options.transfer_guard) or ""
  return ("device %s, %s; checks %s; %s%sseed %d"):format(format.device_id(device), format.device_name(device),
    format.checks(device), options.strict and "strict; " or "", guard, options.seed)
end

--- The test's name, told apart from its other repetitions.
---@param result host.result
---@return string
function format.name(result)
  return format.one_line(result.name) .. (result.repetition and (" (run %d)"):format(result.repetition) or "")
end

---@param result host.result
---@return string
function format.title(result)
  return format.one_line(result.file) .. ": " .. format.name(result)
end

---@param result host.result
---@return string
function format.time(result)
  return (" (%.3f s)"):format(result.seconds)
end

---@param output string
---@param margin string
---@return string
function format.output(output, margin)
  return output ~= "" and margin .. "output:\n" .. format.indent(output, margin .. "  | ") or ""
end

---@param result host.result
---@param margin string
---@return string
function format.failures(result, margin)
  local parts = {}
  for position, failure in ipairs(result.failures) do
    parts[position] = format.indent(failure.text .. (failure.fixture and "\n  in " .. failure.fixture or ""), margin)
  end
  return table.concat(parts)
end

--- All that is said under a failed test's name.
---@param result host.result
---@param margin string
---@return string
function format.details(result, margin)
  return format.failures(result, margin) .. format.output(result.output, margin)
    .. format.indent("repeat with: " .. result.command, margin)
end

---@param count integer
---@param noun string
---@return string
function format.count(count, noun)
  return ("%d %s%s"):format(count, noun, count == 1 and "" or "s")
end

--- The names of the code that no assembler has judged; nil if there is none.
---@param run host.run
---@return string?
function format.unassembled(run)
  local names, count = {}, #run.unassembled
  for position = 1, math.min(count, NAMES_SHOWN) do
    names[position] = format.one_line(run.unassembled[position].name)
  end
  if count == 0 then return nil end
  return table.concat(names, ", ") .. (count > NAMES_SHOWN and (" and %d more"):format(count - NAMES_SHOWN) or "")
end

--- The lines that end a run; the counts come last.
---@param run host.run
---@return string[]
function format.summary(run)
  local lines, counts, tests, files = {}, run.counts, run.plan:left_over()
  if run.unassembled[1] then lines[1] = "not assembled: " .. format.unassembled(run) end
  if counts.allowed > 0 then lines[#lines + 1] = format.count(counts.allowed, "finding") .. " allowed" end
  if counts.skipped_cases > 0 then
    lines[#lines + 1] = format.count(counts.skipped_cases, "sweep case") .. " skipped"
  end
  if tests + files > 0 or run.problem == "interrupted" then
    lines[#lines + 1] = ("%s: %s and %s not run"):format(
      run.problem == "interrupted" and run.problem or "stopped early",
      format.count(tests, "test"), format.count(files, "file"))
  end
  lines[#lines + 1] = ("%d passed, %d failed, %d skipped"):format(counts.passed, counts.failed, counts.skipped)
  return lines
end

return format
