-- Progress and results for people: a mark for each test as it ends, and failures and skips in full at once.
local format = require "reports.format"
local stdout = require "common.stdout"
local sys = require "sys"

local console = {}

local MARKS_IN_A_LINE, FAILURES_RECALLED = 50, 20

---@class host.console
---@field file string? whose line of marks is open
---@field marks integer
---@field has_status boolean?
---@field verbose boolean?
---@field takes_escapes boolean
---@field paint fun(colour: string, text: string): string
local Console = {}
Console.__index = Console

function Console:write(...)
  if self.has_status then stdout.write "\27[K" end
  self.has_status = false
  stdout.write(...)
end

function Console:end_line()
  self:write(self.file and "\n" or "")
  self.file = nil
end

function Console:write_lines(...)
  self:end_line()
  self:write(...)
end

function Console:open_line(file)
  if self.file == file and self.marks < MARKS_IN_A_LINE then return end
  self:write_lines(format.one_line(file), " ")
  self.file, self.marks = file, 0
end

-- After the cursor, and cut off at the margin; the next write erases it.
function Console:show_status(text)
  if not self.takes_escapes then return end
  self:write("\0277\27[?7l", self.file and " " or "", self.paint("faint", text), "\27[?7h\0278")
  self.has_status = true
end

function Console:show_pass(result, time)
  if self.verbose then
    self:write_lines(self.paint("green", "PASS"), " ", format.title(result), time, "\n")
    self:write(format.output(result.output, "  "))
  else
    self:open_line(result.file)
    self:write(self.paint("green", "."))
    self.marks = self.marks + 1
  end
end

function Console:show_result(result)
  local time = self.verbose and format.time(result) or ""
  if result.status == "passed" then return self:show_pass(result, time) end
  if result.status == "skipped" then
    local reason = format.one_line(result.reason)
    return self:write_lines(self.paint("yellow", "SKIP"), " ", format.title(result), ": ", reason, time, "\n")
  end
  self:write_lines(self.paint("red", "FAIL"), " ", format.title(result), " (", result.device, ")", time, "\n",
    format.details(result, "  "))
end

function Console:recall_failures(run)
  if run.counts.failed < 2 then return end
  local shown = 0
  self:write "Failures:\n"
  for _, result in ipairs(run.results) do
    if result.status == "failed" and shown < FAILURES_RECALLED then
      shown = shown + 1
      self:write("  ", format.title(result), " (", result.failures[1].kind, ")\n")
    end
  end
  if shown < run.counts.failed then self:write(("  and %d more\n"):format(run.counts.failed - shown)) end
end

function Console:finish(run)
  self:end_line()
  self:recall_failures(run)
  local lines = format.summary(run)
  lines[#lines] = self.paint((run.counts.failed > 0 or run.problem) and "red" or "green", lines[#lines])
  self:write(table.concat(lines, "\n"), "\n")
end

---@param options host.options
---@return host.reporter
function console.new(options)
  local self = setmetatable({
    verbose = options.verbose, paint = format.painter(io.stdout), takes_escapes = format.takes_escapes(io.stdout),
  }, Console)
  local running = ""
  return {
    opened = function(run) self:write("gpuharness ", sys.version, ": ", format.banner(run.device, options), "\n") end,
    starting = function(file, test)
      if not self.takes_escapes then return end
      running = format.one_line(self.file == file.path and test.name or file.path .. ": " .. test.name) .. " "
      self:show_status(running)
    end,
    status = function(text) self:show_status(running .. text) end,
    result = function(result)
      running = ""
      self:show_result(result)
    end,
    passed_step = function(file, name, output)
      if not self.verbose or output == "" then return end
      self:write_lines(format.one_line(file.path .. ": " .. name), "\n", format.output(output, "  "))
    end,
    warning = function(text)
      self:end_line()
      io.stderr:write(text, "\n")
    end,
    pause = function() self:end_line() end,
    finish = function(run) self:finish(run) end,
  }
end

return console
