-- Runs a loaded file's fixtures and tests, as the supervisor asks.
local Step = require "worker.step"
local discovery = require "worker.discovery"
local harness = require "harness"
local link = require "worker.link"
local sys = require "sys"

---@class host.suite
---@field tests host.found_test[]
---@field fixtures table<string, function> those given to runSuiteByInstances
---@field classes table<string, table>
---@field failed integer steps
---@field has_run_a_test boolean? one that was not skipped
local Suite = {}
Suite.__index = Suite

local SET_UP = { "setUp", "Setup", "setup", "SetUp" }
local TEAR_DOWN = { "tearDown", "TearDown", "teardown", "Teardown" }

local function index(instance, name)
  return instance[name]
end

-- A class may inherit its fixtures, or refuse unknown names.
local function method(instance, names)
  for _, name in ipairs(instance and names or {}) do
    local readable, value = pcall(index, instance, name)
    if readable and type(value) == "function" then return value end
  end
end

function Suite:fixture(class, is_set_up)
  if class then return method(self.classes[class], { is_set_up and "setupClass" or "teardownClass" }) end
  local name = is_set_up and "setupSuite" or "teardownSuite"
  local value = self.fixtures[name] or rawget(_G, name)
  return type(value) == "function" and value or nil
end

function Suite:has_fixtures(class)
  return (self:fixture(class, true) or self:fixture(class, false)) ~= nil
end

local function debugger_for(command, step)
  return command.debug and require("worker.debugger").attach(step, command.name)
end

-- What a fixture sets up lasts, as at the top level, until its class or file ends.
function Suite:run_fixture(command)
  local is_set_up = command.step == "set_up"
  local class, fixture = command.class, self:fixture(command.class, is_set_up)
  if class and is_set_up then harness.open_scope() end
  local step = Step.begin(command.seed, true)
  local debugger = debugger_for(command, step)
  if fixture then step:call(fixture, self.classes[class]) end
  step:finish()
  if class and (not is_set_up or step.failures[1] or step.skip) then step:close_scope(not is_set_up) end
  if debugger then debugger:finish(command.seed) end
  return step
end

local function call_test(step, test, debugger)
  local _ <close> = debugger and debugger:watch(test.fn)
  if test.instance then step:call(test.fn, test.instance) else step:call(test.fn) end
end

local function call_fixture(step, test, names)
  local fixture, known = method(test.instance, names), #step.failures
  local clean = not fixture or step:call(fixture, test.instance)
  for position = known + 1, #step.failures do step.failures[position].fixture = names[1] end
  return clean
end

-- The list can differ from the one that the supervisor has, if this is not the first worker to load the file.
function Suite:find(command)
  local test = self.tests[command.index]
  if test and test.name == command.name then return test end
  for _, other in ipairs(self.tests) do
    if other.name == command.name then return other end
  end
end

function Suite:run_test(command)
  local test, step = self:find(command), Step.begin(command.seed, false)
  local debugger = debugger_for(command, step)
  if not test then
    step:fail("not_run", "the file no longer defined this test when a new worker loaded it")
  else
    if call_fixture(step, test, SET_UP) then call_test(step, test, debugger) end
    self.has_run_a_test = self.has_run_a_test or not step.skip
    local was_lost, known = harness.is_lost(), #step.failures
    if not harness.is_stopped() then call_fixture(step, test, TEAR_DOWN) end
    -- A test may expect a fault, and then its tearDown cannot be blamed for having no device.
    if was_lost and step.failures[known + 1] and step.failures[known + 1].kind == "device_lost" then
      table.remove(step.failures, known + 1)
    end
  end
  step:finish()
  if debugger then debugger:finish(command.seed) end
  return step
end

function Suite:outcome_of(step)
  if step.failures[1] then self.failed = self.failed + 1 end
  return step:outcome()
end

-- Stops at anything that the supervisor may have to act on.
function Suite:run_batch(batch)
  for position, command in ipairs(batch.tests) do
    local started = sys.now()
    command.debug = batch.debug
    local outcome = self:outcome_of(self:run_test(command))
    outcome.started, outcome.seconds = started, sys.now() - started
    local is_eventful = outcome.failures[1] or outcome.skip or outcome.lost or harness.is_stopped()
    outcome.is_last = (is_eventful or position == #batch.tests) and true or nil
    link.send(outcome)
    if outcome.is_last then return end
  end
end

--- Sends the list of tests with the top level's outcome, and serves the supervisor until it has no more to run.
---@param outcome table
---@param chunk_name string
---@return table finish the supervisor's last command, to which the caller owes an answer
function Suite:serve(outcome, chunk_name)
  outcome.tests, outcome.fixtures = {}, { suite = self:has_fixtures(), classes = {} }
  for position, test in ipairs(self.tests) do
    outcome.tests[position] = { name = test.name, class = test.class, line = discovery.line_of(test, chunk_name) }
  end
  for class in pairs(self.classes) do outcome.fixtures.classes[class] = self:has_fixtures(class) end
  harness.capture_output()
  link.send(outcome)
  while true do
    local command = link.receive()
    if command.step == "finish" then return command end
    if command.step == "tests" then
      self:run_batch(command)
    else
      link.send(self:outcome_of(self:run_fixture(command)))
    end
  end
end

---@param tests host.found_test[]
---@param fixtures table<string, function>?
---@return host.suite
function Suite.new(tests, fixtures)
  local classes = {}
  for _, test in ipairs(tests) do
    if test.class then classes[test.class] = test.instance end
  end
  return setmetatable({ tests = tests, fixtures = fixtures or {}, classes = classes, failed = 0 }, Suite)
end

return Suite
