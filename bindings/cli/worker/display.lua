-- Values as the REPL prints them.
local sys = require "sys"

local display = {}

local DEPTH, ITEMS, WIDTH = 4, 100, 100

local function quoted(text)
  return '"' .. sys.printable((text:gsub('[\\"\n]', { ["\\"] = "\\\\", ['"'] = '\\"', ["\n"] = "\\n" }))) .. '"'
end

local function sorted_keys(value, length)
  local keys = {}
  for key in next, value do
    if math.type(key) ~= "integer" or key < 1 or key > length then keys[#keys + 1] = key end
  end
  table.sort(keys, function(a, b)
    if type(a) ~= type(b) then return type(a) < type(b) end
    if type(a) == "number" or type(a) == "string" then return a < b end
    return ("%p"):format(a) < ("%p"):format(b)
  end)
  return keys
end

local show

local function items_of(value, depth, open)
  local items, length = {}, rawlen(value)
  local keys = sorted_keys(value, length)
  for position = 1, math.min(length, ITEMS) do items[position] = show(rawget(value, position), depth, open) end
  for position = 1, math.min(#keys, ITEMS - #items) do
    local key = keys[position]
    local label = type(key) == "string" and key:match "^[%a_][%w_]*$" or "[" .. show(key, depth, open) .. "]"
    items[#items + 1] = label .. " = " .. show(rawget(value, key), depth, open)
  end
  if length + #keys > #items then items[#items + 1] = ("... %d more"):format(length + #keys - #items) end
  return items
end

-- Short items share lines, so that a hundred numbers do not take a hundred.
local function lay_out(items)
  local line = table.concat(items, ", ")
  if #line <= WIDTH - 4 and not line:find "\n" then return line == "" and "{}" or "{ " .. line .. " }" end
  local lines = {}
  for _, item in ipairs(items) do
    local last = lines[#lines]
    local joins = last and #item < 24 and #last + #item < WIDTH - 6 and not (last .. item):find "[\n=]"
    lines[#lines + (joins and 0 or 1)] = (joins and last .. " " or "") .. item .. ","
  end
  return "{\n  " .. table.concat(lines, "\n"):gsub("\n", "\n  ") .. "\n}"
end

function show(value, depth, open)
  if type(value) == "string" then return depth == 0 and sys.printable(value) or quoted(value) end
  local metatable = debug.getmetatable(value)
  if type(value) ~= "table" or metatable and rawget(metatable, "__tostring") then
    local converted, text = pcall(tostring, value)
    return converted and sys.printable(text) or ("(a %s whose __tostring fails)"):format(type(value))
  end
  if open[value] or depth >= DEPTH then return "{...}" end
  open[value] = true
  local text = lay_out(items_of(value, depth + 1, open))
  open[value] = nil
  return text
end

---@param value any
---@param wants_rows boolean? also for a buffer or an array without a shape, which on a pipe takes one line
---@return string
function display.show(value, wants_rows)
  local text = show(value, 0, {})
  if type(value) ~= "userdata" then return text end
  local is_indexed, shape = pcall(function() return value.shape end)
  if not wants_rows and not (is_indexed and shape and shape[2]) then return text end
  -- One line shows only a few elements of a buffer or an array, and not its shape.
  local is_view, grid = pcall(_G.require("gpuharness").show, value)
  return is_view and select(2, grid:gsub("\n", "")) > 1 and text .. "\n" .. grid or text
end

return display
