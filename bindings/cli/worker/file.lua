-- The job of running a file. Only its top level can show whether it is a plain script or a suite.
--
-- If the top level calls LuaUnit's runner, the tests run inside that call, so what follows it runs after them.
local Step = require "worker.step"
local environment = require "worker.environment"
local harness = require "harness"
local link = require "worker.link"
local luaunit = require "worker.luaunit"
local paths = require "common.paths"
local sys = require "sys"

---@class host.file_job: host.source
---@field seed integer
---@field debug boolean?
---@field no_skips boolean?
---@field is_first boolean whether no worker has loaded the file before

---@class host.file_run
---@field job host.file_job
---@field chunk_name string
---@field step host.step the top level, before or after the tests
---@field debugger host.debugger?
---@field suite host.suite? once its tests have been offered
---@field known table<string, boolean> the names of the global tests when LuaUnit's runner returned
---@field called_runner boolean?
---@field overwrites host.overwrites?
---@field arguments host.arguments?
---@field private text host.outline?
local File = {}
File.__index = File

local SKIPPED = 77
local LOST_TESTS_SHOWN = 20

-- The flags of LuaUnit's that we cannot honour from inside a worker, and ours that do the same.
local IGNORED_FLAGS = {
  output = "--junit or --tap", shuffle = "--shuffle", exeRepeat = "--repeat", quitOnError = "--fail-fast",
  quitOnFailure = "--fail-fast",
}

-- Loaded on demand, to keep a plain script's start short.
local function discovery()
  return require "worker.discovery"
end

local function lost()
  return require "worker.lost"
end

local function names_of(tests)
  local names = {}
  for _, test in ipairs(tests) do names[test.name] = true end
  return names
end

function File:warn(format, ...)
  if self.job.is_first then harness.warn("warning: " .. format:format(...)) end
end

function File:source()
  return sys.decode("", self.job.source) or ""
end

function File:outline()
  self.text = self.text or require("common.outline").of(self:source())
  return self.text
end

-- Something that will not run is a warning, and in strict mode fails the file.
function File:doubt(message, where)
  if harness.is_strict() then return self.step:fail("not_run", message, where) end
  harness.warn(("warning: %s: %s"):format(where or self.job.path, message))
end

