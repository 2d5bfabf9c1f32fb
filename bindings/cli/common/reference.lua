-- The Lua reference, read from the definition files in bindings/lua/meta. help() and docs/lua.md are made from it.
local reference = {}

--- A field or a parameter.
---@class host.slot
---@field name string
---@field type string
---@field doc string

---@class host.entry
---@field name string
---@field owner host.class
---@field is_method boolean
---@field arguments string
---@field doc string
---@field params host.slot[]
---@field returns string[] types
---@field overloads string[]

--- A class, or an alias, which has only a `definition`.
---@class host.class
---@field name string
---@field prefix string what examples call it
---@field parent string?
---@field definition string?
---@field doc string
---@field fields host.slot[]
---@field entries host.entry[]

-- A type ends at the first space that is outside brackets and does not follow a separator.
local function split_type(text)
  local at = 1
  while at <= #text and not text:find("^%s", at) do
    at = text:match("^%b()()", at) or text:match("^%b{}()", at) or text:match("^%b<>()", at)
      or text:match('^%b""()', at) or text:match("^[:,|]%s*()", at) or at + 1
    at = text:match("^%s+()|", at) or at
  end
  return text:sub(1, at - 1), text:sub(at):match "^%s*#?%s*(.*)"
end

local function named_slot(text)
  local name, rest = text:match "^(%S+)%s*(.*)"
  local type, doc = split_type(rest)
  return { name = name, type = type, doc = doc }
end

-- Splits a run of comment lines into its prose and its tags.
local function read_comment(lines)
  local prose, tags = {}, {}
  for _, line in ipairs(lines) do
    local tag, rest = line:match "^@(%a+)%s*(.*)"
    if tag then tags[#tags + 1] = { tag = tag, text = rest } else prose[#prose + 1] = line end
  end
  return table.concat(prose, "\n"):match "^%s*(.-)%s*$", tags
end

local function collect(tags, tag, read)
  local list = {}
  for _, item in ipairs(tags) do
    if item.tag == tag then list[#list + 1] = read(item.text) end
  end
  return list
end

local function add_block(book, lines, code)
  local doc, tags = read_comment(lines)
  local heading, alias = collect(tags, "class", tostring)[1], collect(tags, "alias", named_slot)[1]
  local variable, separator, name, arguments = code:match "^function ([%w_.]+)([.:])([%w_]+)%((.-)%)"
  if heading or alias then
    local class = { doc = doc, fields = collect(tags, "field", named_slot), entries = {} }
    class.name = alias and alias.name or heading:match "[%w_.]+"
    class.parent, class.definition = heading and heading:match ":%s*([%w_.]+)", alias and alias.type
    class.prefix = code:match "^local ([%w_]+)" or code:match "^([%w_.]+) =" or class.name
    book[class.name], book.by_variable[class.prefix] = class, class
    table.insert(book, class)
  elseif variable then
    local owner = assert(book.by_variable[variable], code)
    table.insert(owner.entries, {
      name = name, owner = owner, is_method = separator == ":", arguments = arguments, doc = doc,
      params = collect(tags, "param", named_slot), returns = collect(tags, "return", split_type),
      overloads = collect(tags, "overload", function(text) return (text:gsub("^fun%(self, ", "(")) end),
    })
  end
end

---@param entry host.entry
---@return string name such as buffer:get
function reference.full_name(entry)
  return entry.owner.prefix:lower() .. (entry.is_method and ":" or ".") .. entry.name
end

--- Such as `gpu.device([ordinal]) -> gpuharness.device`.
---@param entry host.entry
---@return string
function reference.signature(entry)
  local optional = {}
  for _, param in ipairs(entry.params) do
    if param.name:find "%?$" or param.type:find "%?$" then optional[param.name:match "[^?]*"] = true end
  end
  local arguments = entry.arguments:gsub("[%w_]+", function(name) return optional[name] and "[" .. name .. "]" end)
  return ("%s(%s)%s"):format(reference.full_name(entry), arguments,
    entry.returns[1] and " -> " .. table.concat(entry.returns, ", ") or "")
end

--- A class's own functions, and those that it inherits.
---@param book table
---@param class host.class
---@return host.entry[]
function reference.entries_of(book, class)
  local entries = table.move(class.entries, 1, #class.entries, 1, {})
  local inherited = class.parent and book[class.parent].entries or {}
  return table.move(inherited, 1, #inherited, #entries + 1, entries)
end

---@param texts string[]
---@return table book the classes, in order and by name
function reference.parse(texts)
  local book = { by_variable = {} }
  for _, text in ipairs(texts) do
    local lines = {}
    for line in (text .. "\n"):gmatch "(.-)\r?\n" do
      if line:find "^%-%-%-" then
        lines[#lines + 1] = line:match "^%-%-%- ?(.*)"
      else
        add_block(book, lines, line)
        lines = {}
      end
    end
  end
  return book
end

return reference
