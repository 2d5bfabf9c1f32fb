-- The findings that the script has not dealt with yet: gpu.check and gpu.take_findings.

---@type table, gpuharness.native, gpuharness.patterns
local gpu, native, pattern = ...
local error, ipairs, table = error, ipairs, table

---@class gpuharness.pending
local findings = {}

---Accepts the findings of the operations from `from` up to `to`.
---@class gpuharness.allowance
---@field fields table<string, any>
---@field from integer
---@field to integer

---@type gpuharness.report[]
local pending = {}
---@type gpuharness.allowance[]
local allowances = {}
local allowed_count = 0

---@param reports gpuharness.report[]
function findings.put_back(reports) table.move(reports, 1, #reports, #pending + 1, pending) end

---Removes and returns those for which `chosen` holds.
---@param chosen fun(report: gpuharness.report, operation: integer): boolean?
---@return gpuharness.report[]
function findings.remove(chosen)
  findings.put_back(native.new_findings())
  local removed, kept = {}, {}
  for _, report in ipairs(pending) do
    local list = chosen(report, native.cause(report) or 0) and removed or kept
    list[#list + 1] = report
  end
  pending = kept
  return removed
end

---@param report gpuharness.report
---@param operation integer
---@return boolean
local function is_allowed(report, operation)
  if not pattern.is_finding(report.kind) then return false end
  for _, allowance in ipairs(allowances) do
    local in_scope = operation >= allowance.from and operation < allowance.to
    if in_scope and pattern.matches(allowance.fields, report) then return true end
  end
  return false
end

---Removes and returns all that are not allowed, or those of the operations from `from` on.
---@param from? integer
---@return gpuharness.report[]
function findings.take(from)
  allowed_count = allowed_count + #findings.remove(is_allowed)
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

---@param allowance gpuharness.allowance
function findings.allow(allowance) allowances[#allowances + 1] = allowance end

function native.take_verdict()
  local left = findings.take()
  local count = allowed_count
  allowed_count = 0
  return left, count
end

return findings
