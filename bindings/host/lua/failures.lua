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

--- How one step of a worker ended.
---@class host.outcome
---@field failures host.failure[]
---@field skip string? the reason
---@field allowed integer? findings that gpu.allow accepted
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

--- Adds to `outcome` what a later step of the same test gave.
---@param outcome host.outcome
---@param later host.outcome
function failures.merge(outcome, later)
  table.move(later.failures, 1, #later.failures, #outcome.failures + 1, outcome.failures)
  outcome.allowed = (outcome.allowed or 0) + (later.allowed or 0)
end

return failures
