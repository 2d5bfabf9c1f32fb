-- One bug is one report, however many launches hit it. Only verdicts are merged: a script sees every finding.
local repeats = {}

local function place_of(report)
  if not report then return "" end
  local parts = { report.kernel or "", report.file or "", report.line or 0, report.where or "", report.config or "" }
  for _, call in ipairs(report.callers or {}) do parts[#parts + 1] = place_of(call) end
  return table.concat(parts, "\0") .. "\0" .. place_of(report.other)
end

-- A loop that allocates gets a new number for each unnamed buffer, so those are told apart by their line.
local function buffer_of(failure)
  local class = (failure.buffer or ""):match "^(%l+)#%d+$"
  return class and class .. (failure.message:match "allocated at [^\n]-:%d+" or "") or failure.buffer or ""
end

-- A macro puts several calls of the Runtime API on one line, and one call can be misused in several ways.
local function call_of(failure)
  local call = failure.message:match "^cuda%w+"
  if call and failure.kind == "invalid_argument" then return (failure.message:gsub("%d[%xx]*", "")) end
  return call or ""
end

-- Offsets and threads are left out, since they follow the sizes.
local function bug_of(failure)
  local has_place = failure.kernel or failure.buffer
  return table.concat({
    failure.kind, failure.fixture or "", failure.space or "", buffer_of(failure),
    has_place and place_of(failure) .. call_of(failure) or failure.text,
  }, "\0")
end

local function copy_of(failure)
  local copy = {}
  for key, value in pairs(failure) do copy[key] = value end
  copy.operation = nil
  return copy
end

--- The first failure of each bug, with `occurrences` if it came again. The list is left as it is.
---@param list host.failure[]
---@return host.failure[]
function repeats.merge(list)
  local merged, first_of, seen_in_operation = {}, {}, {}
  for _, failure in ipairs(list) do
    local bug = bug_of(failure)
    -- Two findings of one launch are never merged: without line numbers, two instructions look alike.
    if failure.operation then
      local key = bug .. "\0" .. failure.operation
      seen_in_operation[key] = (seen_in_operation[key] or 0) + 1
      bug = bug .. "\0" .. seen_in_operation[key]
    end
    local first = first_of[bug]
    if first then
      first.occurrences = (first.occurrences or 1) + 1
      first.count = first.count and first.count + (failure.count or 1)
    else
      first_of[bug] = copy_of(failure)
      table.insert(merged, first_of[bug])
    end
  end
  for _, first in ipairs(merged) do
    if first.occurrences then
      local wording = first.kernel and not first.stream and "in %d launches" or "%d times"
      first.text = ("%s\n  found %s; this is the first"):format(first.text, wording:format(first.occurrences))
    end
  end
  return merged
end

return repeats
