-- Holds a call to the types in the Lua reference, which is written apart from the code that checks arguments.
local gpu = require "gpuharness"
local reference = dofile "../../bindings/cli/common/reference.lua"

local signatures = {}

---@type string[]
local texts = {}
local folder = debug.getinfo(1, "S").source:match "^@(.-)[^/]*$" .. "../../bindings/lua/meta/"
for name in ("api debugger device findings kernel memory stream transfer_guard triton"):gmatch "%S+" do
  local file <close> = assert(io.open(folder .. name .. ".lua"))
  table.insert(texts, file:read "a")
end
local book = reference.parse(texts)
local metatables = debug.getregistry()

-- The reference's entry for each function and method, and the class of a method's `self`.
local entry_of, class_of = {}, {}
for _, class in ipairs(book) do
  local methods = metatables[class.name] and metatables[class.name].__methods
  local functions = methods or class.name == "gpuharness" and gpu or class.name == "gpuharness.triton" and gpu.triton
  for _, entry in ipairs(functions and reference.entries_of(book, class) or {}) do
    local fn = functions[entry.name]
    entry_of[fn] = entry
    -- Arrays and buffers share a method.
    if methods then class_of[fn] = class_of[fn] and class_of[fn] .. "|" .. class.name or class.name end
  end
end

---@param value any
---@return boolean
local function is_closed(value) return type(value) == "userdata" and tostring(value):find " %(closed%)$" ~= nil end

---Only the outermost type is looked at: any table passes for a list or for options.
---@param value any
---@param union string
---@return boolean
local function has_type(value, union)
  union = union:gsub("fun%b()", "function"):gsub("%b()%[%]", "table"):gsub("%b{}", "table"):gsub("%b<>", "")
  if value == nil then return union:find "%?$" ~= nil end
  for name in union:gsub("[:?][^|]*", ""):gmatch "[^|%s]+" do
    local fits
    if metatables[name] then
      fits = debug.getmetatable(value) == metatables[name]
    elseif book[name] and book[name].definition then
      fits = has_type(value, book[name].definition)
    elseif book[name] or name:find "%[%]$" then
      fits = type(value) == "table"
    elseif name == "integer" then
      fits = type(value) == "number" and math.tointeger(value)
    else
      fits = name == type(value) or type(value) == "string" and name == '"' .. value .. '"'
    end
    if fits then return true end
  end
  return false
end

---Arguments beyond the last parameter are let through, as is usual in Lua.
---@param parameters { name: string, type: string }[]
---@param ... any
---@return string? parameter The first that does not get what it takes.
local function first_misfit(parameters, ...)
  local repeats = parameters[1] and parameters[#parameters].name == "..."
  for position = 1, repeats and math.max(select("#", ...), #parameters - 1) or #parameters do
    local parameter, value = parameters[math.min(position, #parameters)], select(position, ...)
    if is_closed(value) or not has_type(value, parameter.type .. parameter.name:match "%??$") then
      return ("%s for %s"):format(is_closed(value) and tostring(value) or type(value), parameter.name)
    end
  end
  return nil
end

---@param entry table
---@param ... any
---@return string?
local function misfit_of_every_form(entry, ...)
  for _, overload in ipairs(entry.overloads) do
    local parameters = {}
    for name, union in overload:match "%b()":gmatch "([%w_]+%??): ([^,)]+)" do
      table.insert(parameters, { name = name, type = union })
    end
    if not first_misfit(parameters, ...) then return nil end
  end
  return first_misfit(entry.params, ...)
end

---Why the reference does not allow a call; nil if it does, or if `fn` is not in it.
---@param fn function
---@param ... any
---@return string?
function signatures.objection(fn, ...)
  local entry, self = entry_of[fn], ...
  if not entry then return nil end
  local misfit
  if not entry.is_method then
    misfit = misfit_of_every_form(entry, ...)
  elseif not has_type(self, class_of[fn]) or is_closed(self) and entry.name ~= "close" then
    misfit = (is_closed(self) and tostring(self) or type(self)) .. " for self"
  else
    misfit = misfit_of_every_form(entry, select(2, ...))
  end
  return misfit and ("%s took %s"):format(reference.full_name(entry), misfit)
end

return signatures
