-- Messages between a supervisor and a worker: trees of tables, written as Lua constructors.
local message = {}

local function add(parts, value)
  if type(value) ~= "table" then
    parts[#parts + 1] = string.format("%q", value)
    return
  end
  parts[#parts + 1] = "{"
  for key, item in pairs(value) do
    parts[#parts + 1] = string.format("[%q]=", key)
    add(parts, item)
    parts[#parts + 1] = ","
  end
  parts[#parts + 1] = "}"
end

---@param value table
---@return string
function message.encode(value)
  local parts = { "return" }
  add(parts, value)
  return table.concat(parts)
end

---@param text string
---@return table
function message.decode(text)
  return assert(load(text, "=gpuharness message", "t", {}))()
end

return message
