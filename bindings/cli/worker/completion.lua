-- The names that can follow what has been typed. It indexes values, and calls none.
local completion = {}

local INHERITANCE_LIMIT = 10

local function get(value, key)
  local readable, field = pcall(function() return value[key] end)
  if readable then return field end
end

--- The names of a value's fields and methods.
---@param value any
---@return string[]
function completion.members(value)
  local found, names = {}, {}
  for _ = 1, INHERITANCE_LIMIT do
    local metatable = debug.getmetatable(value) or {}
    for key in next, type(value) == "table" and value or {} do found[key] = true end
    for _, name in ipairs(rawget(metatable, "__members") or {}) do found[name] = true end
    value = rawget(metatable, "__index")
    if type(value) ~= "table" then break end
  end
  for name in pairs(found) do
    if type(name) == "string" and name:find "^[%a_][%w_]*$" then names[#names + 1] = name end
  end
  table.sort(names)
  return names
end

---@param typed string the line, up to the cursor
---@param scope table
---@return string[]
function completion.names(typed, scope)
  local chain = typed:match "[%w_.:]*$":gsub("^.*%.%.", "")
  local path, separator, start = chain:match "^(.-)([.:]?)([%w_]*)$"
  if path == "" and separator ~= "" or path:find ":" then return {} end
  local value, names = scope, {}
  for key in path:gmatch "[^.]+" do value = get(value, key) end
  for _, name in ipairs(completion.members(value)) do
    if name:sub(1, #start) == start and (separator ~= ":" or type(get(value, name)) == "function") then
      names[#names + 1] = name
    end
  end
  return names
end

return completion
