-- help(x): the reference's words on a function, an object or a name.
local reference = require "common.reference"
local sys = require "sys"

local help = {}

local WIDTH = 100

local function read_book()
  local texts, modules = {}, sys.embedded_modules()
  table.sort(modules)
  for _, module in ipairs(modules) do
    if module:find "^meta%." then texts[#texts + 1] = sys.embedded(module) end
  end
  return reference.parse(texts)
end

local book = read_book()

-- Examples lose their fences, and are indented instead.
local function prose(doc)
  return (doc:gsub("\n*```%w*\n(.-)\n```", function(code) return "\n\n    " .. code:gsub("\n", "\n    ") end))
end

local function add_slots(lines, slots)
  for _, slot in ipairs(slots) do
    lines[#lines + 1] = ("  %s: %s%s"):format(slot.name, slot.type, slot.doc ~= "" and "  " .. slot.doc or "")
  end
end

local function heading(class)
  return class.name .. (class.definition and " = " .. class.definition or "")
end

local function explain_entry(entry)
  local lines = { reference.signature(entry) }
  for _, overload in ipairs(entry.overloads) do lines[#lines + 1] = "or " .. reference.full_name(entry) .. overload end
  add_slots(lines, entry.params)
  -- Tables of options, and lists of names, are what one most often wants help with.
  for _, param in ipairs(entry.params) do
    local class = book[param.type:match "^([%w_.]+)%??$"]
    if class and not class.parent and not class.entries[1] then
      lines[#lines + 1] = heading(class)
      add_slots(lines, class.fields)
    end
  end
  return table.concat(lines, "\n") .. "\n\n" .. prose(entry.doc)
end

local function wrapped(words)
  local lines = {}
  for _, word in ipairs(words) do
    local fits = lines[1] and #lines[#lines] + #word < WIDTH
    lines[#lines + (fits and 0 or 1)] = (fits and lines[#lines] .. " " or "  ") .. word
  end
  return table.concat(lines, "\n")
end

local function explain_class(class)
  local lines = { heading(class) }
  add_slots(lines, class.fields)
  for _, entry in ipairs(reference.entries_of(book, class)) do
    lines[#lines + 1] = "  " .. reference.signature(entry)
  end
  return table.concat(lines, "\n") .. (class.doc ~= "" and "\n\n" .. prose(class.doc) or "")
end

local function overview()
  local lines = { 'help(gpu.random), help(dev) and help "launch" each explain one thing. The API has:' }
  for _, class in ipairs(book) do
    local names = {}
    for position, entry in ipairs(class.entries) do names[position] = entry.name end
    if names[1] then lines[#lines + 1] = class.prefix:lower() .. "\n" .. wrapped(names) end
  end
  return table.concat(lines, "\n")
end

local function explain_name(topic)
  local word, texts = topic:match "[^.:]*$", {}
  for _, class in ipairs(book) do
    if class.name == topic or class.name == "gpuharness." .. topic then table.insert(texts, explain_class(class)) end
    for _, entry in ipairs(class.entries) do
      if reference.full_name(entry) == topic then return explain_entry(entry) end
      if entry.name == word then table.insert(texts, explain_entry(entry)) end
    end
  end
  return texts[1] and table.concat(texts, "\n\n") or ('no help for "%s"; help() lists the names'):format(topic)
end

-- The table that holds a class's functions: a module, or the methods behind a metatable.
local function functions_of(class)
  local metatable = debug.getregistry()[class.name]
  if metatable then return rawget(metatable, "__methods") or {} end
  local gpu = _G.require "gpuharness"
  return class.name == "gpuharness" and gpu or rawget(gpu, class.name:match "[^.]*$")
end

local function explain_value(value)
  local metatable = debug.getmetatable(value)
  local own_class = metatable and book[rawget(metatable, "__name")]
  if own_class then return explain_class(own_class) end
  for _, class in ipairs(book) do
    local functions = functions_of(class)
    if rawequal(functions, value) then return explain_class(class) end
    for _, entry in ipairs(type(functions) == "table" and reference.entries_of(book, class) or {}) do
      if rawequal(rawget(functions, entry.name), value) then return explain_entry(entry) end
    end
  end
  return ("no help for this %s; help() lists what has some"):format(type(value))
end

---@param ... any at most one topic
---@return string
function help.explain(...)
  local topic = ...
  if select("#", ...) == 0 then return overview() end
  if topic == nil then return "no help for nil; help() lists the names" end
  local text = type(topic) == "string" and explain_name(topic) or explain_value(topic)
  return (text:gsub("gpuharness%.", ""))
end

return help
