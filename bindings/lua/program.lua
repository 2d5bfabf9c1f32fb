-- gpu.run, and what gpu.no_leaks and the sweeps learn of the programs that run inside them.

---@type table, gpuharness.native, gpuharness.patterns
local gpu, native, pattern = ...
local ipairs, math, pairs, setmetatable, table = ipairs, math, pairs, setmetatable, table
local tostring, type = tostring, type

---@class gpuharness.programs
local programs = {}

local KEYS = { "cwd", "defines", "env", "options", "status", "stdin" }
local ERRORS_SHOWN = 2000
local UNCHECKED = "%s exited with status %d and made no CUDA call that reached the harness, so nothing was checked\n"
  .. "It must link the shared runtime (nvcc --cudart=shared), and a wrapper must keep its environment.%s"

---Gathers the leaks of the programs that run while it is open.
---@class gpuharness.program_watch
---@field leaks gpuharness.report[]
---@field is_sweep boolean
local Watch = {}

---@type table<gpuharness.program_watch, true>
local watches = {}

function Watch:__close() watches[self] = nil end

---@param is_sweep boolean
---@return gpuharness.program_watch
function programs.watch(is_sweep)
  local watch = setmetatable({ leaks = {}, is_sweep = is_sweep }, Watch)
  watches[watch] = true
  return watch
end

---@param value any
---@param what string
---@return string
local function word(value, what)
  pattern.require(type(value) == "string" or type(value) == "number", "%s must be a string or a number, but is %s",
    what, pattern.show(value))
  return tostring(type(value) == "number" and math.tointeger(value) or value)
end

---A table of names as a sorted list of `NAME=value`.
---@param map any
---@param what string
---@param for_boolean fun(name: string, value: boolean): string
---@return string[]
local function assignments(map, what, for_boolean)
  pattern.require(map == nil or type(map) == "table", "%s must be a table, but is %s", what, pattern.show(map))
  local list = {}
  for name, value in pairs(map or {}) do
    pattern.require(type(name) == "string" and name:find "^[^=]+$", "%s is no name for %s", pattern.show(name), what)
    list[#list + 1] = type(value) == "boolean" and for_boolean(name, value)
      or name .. "=" .. word(value, what .. "." .. name)
  end
  table.sort(list)
  return list
end

local function macro(name, is_set) return name .. (is_set and "=1" or "=0") end

local function variable(name, is_set) return is_set and name .. "=1" or name end

---@param command table
---@return integer count Of its words.
local function check_keys(command)
  local count, is_known = 0, {}
  for _, key in ipairs(KEYS) do is_known[key] = true end
  for key in pairs(command) do
    if math.type(key) == "integer" then
      count = count + 1
    else
      pattern.require(is_known[key], "an option must be one of %s, but is %s", table.concat(KEYS, ", "),
        pattern.show(key))
    end
  end
  return count
end

---@param command any
---@return table
local function request_for(command)
  pattern.require(type(command) == "table" and type(command[1]) == "string",
    'run needs a table that starts with the program, as in gpu.run { "./tests" }')
  local arguments = {}
  for i = 2, check_keys(command) do arguments[i - 1] = word(command[i], "argument " .. i - 1 .. " of the program") end
  local status, options = command.status, command.options
  local is_code = type(status) == "number" and math.tointeger(status) and status >= 0 and status <= 255
  pattern.require(status == nil or status == "any" or is_code, 'status must be from 0 to 255, or "any", but is %s',
    pattern.show(status))
  pattern.require(command.stdin == nil or type(command.stdin) == "string", "stdin must be a string")
  return {
    program = command[1], arguments = arguments, cwd = command.cwd, stdin = command.stdin,
    variables = assignments(command.env, "env", variable), defines = assignments(command.defines, "defines", macro),
    options = type(options) == "string" and { options } or options == nil and {} or options,
  }
end

---@param run gpuharness.native_run
---@return string
local function last_words(run)
  local text = run.stderr:sub(-ERRORS_SHOWN):gsub("\n$", "")
  if text == "" then return "" end
  return ("\n%s its standard error:\n%s"):format(#run.stderr > ERRORS_SHOWN and "the end of" or "on", text)
end

---@param command any As for gpu.run.
---@param shares_streams? boolean
---@param on_exit? fun(status: integer) Is told the status of a program that has exited, before that is judged.
---@return { status: integer, stdout: string, stderr: string }
function native.run(command, shares_streams, on_exit)
  local request = request_for(command)
  local is_watched, is_swept = false, false
  for watch in pairs(watches) do is_watched, is_swept = true, is_swept or watch.is_sweep end
  local run = native.run_program(request, shares_streams, is_watched, is_swept)
  local name, wanted = request.program, command.status or 0
  if run.signal then native.fail_program(("%s was killed by %s%s"):format(name, run.signal, last_words(run))) end
  if not run.made_calls then
    native.raise("unsupported", UNCHECKED:format(name, run.status, last_words(run)))
  end
  if on_exit then on_exit(run.status) end
  local has_given_up = run.was_injected and run.status ~= 0
  for watch in pairs(watches) do
    local leaks = watch.is_sweep and has_given_up and {} or run.leaks
    table.move(leaks, 1, #leaks, #watch.leaks + 1, watch.leaks)
  end
  if wanted ~= "any" and run.status ~= wanted then
    local instead = wanted ~= 0 and (", not %d"):format(wanted) or ""
    local message = ("%s exited with status %d%s%s"):format(name, run.status, instead, last_words(run))
    native.fail_program(message, has_given_up)
  end
  return { status = run.status, stdout = run.stdout, stderr = run.stderr }
end

function gpu.run(command, ...)
  pattern.require(... == nil, "run takes one table, with the program's arguments inside it")
  return native.run(command)
end

return programs
