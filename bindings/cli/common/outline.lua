-- What a Lua file's text says about its tests. It reads lines and words, not syntax, so it can tell only of
-- definitions that never came to be values; worker/lost.lua weighs that against what the file did define.
local outline = {}

---@class host.definition
---@field name string the function's own
---@field owner string? the table that it is put in
---@field line integer
---@field is_unconditional boolean whether it is in no branch, loop or function, to judge by the indentation
---@field is_usual boolean whether it is a `function` statement at the margin, named as LuaUnit's manual names tests

---@class host.outline
---@field code string without comments and long strings; the lines keep their numbers
---@field definitions host.definition[] of functions that are named like tests
---@field private spare table<string, integer>? for each word, how often it occurs other than to be defined
---@field private walked table<string, boolean>?
local Outline = {}
Outline.__index = Outline

--- LuaUnit's rule.
---@param name any
---@return boolean
function outline.is_test_name(name)
  return type(name) == "string" and name:sub(1, 4):lower() == "test"
end

--- As other frameworks name tests: SaxpyTest, saxpy_tests.
---@param name any
---@return boolean
function outline.has_test_suffix(name)
  return type(name) == "string" and (name:find "%wTests?$" or name:find "_tests?$") ~= nil
end

local function end_of_quoted(source, first)
  local stops, at = "[\\\n" .. source:sub(first, first) .. "]", first + 1
  while true do
    at = source:find(stops, at)
    if not at or source:sub(at, at) ~= "\\" then return at or #source end
    at = at + 2
  end
end

-- Where the comment or long string that starts at `first` ends; nil if none starts there.
local function end_of_hidden(source, first)
  local after_dashes = source:match("^%-%-()", first)
  local level, body = source:match("^%[(=*)%[()", after_dashes or first)
  if level then return select(2, source:find("]" .. level .. "]", body, true)) or #source end
  return after_dashes and (source:find("\n", first, true) or #source + 1) - 1
end

-- Quoted strings stay, since a test may be mentioned in one.
local function without_comments(source)
  local parts, copied, at = {}, 0, source:find "[-[\"']"
  while at do
    local last = end_of_hidden(source, at)
    if last then
      parts[#parts + 1] = source:sub(copied + 1, at - 1) .. source:sub(at, last):gsub("[^\n]+", "")
      copied = last
    end
    last = last or source:find("^[\"']", at) and end_of_quoted(source, at) or at
    at = source:find("[-[\"']", last + 1)
  end
  return table.concat(parts) .. source:sub(copied + 1)
end

local FORMS = { "%f[%w_]function%s+([%w_.:]+)%s*%(", "%f[%w_.]([%w_.]+)%s*=%s*function%s*%(" }

local function is_usual(line, path, name)
  local is_statement = line:find "^function%s" or line:find "^local%s+function%s"
  return is_statement ~= nil and outline.is_test_name(name) and line:match(FORMS[1]) == path
    and (path == name or path:find "^Test[%w_]*[.:][%w_]+$" ~= nil)
end

local function add_definitions(definitions, line, number, is_unconditional)
  for _, form in ipairs(FORMS) do
    for path in line:gmatch(form) do
      local owner, name = path:match "^([%w_]*)[.:]", path:match "%f[%w_][%w_]+$"
      if name and (outline.is_test_name(name) or outline.has_test_suffix(owner or name)) then
        table.insert(definitions, {
          name = name, owner = owner, line = number, is_unconditional = is_unconditional,
          is_usual = is_usual(line, path, name),
        })
      end
    end
  end
end

local BRANCHES = { ["if"] = true, ["elseif"] = true, ["else"] = true, ["for"] = true, ["while"] = true }

---@param source string decoded
---@return host.outline
function outline.of(source)
  local code, definitions, number, is_in_plain_block = without_comments(source), {}, 0, false
  for line in code:gmatch "[^\n]*" do
    number = number + 1
    local is_at_margin, opens_branch = line:find "^%S" ~= nil, BRANCHES[line:match "^%s*(%l+)%f[^%w_]"]
    if is_at_margin or opens_branch then
      is_in_plain_block = not opens_branch and (line:find "^do%s*$" or line:find "{%s*$") ~= nil
    end
    if line:find "[Tt][Ee][Ss][Tt]" then
      add_definitions(definitions, line, number, is_in_plain_block or is_at_margin and not opens_branch)
    end
  end
  return setmetatable({ code = code, definitions = definitions }, Outline)
end

--- Whether the name occurs other than where a function gets it, as that of a helper does.
---@param name string
---@return boolean
function Outline:uses(name)
  if not self.spare then
    self.spare = {}
    for word in self.code:gmatch "[%w_]+" do self.spare[word] = (self.spare[word] or 0) + 1 end
    for _, definition in ipairs(self.definitions) do self.spare[definition.name] = self.spare[definition.name] - 1 end
  end
  return (self.spare[name] or 0) > 0
end

--- The first sign that the file is meant to be a suite.
---@return host.definition?
function Outline:first_unused_test()
  for _, definition in ipairs(self.definitions) do
    if definition.is_usual and not self:uses(definition.name) then return definition end
  end
end

-- As an argument, as in `for k, v in next, T do`, and as in `T[k]()`.
local WALKS = { "[(,]%s*([%w_]+)%s*%f[,)]", ",%s*([%w_]+)%s+do%f[%W]", "%f[%w_]([%w_]+)%[[%w_. \"']*%]%s*[(),]" }

--- Whether the file may call a table's functions without naming them: it passes the table on, or calls by index.
---@param name string the table's
---@return boolean
function Outline:walks(name)
  if not self.walked then
    local code = self.code:gsub("setmetatable%s*%(", " ")
    self.walked = {}
    for _, form in ipairs(WALKS) do
      for word in code:gmatch(form) do self.walked[word] = true end
    end
  end
  return self.walked[name] == true
end

return outline
