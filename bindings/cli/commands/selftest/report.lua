-- The selftest's table: a row for each defect, from the results of planting it and of running its correct twin.
local defects = require "commands.selftest.defects"
local format = require "reports.format"
local stdout = require "common.stdout"

local report = {}

local COLOURS = { caught = "green", ["not detectable"] = "faint" }

---@param defect selftest.defect
---@param planted host.result?
---@param twin host.result?
---@return string verdict
---@return host.result? culprit
local function judge(defect, planted, twin)
  if not (planted and twin) then return "not run" end
  if twin.status ~= "passed" then return "false alarm", twin end
  if planted.status == "passed" then return "caught" end
  return planted.status == "skipped" and defect.needs and "not detectable" or "missed", planted
end

local function print_row(paint, defect, verdict, culprit)
  stdout.line(("  %-42s %-20s %s"):format(defect.what, defect.report.kind, paint(COLOURS[verdict] or "red", verdict)))
  if culprit and not COLOURS[verdict] then stdout.write(format.failures(culprit, "      ")) end
end

local function summary(counts)
  local line = ("%d caught, %d missed, %d not detectable")
    :format(counts.caught, counts.missed, counts["not detectable"])
  if counts["false alarm"] > 0 then line = line .. ", " .. format.count(counts["false alarm"], "false alarm") end
  return counts["not run"] > 0 and ("%s, %d not run"):format(line, counts["not run"]) or line
end

---@class selftest.reporter: host.reporter
---@field passed boolean? set at the end

---@param options host.options
---@return selftest.reporter
function report.new(options)
  local self, by_name, paint = {}, {}, format.painter(io.stdout)
  local checks_bounds = true

  function self.opened(run)
    checks_bounds = format.checks(run.device):find "bounds" ~= nil
    stdout.line(format.banner(run.device, options))
  end

  function self.result(result)
    by_name[result.name] = result
    if not result.name:find "^test_" then stdout.write(format.failures(result, "  ")) end
  end

  function self.finish()
    local counts = { caught = 0, missed = 0, ["not detectable"] = 0, ["false alarm"] = 0, ["not run"] = 0 }
    local listed = 0
    for number, defect in ipairs(defects) do
      if checks_bounds or not defect.tries_bounds_check then
        local verdict, culprit =
          judge(defect, by_name[("test_defect_%03d"):format(number)], by_name[("test_twin_%03d"):format(number)])
        counts[verdict], listed = counts[verdict] + 1, listed + 1
        print_row(paint, defect, verdict, culprit)
      end
    end
    stdout.line(summary(counts))
    self.passed = counts.caught + counts["not detectable"] == listed
  end

  return self
end

return report
