-- Reasons for a test to fail.
local failures = {}

--- An error, finding or fault of the runtime, with all its fields; or one of the runner's own kinds.
---@class host.failure
---@field kind string
---@field message string
---@field text string as users read it
---@field where string? the script's line
---@field file string? the kernel's source
---@field line integer?
---@field fixture string? the fixture in which it happened
---@field occurrences integer? how many failures it stands for, if more than one
---@field count integer? of the accesses that it stands for
---@field operation integer? the queued operation that caused it; only the worker has this

--- How one step of a worker ended.
---@class host.outcome
---@field failures host.failure[]
---@field skip string? the reason
---@field allowed integer? findings that gpu.allow accepted
---@field skipped_cases integer? of sweeps
---@field lost boolean? whether the device is lost

---@param kind string
---@param message string
---@param where string?
---@return host.failure
function failures.new(kind, message, where)
  local text = kind .. ": " .. message:gsub("\n+$", ""):gsub("\n", "\n  ")
  if where and not message:find(where:sub(-40), 1, true) then text = text .. "\n  at " .. where end
  return { kind = kind, message = message, text = text, where = where }
end

--- Adds the counts of allowed findings and skipped cases.
---@param total { allowed: integer?, skipped_cases: integer? }
---@param part { allowed: integer?, skipped_cases: integer? }
function failures.add_counts(total, part)
  total.allowed = (total.allowed or 0) + (part.allowed or 0)
  total.skipped_cases = (total.skipped_cases or 0) + (part.skipped_cases or 0)
end

--- Adds to `outcome` what a later step of the same test gave.
---@param outcome host.outcome
---@param later host.outcome
function failures.merge(outcome, later)
  table.move(later.failures, 1, #later.failures, #outcome.failures + 1, outcome.failures)
  failures.add_counts(outcome, later)
end

return failures
