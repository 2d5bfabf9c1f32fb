-- The worker's half of the prompt at a stop of a kernel. It runs as that stop's function, so it can step.
local Step = require "worker.step"
local environment = require "worker.environment"
local frames = require "worker.frames"
local harness = require "harness"
local link = require "worker.link"
local repl = require "worker.repl"
local sys = require "sys"

---@class host.stops
---@field on_finding fun(has_left: boolean)? is told when the prompt of a finding has ended
local stops = {}

local LINES_AROUND = 5

local HELP = [[
stop               the thread: stop:get "p->x", stop:set("n", 3), stop:locals(), stop:shared("tile", "f32")
                   and without -G: stop:registers(), stop:arguments(), stop:read(address, "f32", 8)
step()             go to its next line; next_line() stays out of calls, and finish() leaves this one
continue()         go on to the next stop; Ctrl-D goes on without stopping
focus { ... }      turn to another `thread`, `block`, or `call` of the backtrace
backtrace()        the calls that led here; list() shows the source around
A source variable of a -G build goes by its name, unless the script has one of that name. Buffers can be read.
help(stop), help(gpu) and help "launch" explain more.]]

local function say(text) io.stdout:write(sys.printable(text), "\n") end

local function describe(stop, label)
  local lines = { stop.finding and tostring(stop.finding) }
  if stop.old then lines[1] = ("it was %s, and is now %s"):format(stop.old, stop.new) end
  if label then table.insert(lines, 1, ("kernel %s stopped at a %s"):format(stop.kernel, label)) end
  table.insert(lines, tostring(stop))
  return table.concat(lines, "\n")
end

local function source_variables(stop)
  local is_readable, variables = pcall(stop.locals, stop)
  return is_readable and variables or {}
end

-- With their indentation, which a stop's own quotes lack.
local function lines_of(path)
  local file <close> = sys.kind_of(path) == "file" and io.open(path, "rb") or nil
  local lines = {}
  for line in (file and sys.decode(path, file:read "a") or ""):gmatch "([^\n]-)\r?\n" do lines[#lines + 1] = line end
  return lines
end

-- Names are looked up among the script's variables, then the globals, then the kernel's.
local function scope_for(variables, current)
  local function index(_, name)
    if _G[name] ~= nil or type(name) ~= "string" then return _G[name] end
    local is_readable, value = pcall(current().get, current(), name)
    if is_readable then return value end
  end
  local function assign(scope, name, value)
    if _G[name] == nil and source_variables(current())[name] ~= nil then return current():set(name, value) end
    rawset(scope, name, value)
  end
  return setmetatable(variables, { __index = index, __newindex = assign })
end

local function list_names(scope, stop)
  local names = {}
  for _, group in ipairs { _G, source_variables(stop) } do
    for name in pairs(group) do names[#names + 1] = name end
  end
  getmetatable(scope).__members = names
end

---@param session { stop: gpuharness.stop, scope: table, is_over: boolean? }
---@return table<string, function>
local function commands_for(session)
  local function turn_to(stop, text)
    session.stop = stop
    rawset(session.scope, "stop", stop)
    say(text)
  end
  local commands = {}
  for _, name in ipairs { "step", "next_line", "finish" } do
    commands[name] = function()
      if session.is_over then error("the kernel has been told to go on", 2) end
      if session.stop[name](session.stop) then return turn_to(session.stop, describe(session.stop)) end
      session.is_over = true
      say "the thread has ended, and the run goes on"
    end
  end
  function commands.continue() session.is_over = true end
  function commands.focus(wanted)
    local other = session.stop:focus(wanted)
    turn_to(other, tostring(other))
  end
  function commands.backtrace() return session.stop:backtrace() end
  function commands.list()
    local stop, lines = session.stop, lines_of(session.stop.file)
    for line = math.max(1, stop.line - LINES_AROUND), stop.line + LINES_AROUND do
      local text = lines[line] or not lines[1] and stop:source(line)
      if text then say(("%s%4d | %s"):format(line == stop.line and ">" or " ", line, text)) end
    end
  end
  function commands.help(...)
    local is_own = select("#", ...) == 0
    for name, command in pairs(commands) do is_own = is_own or ... == command or ... == name end
    say(is_own and HELP or require("worker.help").explain(...))
  end
  return commands
end

-- Gives whether the user has left, rather than continued.
local function converse(session)
  repeat
    local command = link.receive()
    if command.leave then return true end
    if command.complete then list_names(session.scope, session.stop) end
    local outcome = repl.answer(command, session.scope, true)
    local exit = outcome.exit
    outcome.exit = exit or session.is_over and 0 or nil
    link.send(outcome)
    if exit then Step.exit(exit) end
  until session.is_over
  return false
end

--- Call it on the stack that launched the kernel, whose variables the prompt sees.
---@param label string
---@return fun(stop: gpuharness.stop): boolean
function stops.prompt(label)
  local variables = frames.variables().values
  return function(stop)
    local session = { stop = stop }
    session.scope = scope_for(variables, function() return session.stop end)
    for name, command in pairs(commands_for(session)) do rawset(session.scope, name, command) end
    rawset(session.scope, "stop", stop)
    environment.define_usual_names(session.scope)
    local is_finding = stop.finding ~= nil
    link.send { failures = {}, at_stop = { text = describe(stop, label), is_finding = is_finding } }
    local has_left = converse(session)
    if is_finding and has_left then harness.debugging().stop_at_findings(false) end
    if is_finding and stops.on_finding then stops.on_finding(has_left) end
    return has_left
  end
end

return stops
