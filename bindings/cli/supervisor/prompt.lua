-- The REPL's prompt. The supervisor reads the lines, so that history and unread input outlive a worker.
local editor = require "editor"
local format = require "reports.format"
local loop = require "supervisor.loop"
local process = require "process"
local refusal = require "common.refusal"
local stdout = require "common.stdout"
local sys = require "sys"

local prompt = {}

local COMPLETION_SECONDS, COLUMNS = 5, 80

prompt.is_interactive = sys.is_terminal(io.stdin) and sys.is_terminal(io.stdout)

local paint = format.painter(io.stdout)

local function history_path()
  local state, home = os.getenv "XDG_STATE_HOME" or "", os.getenv "HOME" or ""
  if state == "" and home == "" then return nil end
  local path = (state ~= "" and state or home .. "/.local/state") .. "/gpuharness/history"
  local folder = ""
  for part in path:gmatch ".-/" do
    folder = folder .. part
    sys.make_folder(folder)
  end
  return path
end

local function in_columns(names)
  local width = 0
  for _, name in ipairs(names) do width = math.max(width, #name + 2) end
  local per_line, cells = math.max(1, COLUMNS // width), {}
  for position, name in ipairs(names) do
    local gap = position % per_line == 0 and "\n" or (" "):rep(width - #name)
    cells[position] = position < #names and name .. gap or name
  end
  return table.concat(cells)
end

local function common_start(names)
  local start = names[1]
  for _, name in ipairs(names) do
    while name:sub(1, #start) ~= start do start = start:sub(1, -2) end
  end
  return start
end

-- Gives the text to insert, or else the choices to show.
local function complete(worker, typed)
  if typed:find "^%s*$" then return "  " end
  if worker.exit_reason then return nil end
  worker:send { complete = typed }
  local names = worker:await(COMPLETION_SECONDS).names or {}
  if #names == 0 then return nil end
  local addition = common_start(names):sub(#typed:match "[%w_]*$" + 1)
  if addition ~= "" or #names == 1 then return addition end
  return nil, in_columns(names)
end

local lines_read = 0

-- What comes down a pipe is often a file. A lone CR in it ends a line for Lua, but not a chunk.
local function as_typed(line)
  local text, problem = sys.decode("standard input", (line:gsub("\r$", "")))
  if not text then return refusal.raise("%s", problem) end
  return lines_read == 0 and text:gsub("^#![^\n]*", "") or text
end

-- The next line, or nil at the end of the input. On a terminal, Ctrl-C gives false.
local function read_line(worker, label)
  local line, signal
  if prompt.is_interactive then
    line, signal = editor.edit(label, function(typed) return complete(worker, typed) end)
    if not line then stdout.write "\n" end
    if signal == process.SIGINT then return false end
  else
    line, signal = editor.read()
    line = line and as_typed(line)
  end
  loop.signals[#loop.signals + 1] = signal
  return line
end

---@param outcome host.outcome
function prompt.show(outcome)
  for _, failure in ipairs(outcome.failures) do
    stdout.line((sys.printable(failure.text):gsub("^[%w_]+:", function(kind) return paint("red", kind) end)))
  end
  if outcome.skip then stdout.line(paint("yellow", "skipped:") .. " " .. sys.printable(outcome.skip)) end
end

--- Has the worker run something, for as long as the user lets it, and shows how that went.
---@param worker host.worker
---@param command table
---@return table outcome
function prompt.run(worker, command)
  worker:send(command)
  local outcome = worker:await(math.huge, function()
    stdout.write "\nstill busy; Ctrl-C again ends the worker, and its variables with it"
  end)
  if outcome.stopped and prompt.is_interactive then stdout.write "\n" end
  while loop.signals[#loop.signals] == process.SIGINT do table.remove(loop.signals) end
  prompt.show(outcome)
  return outcome
end

-- Reads lines until they make a whole chunk, and runs it. Nil at the end of the input.
local function run_next_chunk(worker, label)
  local lines = {}
  while true do
    local line = read_line(worker, lines[1] and ">> " or label)
    if line == false then return { failures = {} } end
    if not line and (not lines[1] or loop.signals[1]) then return nil end
    lines[#lines + 1], lines_read = line, lines_read + (line and 1 or 0)
    local command = { code = table.concat(lines, "\n"), line = lines_read - #lines + 1, is_last = not line }
    command.is_interactive = prompt.is_interactive
    local outcome = prompt.run(worker, command)
    if not outcome.is_incomplete then return outcome end
  end
end

-- A prompt may open within another's chunk, and then shares its editor.
local is_editing = false

local CLOSES_EDITOR = setmetatable({}, {
  __close = function()
    is_editing = false
    editor.close()
  end,
})

--- Runs chunks until the input ends, one calls os.exit, a signal ends the program or the worker is spent.
---@param worker host.worker
---@param label string
---@param is_spent fun(): any
---@return boolean clean whether no chunk failed
---@return integer? exit the status given to os.exit, or 0 at the end of the input; nil if the worker is spent
---@return boolean? was_asked whether a chunk asked for the end
function prompt.converse(worker, label, is_spent)
  local opens_editor = prompt.is_interactive and not is_editing
  if opens_editor then editor.open(history_path()) end
  is_editing = is_editing or opens_editor
  local _ <close> = opens_editor and CLOSES_EDITOR
  local clean = true
  while not is_spent() do
    local outcome = run_next_chunk(worker, label)
    clean = clean and not (outcome and outcome.failures[1])
    local exit = outcome and outcome.exit
    if not outcome or exit or loop.signals[1] then return clean, exit or 0, exit ~= nil end
  end
  return clean, nil
end

local has_explained_stops = false

--- Talks to a worker whose kernel has stopped, until that is told to go on.
---@param worker host.worker
---@param text string says where
---@param is_too_late any whether the worker has been asked to give up already
function prompt.at_stop(worker, text, is_too_late)
  if is_too_late or loop.signals[1] then return worker:send { leave = true } end
  local capture = worker.capture
  local was_echoing = capture.echoes
  stdout.write(format.output(capture:take_unshown(), ""))
  stdout.line(sys.printable(text))
  if not has_explained_stops then stdout.line "step(), next_line() and continue() go on; help() lists more." end
  capture.echoes, has_explained_stops = true, true
  local _, _, has_gone_on = prompt.converse(worker, "stop> ", function() return worker.exit_reason end)
  capture.echoes = was_echoing
  if not has_gone_on and not worker.exit_reason then worker:send { leave = true } end
end

--- Talks to a worker that has paused at a failure, then lets it go on.
---@param worker host.worker
---@param file host.source
---@param paused table
function prompt.debug(worker, file, paused)
  if loop.signals[1] then return worker:kill() end
  stdout.line("debugging " .. format.one_line(file.path .. (paused.debug.name and ": " .. paused.debug.name or "")))
  stdout.write(format.output(worker.capture:output(), ""))
  prompt.show(paused)
  stdout.line(("variables: %s. Ctrl-D goes on with the run."):format(
    paused.debug.variables[1] and table.concat(paused.debug.variables, ", ") or "none"))
  worker.capture.echoes = true
  prompt.converse(worker, "debug> ", function() return worker.exit_reason end)
  worker.capture.echoes = false
  if worker.exit_reason then
    stdout.line "the worker is gone, and its variables with it"
  else
    worker:send { leave = true }
  end
end

return prompt
