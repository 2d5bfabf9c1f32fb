-- LuaUnit, for its assertions. Running tests is the harness's job, so this module takes over the parts that do that.
local harness = require "harness"
local sys = require "sys"

local luaunit = {}

--- The module, once it is loaded.
---@type table?
luaunit.module = nil

luaunit.was_required = false

--- If set, it is called in place of LuaUnit's runner, with the runner's arguments and any instances, and gives the
--- number of failures.
---@type (fun(arguments: string[], instances: table?): integer)?
luaunit.on_run = nil

local PREFIXES = { FAILURE = "assertion", SUCCESS = "success", SKIP = "skip" }

--- What one of LuaUnit's errors means. Its mark must follow the position, since a message can quote anything.
---@param value any
---@return "assertion"|"success"|"skip"|nil meaning
---@return string? message
function luaunit.interpret(value)
  if type(value) ~= "string" then return nil end
  local first, last, word = value:find "LuaUnit test (%u+): +"
  local position = first and value:sub(1, first - 1)
  if not PREFIXES[word] or position ~= "" and not position:find "^[^\n]*:%d+: $" then return nil end
  return PREFIXES[word], (word == "FAILURE" and position or "") .. value:sub(last + 1)
end

-- LuaUnit's own take the reason as a format, and fail without one.
local function replace_skips(lu)
  local function skip_if(condition, reason)
    if condition then error(lu.SKIP_PREFIX .. tostring(reason or "no reason given"), 0) end
  end
  lu.skipIf = skip_if
  lu.skip = function(reason) skip_if(true, reason) end
  lu.runOnlyIf = function(condition, reason) skip_if(not condition, reason) end
end

-- Each assertion also has a name in snake case, and both may be globals.
local function replace_assertion(lu, name, replacement)
  for _, spelling in ipairs { name, (name:gsub("%u", "_%0"):lower()) } do
    lu[spelling] = replacement
    if rawget(_G, "EXPORT_ASSERT_TO_GLOBALS") then _G[spelling] = replacement end
  end
end

local function is_misspelling(problem)
  return type(problem) == "string"
    and (problem:find "attempt to call a nil value" or problem:find "attempt to index a nil value %(global")
end

-- LuaUnit's own passes on any error, that of a misspelt function included.
local function replace_assert_error(lu)
  local function assert_error(fn, ...)
    local returned, problem = pcall(fn, ...)
    if not returned and (harness.to_skip(problem) or luaunit.interpret(problem) == "skip") then error(problem, 0) end
    local complaint = returned and "Expected an error when calling function but no error generated"
      or is_misspelling(problem) and "assertError does not accept an error that looks like a misspelling: " .. problem
    if complaint then error(lu.FAILURE_PREFIX .. complaint, 2) end
  end
  replace_assertion(lu, "assertError", assert_error)
end

local function by_elements(value)
  local class = getmetatable(value)
  if class == "gpuharness.buffer" then return value:get():totable() end
  return class == "gpuharness.array" and value:totable() or value
end

-- LuaUnit compares userdata by identity, so `assertNotEquals` could never fail on two results.
local function replace_comparisons(lu)
  for _, name in ipairs { "assertEquals", "assertNotEquals", "assertAlmostEquals", "assertItemsEquals" } do
    local compare = lu[name]
    replace_assertion(lu, name, function(actual, expected, ...)
      if type(actual) == "userdata" or type(expected) == "userdata" then
        actual, expected = by_elements(actual), by_elements(expected)
      end
      return compare(actual, expected, ...) -- a tail call, so that a failure names the test's line
    end)
  end
end

local function hand_over(runner, arguments, instances)
  if type(arguments[1]) == "table" then table.remove(arguments, 1) end -- from lu.LuaUnit:run()
  local failed = luaunit.on_run(arguments, instances)
  runner.result = { notSuccessCount = failed, failureCount = failed, errorCount = 0 }
  return failed
end

local function replace_runner(runner)
  local by_names, by_instances = runner.runSuite, runner.runSuiteByInstances
  function runner.runSuite(self, ...)
    if luaunit.on_run then return hand_over(self, { ... }) end
    return by_names(self, ...)
  end
  function runner.runSuiteByInstances(self, instances, ...)
    if luaunit.on_run then return hand_over(self, { ... }, instances) end
    return by_instances(self, instances, ...)
  end
end

---@return table
function luaunit.load()
  if luaunit.module then return luaunit.module end
  local exit, reseed = _G.os.exit, _G.math.randomseed
  rawset(_G.math, "randomseed", function() end) -- it would seed from the clock
  local lu = assert(load(assert(sys.embedded "luaunit"), "=gpuharness.luaunit"))()
  _G.os.exit, _G.math.randomseed = exit, reseed
  replace_skips(lu)
  replace_assert_error(lu)
  replace_comparisons(lu)
  replace_runner(lu.LuaUnit)
  luaunit.module = lu
  return lu
end

--- The loader of `require "luaunit"`.
---@return table
function luaunit.require()
  luaunit.was_required = true
  return luaunit.load()
end

return luaunit
