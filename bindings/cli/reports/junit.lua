-- JUnit XML: a testsuite for each file.
local failures = require "common.failures"
local file = require "reports.file"
local format = require "reports.format"
local sys = require "sys"

local junit = {}

local ENTITIES = {
  ["&"] = "&amp;", ["<"] = "&lt;", [">"] = "&gt;", ['"'] = "&quot;", ["\n"] = "&#10;", ["\t"] = "&#9;",
}

local function escape(text)
  return (sys.printable(text):gsub("[&<>]", ENTITIES))
end

-- `attributes` alternates names and values; false leaves one out. `content` is XML already.
local function element(name, attributes, content)
  local parts = { "<", name }
  for position = 1, #attributes, 2 do
    local value = attributes[position + 1]
    if value then
      parts[#parts + 1] = (' %s="%s"'):format(attributes[position], escape(tostring(value)):gsub('["\n\t]', ENTITIES))
    end
  end
  return table.concat(parts) .. (content and content ~= "" and (">%s</%s>\n"):format(content, name) or "/>\n")
end

-- The xUnit schema has no place for a test's file and line, nor for the number of all skips.
local function is_full(run)
  return run.options.junit_style ~= "xunit"
end

local function test_case(run, result)
  local content, first = "", result.failures[1]
  if first then
    local text = format.failures(result, "") .. (result.command and "repeat with: " .. result.command or "")
    content = element("failure", { "type", first.kind, "message", first.text:match "[^\n]*" }, escape(text))
  end
  if result.reason then content = element("skipped", { "message", result.reason }) end
  if result.output ~= "" then content = content .. element("system-out", {}, escape(result.output)) end
  local warnings = table.concat(result.warnings, "\n")
  if warnings ~= "" then content = content .. element("system-err", {}, escape(warnings)) end
  return element("testcase", {
    "name", format.name(result), "classname", result.file, "file", is_full(run) and result.file,
    "line", is_full(run) and result.line or false, "time", ("%.3f"):format(result.seconds),
  }, content ~= "" and "\n" .. content)
end

local function totals(name, results, has_skipped)
  local counts, seconds = { passed = 0, failed = 0, skipped = 0 }, 0
  for _, result in ipairs(results) do
    counts[result.status], seconds = counts[result.status] + 1, seconds + result.seconds
  end
  return {
    "name", name, "tests", #results, "failures", counts.failed, "errors", 0,
    "skipped", has_skipped and counts.skipped, "time", ("%.3f"):format(seconds),
  }
end

local function properties(run)
  local function property(name, value) return element("property", { "name", name, "value", value }) end
  return element("properties", {}, "\n" .. property("device", format.device_id(run.device))
    .. property("device_name", run.device.name) .. property("checks", format.checks(run.device))
    .. property("seed", run.options.seed) .. property("strict", tostring(run.options.strict == true))
    .. (run.unassembled[1] and property("unassembled", format.unassembled(run)) or ""))
end

local function test_suite(run, results)
  local parts = { "\n", run.device and properties(run) or "" }
  for _, result in ipairs(results) do parts[#parts + 1] = test_case(run, result) end
  local name, warnings = results[1] and results[1].file or "gpuharness", {}
  for _, warning in ipairs(run.warnings) do
    if (warning.file or name) == name then table.insert(warnings, warning.text) end
  end
  if warnings[1] then parts[#parts + 1] = element("system-err", {}, escape(table.concat(warnings, "\n"))) end
  return element("testsuite", totals(name, results, true), table.concat(parts))
end

-- A run that was cut short must not look green.
local function results_of(run)
  local results = table.move(run.results, 1, #run.results, 1, {})
  if run.problem and run.counts.failed == 0 then
    table.insert(results, {
      file = "gpuharness", name = "(run)", status = "failed", failures = { failures.new("not_run", run.problem) },
      output = "", warnings = {}, seconds = 0,
    })
  end
  return results
end

local function document(run)
  local results, groups, by_file = results_of(run), {}, {}
  for _, result in ipairs(results) do
    if not by_file[result.file] then
      by_file[result.file] = {}
      table.insert(groups, by_file[result.file])
    end
    table.insert(by_file[result.file], result)
  end
  local parts = { "\n" }
  for _, group in ipairs(groups[1] and groups or { {} }) do parts[#parts + 1] = test_suite(run, group) end
  return '<?xml version="1.0" encoding="UTF-8"?>\n'
    .. element("testsuites", totals("gpuharness", results, is_full(run)), table.concat(parts))
end

---@param path string
---@return host.reporter
function junit.new(path)
  file.check(path)
  return { finish = function(run) file.write(path, document(run)) end }
end

return junit