function File:doubt_tests(tests)
  for position, test in ipairs(tests) do
    if position > LOST_TESTS_SHOWN then return self:doubt(#tests - LOST_TESTS_SHOWN .. " more tests never run") end
    self:doubt(("%s never runs: %s"):format(test.name, test.reason), (test.file or self.job.path) .. ":" .. test.line)
  end
end

-- `accounted` are the tests that run, and any that the command line has left out.
function File:doubt_suite(accounted)
  if not self.job.is_first then return end
  local first = self.overwrites and self.overwrites:stop() or {}
  self:doubt_tests(lost().in_suite(self:outline(), self.chunk_name, accounted, first))
end

function File:doubt_script()
  local is_spec = self.job.path:lower():find "_spec%.lua$"
  local tests = self.job.source:find "[Tt][Ee][Ss][Tt]" and lost().in_script(self:outline(), self.chunk_name) or {}
  self:doubt_tests(tests)
  if is_spec and not tests[1] then self:doubt "the spec defines no test, and ran as a plain script" end
end

function File:finish_step()
  self.step:finish()
  if self.debugger then self.debugger:finish(self.job.seed) end
  self.debugger, self.step.on_failure = nil, nil
end

-- Ends the top level's step, runs the tests, and begins the step that follows them.
function File:run_suite(tests, fixtures, is_users_choice)
  local defined = discovery().tests_in(_G)
  self:doubt_suite(is_users_choice and defined or tests)
  self:finish_step()
  local on_run = luaunit.on_run
  self.suite, luaunit.on_run = require("worker.suite").new(tests, fixtures), nil
  local finish = self.suite:serve(self.step:outcome(), self.chunk_name)
  luaunit.on_run, self.known = on_run, names_of(discovery().tests_in(_G))
  -- The chunk may still be running under this step, so it is emptied rather than replaced.
  self.step.failures, self.step.allowed, self.step.skipped_cases = Step.begin(finish.seed, true).failures, 0, 0
  self:doubt_tests(lost().since(self.chunk_name, defined))
end

function File:refuse_late_tests(tests, in_time)
  for _, test in ipairs(tests) do
    if not in_time[test.name] then
      self.step:fail("not_run", test.name .. " came after LuaUnit's runner had run; call that once, on the last line")
    end
  end
end

function File:on_run(arguments, instances)
  self.called_runner = true
  local options = assert(luaunit.module).LuaUnit.parseCmdLine(arguments[1] and arguments or rawget(_G, "arg"))
  for key, ours in pairs(IGNORED_FLAGS) do
    if options[key] and not arguments[1] then self:warn("LuaUnit's flag is ignored; `gpuharness test` has %s", ours) end
  end
  local tests, fixtures = discovery().tests_asked_for(options, instances)
  if self.suite then
    self:refuse_late_tests(tests, names_of(self.suite.tests))
  elseif tests[1] then
    self:run_suite(tests, fixtures, not arguments[1] and not instances)
  end
  return self.suite and self.suite.failed or 0
end

function File:is_marked()
  return paths.is_named_like_a_spec(self.job.path) or luaunit.was_required
end

-- The tests that are ours to find, because the file has left LuaUnit's runner alone.
function File:unclaimed_tests()
  local may_be_suite = not self.job.is_alone or self:is_marked()
  return may_be_suite and not self.called_runner and discovery().tests_in(_G, true) or {}
end

function File:watch_for_losses()
  local job = self.job
  if job.is_alone and job.arguments and job.arguments[1] then
    self.arguments = require("worker.arguments").new(job.arguments, self:source(), self:outline())
  end
  local may_be_suite = not job.is_alone or paths.is_named_like_a_spec(job.path) or job.source:find "luaunit"
  if may_be_suite and job.is_first then self.overwrites = require("worker.overwrites").start() end
end

function File:run_top_level()
  -- A guard or a buffer that the top level holds with <close> must last for the tests.
  local chunk, problem = environment.load(self.job, function()
    local tests = self:unclaimed_tests()
    if tests[1] then self:run_suite(tests) end
  end)
  if not chunk then return self.step:fail_to_compile(problem) end
  self:watch_for_losses()
  local _ <close> = self.debugger and self.debugger:watch(chunk)
  return self.step:try(chunk, table.unpack(self.job.arguments or {}))
end

-- A file without tests is a plain script, a module that only has a spec's name, or a suite that went wrong.
function File:role_without_tests(results)
  local is_marked = self:is_marked()
  if self.called_runner or is_marked and self:outline():first_unused_test() then return "suite" end
  if paths.is_named_like_a_spec(self.job.path) and not self:outline().code:gsub("^#[^\n]*", ""):find "%S" then
    return "suite"
  end
  if self.job.is_alone or not is_marked then return "script" end
  local module = results and results[1]
  return type(module) == "table" and not discovery().tests_in(module)[1] and "module" or "suite"
end

function File:accept_exit(exit)
  if exit.status == SKIPPED then
    self.step.skip = "os.exit(77)"
  elseif exit.status ~= 0 then
    self.step:fail("exit", ("os.exit(%d) was called"):format(exit.status), exit.where)
  end
end

function File:refuse_emptiness()
  local first = lost().in_suite(self:outline(), self.chunk_name, {}, {})[1]
  local hint = first and ("%s never runs: %s"):format(first.name, first.reason)
    or "tests are global functions and tables whose names begin with test"
  local where = first and (first.file or self.job.path) .. ":" .. first.line
  self.step:fail("no_tests", "the file defines no test: " .. hint, where)
end

-- Decides what the file is, once its top level has ended without running tests, and runs them if it has some.
function File:go_on(results, exit)
  local tests = self:unclaimed_tests()
  local role = tests[1] and "suite" or self:role_without_tests(results)
  if role == "script" then
    if exit then self:accept_exit(exit) end
    if self.job.is_first and not self.step.failures[1] and not self.step.skip then self:doubt_script() end
  elseif exit and not self.called_runner then
    self.step:refuse_exit(exit)
  elseif not (results or exit or self.step.failures[1] or self.step.skip) then
    self.step:fail("exit", "lu.success ended the top level early")
  elseif role == "module" then
    self:warn("%s defines no test; it is taken for a module", self.job.path)
  elseif not self.step.failures[1] and not self.step.skip then
    if tests[1] then self:run_suite(tests) else self:refuse_emptiness() end
  end
  return role
end

---@param job host.file_job
function File.run(job)
  if not (job.is_alone and job.is_first) then harness.capture_output() end
  environment.prepare(job)
  harness.open_scope()
  local self = setmetatable({ job = job, chunk_name = environment.chunk_name(job) }, File)
  self.step = Step.begin(job.seed, true)
  self.debugger = job.debug and require("worker.debugger").attach(self.step) or nil
  if job.has_usual_names then environment.define_usual_names(_G) end
  luaunit.on_run = function(...) return self:on_run(...) end
  local results, exit = self:run_top_level()
  local role = "suite"
  if self.suite then
    self:refuse_late_tests(discovery().tests_in(_G), self.known)
    if exit and self.suite.failed == 0 then self:accept_exit(exit) end
  else
    role = self:go_on(results, exit)
  end
  local has_ended = self.suite or not self.step.failures[1] and not self.step.skip
  local dropped = has_ended and self.arguments and self.arguments:doubt(self.suite ~= nil)
  if dropped then self:doubt(dropped) end
  self:finish_step()
  self.step:close_scope(not self.step.skip and (not self.suite or self.suite.has_run_a_test == true))
  local outcome = self.step:outcome()
  outcome.role = role
  link.send(outcome)
end

return File
