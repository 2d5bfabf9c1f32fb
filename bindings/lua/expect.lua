-- gpu.expect and gpu.requires.

---@type table, gpuharness.native, gpuharness.patterns, gpuharness.pending
local gpu, native, pattern, findings = ...
local error, ipairs, math, pcall, select, tostring, type = error, ipairs, math, pcall, select, tostring, type

---@param fields table<string, any>
local function skip_unless_detected(fields)
  local missing = pattern.beyond_device(fields)
  if not missing then return end
  local device = gpu.device()
  native.skip(("%s:%d does not detect %s with the checks in force"):format(device.backend, device.ordinal, missing))
end

function gpu.requires(...)
  pattern.require(select("#", ...) > 0, "requires needs at least one kind")
  local all, reason = {}, nil
  for i = 1, select("#", ...) do
    local wanted = select(i, ...)
    if type(wanted) == "userdata" or type(wanted) == "table" and wanted.arch ~= nil then
      reason = native.cannot_run(wanted) or reason
    else
      all[#all + 1] = pattern.parse(wanted)
    end
  end
  if reason then native.skip(reason) end
  for _, fields in ipairs(all) do skip_unless_detected(fields) end
end

---@param reports gpuharness.report[]
---@return gpuharness.report?
local function lowest(reports)
  local best = reports[1]
  for _, report in ipairs(reports) do
    if (report.byte_offset or math.maxinteger) < (best.byte_offset or math.maxinteger) then best = report end
  end
  return best
end

---Collects what matches, and which operations that came from.
---@class gpuharness.matches
---@field fields table<string, any>
---@field from integer The first operation that counts.
---@field operations table<integer, boolean>
---@field error? gpuharness.report The first that was raised.

---@param matches gpuharness.matches
---@param report gpuharness.report
---@return boolean
local function accept(matches, report)
  if not pattern.matches(matches.fields, report) then return false end
  local operation = native.cause(report) or 0
  if operation > 0 then matches.operations[operation] = true end
  return true
end

---Whether a report from the list of findings says that others were dropped. No one can have expected those.
---@param report gpuharness.report
---@return boolean
local function stands_for_dropped(report) return report.kind == "unsupported" end

---Whether something that was raised counts as the doing of the function under test.
---@param matches gpuharness.matches
---@param report gpuharness.report
---@param is_own boolean The function raised it, not the wait after it.
---@return boolean
local function is_in_scope(matches, report, is_own)
  local operation = native.cause(report) or 0
  if operation == 0 or operation >= matches.from then return true end
  -- Findings of earlier work count only if the function queued none of its own, as with gpu.check.
  return is_own and not (pattern.is_finding(report.kind) and native.activity_since(matches.from))
end

---Returns the error again if nothing in it matches. Findings that were raised beside a match go back on the list.
---@param matches gpuharness.matches
---@param raised? gpuharness.report
---@param is_own boolean
---@return gpuharness.report?
local function accept_raised(matches, raised, is_own)
  if not raised then return nil end
  local matched, others = {}, {}
  for _, report in ipairs(raised.findings or { raised }) do
    local counts = is_in_scope(matches, report, is_own) and not (raised.findings and stands_for_dropped(report))
    local list = counts and accept(matches, report) and matched or others
    list[#list + 1] = report
  end
  if #matched == 0 then return raised end
  matches.error = matches.error or lowest(matched)
  findings.put_back(others)
  return nil
end

---@param fields table<string, any>
---@param from integer
local function raise_not_found(fields, from)
  local _, may_have_raced, had_unchecked_slice = native.activity_since(from)
  local is_about_bounds = (fields.kind or "oob_"):find "^oob_" or fields.kind == "use_after_free"
  if had_unchecked_slice and native.detects_kind "oob_read" and is_about_bounds then
    native.skip("a slice or an access that a GPU cannot check needs the emulator's bounds check")
  end
  if had_unchecked_slice and (fields.kind or "oob_write") == "oob_write" then
    native.skip("the bounds of a slice need the emulator's bounds check")
  end
  if may_have_raced and fields.kind == "stream_race" then
    native.skip("without the emulator's race check, this stream_race cannot be told from work split in chunks")
  end
  local others = findings.remove(function(_, operation) return operation >= from end)
  findings.put_back(others)
  local message = "expected " .. pattern.show(fields) .. ", but "
  native.raise("not_found", message .. (others[1] and "found only\n" .. tostring(others[1]) or "nothing was found"))
end

function gpu.expect(wanted, fn)
  local fields = pattern.parse(wanted)
  pattern.require(type(fn) == "function", "argument 2 of expect must be a function")
  skip_unless_detected(fields)
  local from = native.mark()
  local _ <close> = findings.expect(fields)
  local ok, raised = pcall(fn)
  if not ok and not native.cause(raised) then error(raised, 0) end

  local matches = { fields = fields, from = from, operations = {} }
  local unmatched = accept_raised(matches, not ok and raised or nil, true)
  local late = accept_raised(matches, native.check(), false)
  local found = findings.remove(function(report, operation)
    return operation >= from and not stands_for_dropped(report) and accept(matches, report)
  end)
  local match = matches.error or lowest(found)

  if not native.is_strict() then
    findings.remove(function(report, operation)
      return matches.operations[operation] and pattern.is_finding(report.kind)
    end)
    -- Comparing what is undefined gives both a finding and a mismatch.
    local is_symptom = unmatched and unmatched.kind == "mismatch" and matches.operations[native.cause(unmatched)]
    if is_symptom then unmatched = nil end
  end
  -- A gate that stays closed is for the end of the test to judge.
  if late and late.kind == "deadlock" and late.kernel == nil and (match or unmatched) then late = nil end
  if unmatched and late then findings.put_back { late } end
  findings.raise_if(unmatched or late)
  if not match then raise_not_found(fields, from) end
  return match
end
