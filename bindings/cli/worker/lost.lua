-- The tests that a file defines and that will not run.
--
-- A function that is named like a test is lost unless it runs, or the file has a use for it: a test holds it in an
-- upvalue, as a wrapper does, or the text mentions it. The values that the top level left show most cases, with their
-- reasons. The text shows the rest: locals, and definitions that were never reached.
local discovery = require "worker.discovery"
local outline = require "common.outline"

local lost = {}

---@class host.lost_test
---@field name string
---@field reason string
---@field file string? if it is not defined in the file itself
---@field line integer

---@class host.search
---@field text host.outline
---@field chunk_name string
---@field found host.lost_test[]
---@field reported table<integer, boolean> lines of the file
---@field in_use table<function|table, boolean>
local Search = {}
Search.__index = Search

-- How many references to follow from a test: one reaches a wrapped function, three a function in a table of cases.
local REACH = 4
-- Tests may hold large tables of data.
local FIELDS_FOLLOWED = 10000
local LONGEST_INHERITANCE = 32

local function add_held(value, seen, list)
  local function add(held)
    if (type(held) == "function" or type(held) == "table") and not seen[held] then
      seen[held], list[#list + 1] = true, held
    end
  end
  if type(value) == "function" then
    for index = 1, debug.getinfo(value, "u").nups do add((select(2, debug.getupvalue(value, index)))) end
    return
  end
  local count = 0
  for _, field in next, value do
    add(field)
    count = count + 1
    if count == FIELDS_FOLLOWED then return end
  end
end

local function reachable_from(tests)
  local seen, layer = { [_G] = true }, {}
  for position, test in ipairs(tests) do seen[test.fn], layer[position] = true, test.fn end
  for _ = 1, REACH do
    local further = {}
    for _, value in ipairs(layer) do add_held(value, seen, further) end
    layer = further
  end
  return seen
end

function Search:add(name, fn, reason)
  local info = debug.getinfo(fn, "S")
  local is_own = info.source == self.chunk_name
  if is_own then self.reported[info.linedefined] = true end
  if not (is_own or info.source:find "^@") then return end
  local file = not is_own and info.source:sub(2) or nil
  table.insert(self.found, { name = name, reason = reason, file = file, line = info.linedefined })
end

local function parent_of(class)
  local metatable = debug.getmetatable(class)
  local parent = metatable and rawget(metatable, "__index")
  return type(parent) == "table" and parent or nil
end

-- A base's test that a class overrides is meant not to run.
function Search:add_inherited(name, class)
  local named, base = {}, class
  for _ = 1, LONGEST_INHERITANCE do
    for method, fn in next, base do
      if outline.is_test_name(method) and type(fn) == "function" then
        if base ~= class and not named[method] and not self.text:uses(method) then
          self:add(name .. "." .. method, fn, "it is inherited, and only a class's own methods are tests")
        end
        named[method], self.in_use[fn] = true, true
      end
    end
    base = parent_of(base)
    if not base then return end
  end
end

function Search:add_methods(name, class, reason)
  if self.text:walks(name:match "[^.]*$") then return end
  for method, fn in next, class do
    local is_test = outline.is_test_name(method) and type(fn) == "function"
    if is_test and not self.in_use[fn] and not self.text:uses(method) then
      self:add(name .. "." .. method, fn, reason)
    end
  end
end

function Search:add_from_globals()
  local classes = {}
  for name, value in next, _G do
    if type(value) == "table" and outline.is_test_name(name) then self:add_inherited(name, value) end
    if type(value) == "table" and type(name) == "string" then classes[name] = value end
  end
  for name, class in pairs(classes) do
    if outline.has_test_suffix(name) and not outline.is_test_name(name) then
      self:add_methods(name, class, "the name of its class must begin with Test")
    end
    for key, inner in next, outline.is_test_name(name) and class or {} do
      if outline.is_test_name(key) and type(inner) == "table" then
        self:add_methods(name .. "." .. key, inner, "its class is inside another")
      end
    end
  end
end

local FIXTURES = { setup = true, teardown = true, setupclass = true, teardownclass = true }

local function reason_for(definition)
  local named_well = outline.is_test_name(definition.name) and outline.is_test_name(definition.owner or "test")
  if named_well then return "it is local, or was never reached, or a later test has its name" end
  return "the name of a test, and that of its class, must begin with test"
end

function Search:add_from_text(is_wanted)
  local lines_in_use = {}
  for value in pairs(self.in_use) do
    local info = type(value) == "function" and debug.getinfo(value, "S")
    if info and info.source == self.chunk_name then lines_in_use[info.linedefined] = true end
  end
  for _, definition in ipairs(self.text.definitions) do
    local name, owner, line = definition.name, definition.owner, definition.line
    local is_idle = is_wanted(definition) and not (lines_in_use[line] or self.reported[line] or self.text:uses(name))
    if is_idle and not (owner and self.text:walks(owner)) and not FIXTURES[name:lower()] then
      local full_name = owner and owner .. "." .. name or name
      table.insert(self.found, { name = full_name, line = line, reason = reason_for(definition) })
    end
  end
end

function Search:sorted()
  table.sort(self.found, function(a, b) return a.line < b.line or a.line == b.line and a.name < b.name end)
  return self.found
end

local function search(text, chunk_name, tests)
  return setmetatable({
    text = text, chunk_name = chunk_name, found = {}, reported = {}, in_use = reachable_from(tests),
  }, Search)
end

--- Those of a suite.
---@param text host.outline
---@param chunk_name string
---@param tests host.found_test[] those that run, or that the user has left out on the command line
---@param first { name: string, fn: function }[] what each test's name first stood for
---@return host.lost_test[]
function lost.in_suite(text, chunk_name, tests, first)
  local self = search(text, chunk_name, tests)
  for _, test in ipairs(discovery.tests_in(_G)) do
    if not self.in_use[test.fn] then self:add(test.name, test.fn, "the call of LuaUnit's runner leaves it out") end
    self.in_use[test.fn] = true
  end
  self:add_from_globals()
  for _, test in ipairs(first) do
    if not self.in_use[test.fn] then self:add(test.name, test.fn, "a later assignment replaces it or its class") end
  end
  self:add_from_text(function(definition) return definition.is_unconditional end)
  return self:sorted()
end

--- Those of a plain script, which may call its own tests by name, or walk a table of them.
---@param text host.outline
---@param chunk_name string
---@return host.lost_test[]
function lost.in_script(text, chunk_name)
  local tests = discovery.tests_in(_G)
  local self = search(text, chunk_name, tests)
  if text:walks "_G" or text:walks "_ENV" then return {} end
  for _, test in ipairs(tests) do
    local is_called = text:uses(test.name:match "[^.]*$") or test.class and text:walks(test.class)
    if not is_called and discovery.line_of(test, chunk_name) then
      self:add(test.name, test.fn, "the file ran as a plain script; `gpuharness test` runs its tests")
    end
  end
  self:add_from_text(function(definition) return definition.is_usual end)
  return self:sorted()
end

--- The global tests that have appeared since `before` was taken.
---@param chunk_name string
---@param before host.found_test[]
---@return host.lost_test[]
function lost.since(chunk_name, before)
  local self, known = search(nil, chunk_name, {}), {}
  for _, test in ipairs(before) do known[test.name] = true end
  for _, test in ipairs(discovery.tests_in(_G)) do
    if not known[test.name] then self:add(test.name, test.fn, "it was defined while the tests ran") end
  end
  return self:sorted()
end

return lost
