-- gpu.allow and gpu.strict. Each lasts for a function, or until it is closed, or until the test, class or file that
-- opened it ends.

---@type table, gpuharness.native, gpuharness.patterns, gpuharness.pending
local gpu, native, pattern, findings = ...
local pairs, setmetatable, table, type = pairs, setmetatable, table, type

---@class gpuharness.scope
---@field label fun(): string
---@field on_close? fun(is_abandoned: boolean)
---@field owner table<gpuharness.scope, true>
local Scope = { __name = "gpuharness.scope", __members = { "close" } }
Scope.__index = Scope

---@param scope gpuharness.scope
---@param is_abandoned boolean Its owner has ended, and the verdict on that is taken.
local function finish(scope, is_abandoned)
  local on_close = scope.on_close
  if not on_close then return end
  on_close(is_abandoned)
  scope.on_close, scope.owner[scope] = nil, nil
end

function Scope:close() finish(self, false) end

Scope.__close = Scope.close

---@return string
function Scope:__tostring() return self.label() end

---The open scopes of the whole run, then those of each file, class and test that is under way.
---@type table<gpuharness.scope, true>[]
local owners = { {} }

function native.open_scope() owners[#owners + 1] = {} end

function native.close_scope()
  for scope in pairs(table.remove(owners)) do finish(scope, true) end
end

---Calls `fn` inside a new scope and returns its results; without one, returns the scope.
---@param fn? function
---@param label fun(): string
---@param on_close fun(is_abandoned: boolean)
---@return any ...
local function enter(fn, label, on_close)
  local owner = owners[#owners]
  local scope = setmetatable({ label = label, on_close = on_close, owner = owner }, Scope)
  owner[scope] = true
  if not fn then return scope end
  local _ <close> = scope
  return fn()
end

function gpu.allow(wanted, fn)
  local fields = pattern.parse(wanted)
  pattern.require(not fields.kind or pattern.can_be_allowed(fields.kind),
    "%s is raised, not recorded, so it cannot be allowed; use gpu.expect", fields.kind)
  pattern.require(fn == nil or type(fn) == "function", "argument 2 of allow must be a function")
  local allowance = findings.allow(fields)
  return enter(fn, function() return "allow_scope " .. pattern.show(fields) end, function(is_abandoned)
    if is_abandoned then findings.abandon(allowance) else findings.close(allowance) end
  end)
end

function gpu.strict(fn)
  pattern.require(fn == nil or type(fn) == "function", "argument 1 of strict must be a function")
  native.begin_strict()
  return enter(fn, function() return "strict_scope" end, native.end_strict)
end
