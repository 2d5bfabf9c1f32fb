-- Remembers the first value of each global test and each method, so that one that a loop or a namesake replaces can
-- be missed later. Only `__newindex` is used, which stores as usual: the tables hold what they would have held.
local outline = require "common.outline"

---@class host.overwrites
---@field private first { name: string, fn: function }[]
---@field private metatables table<table, { metatable: table, hook: function }> ours, by the table that has it
local Overwrites = {}
Overwrites.__index = Overwrites

function Overwrites:note(class, key, value)
  if not outline.is_test_name(key) then return end
  if type(value) == "function" then
    table.insert(self.first, { name = class and class .. "." .. key or key, fn = value })
  elseif type(value) == "table" and not class then
    for method, fn in next, value do self:note(key, method, fn) end
    self:watch(value, key)
  end
end

function Overwrites:watch(container, class)
  if debug.getmetatable(container) then return end
  local metatable = {}
  function metatable.__newindex(target, key, value)
    rawset(target, key, value)
    if rawequal(target, container) then self:note(class, key, value) end
  end
  self.metatables[container] = { metatable = metatable, hook = metatable.__newindex }
  setmetatable(container, metatable)
end

--- Takes the metatables off again, but for what the script has put in them.
---@return { name: string, fn: function }[] first
function Overwrites:stop()
  for container, ours in pairs(self.metatables) do
    local metatable = ours.metatable
    if metatable.__newindex == ours.hook then metatable.__newindex = nil end
    if debug.getmetatable(container) == metatable and not next(metatable) then setmetatable(container, nil) end
  end
  return self.first
end

---@return host.overwrites
function Overwrites.start()
  local self = setmetatable({ first = {}, metatables = {} }, Overwrites)
  self:watch(_G)
  return self
end

return Overwrites
