-- The findings that the script has not dealt with yet: gpu.check and gpu.take_findings.

---@type table, gpuharness.native, gpuharness.patterns
local gpu, native, pattern = ...
local error, ipairs, math, pairs, setmetatable, table = error, ipairs, math, pairs, setmetatable, table

---@class gpuharness.pending
local findings = {}

---As many as the runtime keeps.
local MAX_PENDING = 100000

---Accepts the findings of the operations from `from` up to `to`.
---@class gpuharness.allowance
---@field fields table<string, any>
---@field ignored? table<string, boolean> Fields that the device cannot report.
---@field from integer
---@field to integer

---@type gpuharness.report[]
local pending = {}
---The listed findings that gpu.allow has accepted. One stays listed only while a gpu.expect is looking for it.
---@type table<gpuharness.report, boolean>
local is_allowed = setmetatable({}, { __mode = "k" })
local allowed_count = 0
---What each gpu.expect under way is looking for.
---@type table<table, true>
local expected = {}
---In the order of `from`. A closed one stays while work that it covers may yet have findings.
---@type gpuharness.allowance[]
local allowances = {}

---Whether it accepts all that the report stands for. If it matches and does not, also why.
---@param allowance gpuharness.allowance
---@param report gpuharness.report
---@return boolean, string?
local function covers(allowance, report)
  local fields = allowance.fields
  if not pattern.matches(fields, report, allowance.ignored) then return false end
  local varying = pattern.varying_field(fields, report)
  if varying then
    local objection = "gpu.allow %s names one %s, but this finding stands for several"
    return false, objection:format(pattern.show(fields), varying)
  end
  if not allowance.ignored or pattern.matches(fields, report) then return true end
  local doubt = ("gpu.allow %s may cover more than it names: this device does not tell the %s of %s")
    :format(pattern.show(fields), table.concat(pattern.sorted_keys(allowance.ignored), " or "), report.kind)
  return not native.was_strict(report), doubt
end

---@param candidates gpuharness.allowance[]
---@param report gpuharness.report
---@return boolean
local function judge(candidates, report)
  local doubt, objection
  for _, allowance in ipairs(candidates) do
    local accepts, remark = covers(allowance, report)
    if accepts and not remark then return true end
    if accepts then doubt = remark else objection = objection or remark end
  end
  if doubt then
    native.warn(("%s\n  at %s\n  --strict makes this a failure"):format(doubt, report.where or "the end of the test"))
  elseif objection then
    native.note(report, objection)
  end
  return doubt ~= nil
end

---@param list gpuharness.allowance[]
---@param operation integer
---@return gpuharness.allowance[] list Without those that ended before the operation.
local function lasting_until(list, operation)
  local kept = {}
  for _, allowance in ipairs(list) do
    if operation < allowance.to then kept[#kept + 1] = allowance end
  end
  return kept
end

---@param report gpuharness.report
---@return boolean
local function is_expected(report)
  for expectation in pairs(expected) do
    if pattern.matches(expectation.fields, report) then return true end
  end
  return false
end

---Whether a finding that is just arising will be allowed, or is being expected.
---@param report gpuharness.report
---@return boolean
function findings.is_foreseen(report)
  local operation = native.cause(report) or 0
  for _, allowance in ipairs(pattern.can_be_allowed(report.kind) and allowances or {}) do
    local is_in_force = allowance.to == math.maxinteger or allowance.from <= operation and operation < allowance.to
    if is_in_force and pattern.matches(allowance.fields, report) then return true end
  end
  return is_expected(report)
end

---Brings in the runtime's findings. They come in the order of their operations, so one pass over the allowances serves.
local function fetch()
  local open, next_to_open = {}, 1
  for _, report in ipairs(native.new_findings()) do
    if pattern.can_be_allowed(report.kind) then
      local operation = native.cause(report) or 0
      while allowances[next_to_open] and allowances[next_to_open].from <= operation do
        open[#open + 1], next_to_open = allowances[next_to_open], next_to_open + 1
      end
      open = lasting_until(open, operation)
      is_allowed[report] = judge(open, report) or nil
    end
    if is_allowed[report] and not is_expected(report) then
      allowed_count = allowed_count + 1
    else
      pending[#pending + 1] = report
    end
  end
end

function native.make_room()
  if allowances[1] and #pending < MAX_PENDING then fetch() end
end

---Accepts the findings of what is queued from now on.
---@param fields table<string, any>
---@return gpuharness.allowance
function findings.allow(fields)
  local allowance = { fields = fields, ignored = pattern.unreportable(fields), from = native.mark(),
    to = math.maxinteger }
  allowances[#allowances + 1] = allowance
  return allowance
end

---@param allowance gpuharness.allowance
function findings.close(allowance)
  allowance.to = native.mark()
  if native.has_held_work() or #pending >= MAX_PENDING then return end
  fetch()
  allowances = lasting_until(allowances, allowance.to)
end

---Forgets one that was left open, once the verdict on its work is taken.
---@param allowance gpuharness.allowance
function findings.abandon(allowance)
  allowance.to = 0
  allowances = lasting_until(allowances, 0)
end

local Expectation = { __close = function(self) expected[self] = nil end }

---Keeps the findings that match on the list even if they are allowed, until the result is closed.
---@param fields table<string, any>
---@return table
function findings.expect(fields)
  local expectation = setmetatable({ fields = fields }, Expectation)
  expected[expectation] = true
  return expectation
end

---@param reports gpuharness.report[]
function findings.put_back(reports) table.move(reports, 1, #reports, #pending + 1, pending) end

---Removes and returns those for which `chosen` holds.
---@param chosen fun(report: gpuharness.report, operation: integer): boolean?
---@return gpuharness.report[]
function findings.remove(chosen)
  fetch()
  local removed, kept = {}, {}
  for _, report in ipairs(pending) do
    local list = chosen(report, native.cause(report) or 0) and removed or kept
    list[#list + 1] = report
  end
  pending = kept
  return removed
end

---Removes and returns all that are not allowed, or those of the operations from `from` on.
---@param from? integer
---@return gpuharness.report[]
function findings.take(from)
  local allowed = findings.remove(function(report) return is_allowed[report] end)
  allowed_count = allowed_count + #allowed
  return findings.remove(function(_, operation) return operation >= (from or 0) end)
end

---One error for a list: it has the fields of the first, prints them all, and lists them as `findings`.
---@param reports gpuharness.report[]
---@return gpuharness.report?
function findings.as_error(reports)
  if #reports == 0 then return nil end
  local raised = native.chain(reports)
  native.attach(raised, "findings", reports)
  return raised
end

---@param failure? gpuharness.report
function findings.raise_if(failure)
  if failure then error(failure, 0) end
end

function gpu.take_findings()
  findings.raise_if(native.check())
  return findings.take()
end

function gpu.check() findings.raise_if(findings.as_error(gpu.take_findings())) end

function native.take_verdict()
  local left = findings.take()
  local count = allowed_count
  allowed_count = 0
  if not native.has_held_work() then allowances = lasting_until(allowances, math.maxinteger - 1) end
  return left, count
end

return findings
