-- Finding a file's tests by LuaUnit's rules.
local luaunit = require "worker.luaunit"
local outline = require "common.outline"

local discovery = {}

---@class host.found_test
---@field name string
---@field fn function
---@field class string?
---@field instance table?

local function test_names(container)
  local names = {}
  for name in next, container do
    if outline.is_test_name(name) then names[#names + 1] = name end
  end
  return names
end

-- By their bytes, whatever locale the script has set: shards on different machines must agree.
local function sorted_test_names(container)
  local names, collation = test_names(container), os.setlocale(nil, "collate")
  if collation ~= "C" then os.setlocale("C", "collate") end
  table.sort(names)
  if collation ~= "C" then os.setlocale(collation, "collate") end
  return names
end

-- Adds a function, or a class's methods. Any other value is a stray global, and no test.
local function expand(tests, name, value, names_in)
  if type(value) == "function" then table.insert(tests, { name = name, fn = value }) end
  if type(value) ~= "table" then return end
  for _, method in ipairs(names_in(value)) do
    local fn = rawget(value, method)
    if type(fn) == "function" then
      table.insert(tests, { name = name .. "." .. method, fn = fn, class = name, instance = value })
    end
  end
end

-- Adds what was asked for by name, which must exist: a function, a class, or "class.method".
local function expand_named(tests, name, value)
  local class, method = name:match "^(.-)%.(.*)$"
  if class and type(value) == "table" and type(value[method]) == "function" then
    return table.insert(tests, { name = name, fn = value[method], class = class, instance = value })
  end
  local count = #tests
  if not class or type(value) == "function" then expand(tests, name, value, sorted_test_names) end
  if #tests == count then error(("LuaUnit was asked to run %s, which is no test and holds none"):format(name), 0) end
end

--- The tests among a table's fields.
---@param container table
---@param is_ordered boolean?
---@return host.found_test[]
function discovery.tests_in(container, is_ordered)
  local tests, names_in = {}, is_ordered and sorted_test_names or test_names
  for _, name in ipairs(names_in(container)) do expand(tests, name, rawget(container, name), names_in) end
  return tests
end

--- The tests that a call of LuaUnit's runner asks for, and its suite fixtures.
---@param options table from LuaUnit's parseCmdLine
---@param instances table?
---@return host.found_test[] tests
---@return table<string, function> fixtures
function discovery.tests_asked_for(options, instances)
  local tests, fixtures = {}, {}
  for _, pair in ipairs(instances or {}) do
    local name, value = pair[1], pair[2]
    local is_fixture = name == "setupSuite" or name == "teardownSuite"
    if is_fixture then fixtures[name] = value else expand_named(tests, name, value) end
  end
  for _, name in ipairs(not instances and options.testNames or {}) do
    expand_named(tests, name, rawget(_G, name:match "^[^.]*"))
  end
  local chosen = {}
  for _, test in ipairs((instances or options.testNames) and tests or discovery.tests_in(_G, true)) do
    if assert(luaunit.module).private.patternFilter(options.pattern, test.name) then table.insert(chosen, test) end
  end
  return chosen, fixtures
end

--- The line at which a test starts, if that is in the given chunk.
---@param test host.found_test
---@param chunk_name string
---@return integer?
function discovery.line_of(test, chunk_name)
  local info = debug.getinfo(test.fn, "S")
  return info.source == chunk_name and info.linedefined or nil
end

return discovery
