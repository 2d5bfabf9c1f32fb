-- The flags: one table, for parsing, for --help, and for the manual page and completions (cmake/command-line).
local refusal = require "common.refusal"
local sys = require "sys"

local flags = {}

---@class host.options
---@field program string
---@field operands string[]
---@field given table<string, string> each flag's value as it was typed
---@field overridden string[] a remark on each value that a later one replaced
---@field device { backend: string, ordinal: integer? }
---@field seed integer
---@field timeout number math.huge for none
---@field trace string?
---@field transfer_guard string?
---@field strict boolean?
---@field debug boolean?
---@field help boolean?
---@field version boolean?
---@field checks table<string, boolean>
---@field jitter boolean?
---@field threads integer?
---@field arch integer
---@field arch_suffix string? the "a" of sm_90a
---@field execute string[]?
---@field interactive boolean?
---@field pattern string[]?
---@field exclude string[]?
---@field verbose boolean?
---@field shuffle boolean?
---@field fail_fast boolean?
---@field no_skips boolean?
---@field junit string?
---@field junit_style "full"|"xunit"
---@field json string?
---@field list boolean?
---@field repetitions integer
---@field jobs integer
---@field shard { index: integer, count: integer }
---@field tap boolean?
---@field name string?
---@field skip_status integer?
---@field capture string?
---@field capture_kernel string?
---@field coverage string?
---@field counts string? the folder in which coverage is being counted
---@field with string?
---@field leaks boolean?
---@field sweep string?

-- Each reader gives the value, or nil and what it expected.

local function whole_number(least, most)
  return function(text)
    local value = text:find "^%d+$" and math.type(tonumber(text)) == "integer" and tonumber(text)
    if value and value >= least and value <= most then return value end
    return nil, ("a whole number from %d to %d"):format(least, most)
  end
end

local function seconds(text)
  local value = tonumber(text)
  if value and value >= 0 then return value > 0 and value or math.huge end
  return nil, "a number of seconds, or 0 for no limit"
end

local function device(text)
  local backend, ordinal = text:match "^(%l+):(%d%d?%d?%d?)$"
  if backend == "cuda" or backend == "emu" then return { backend = backend, ordinal = tonumber(ordinal) } end
  if text == "auto" or text == "cuda" or text == "emu" then return { backend = text } end
  return nil, "auto, cuda, cuda:N or emu"
end

local function checks(text)
  local all = { bounds = true, init = true, race = true, sync = true }
  if text == "all" or text == "none" then return text == "all" and all or {} end
  local chosen = {}
  for name in (text .. ","):gmatch "(.-)," do
    if not all[name] then return nil, "all, none, or some of bounds,init,race,sync" end
    chosen[name] = true
  end
  return chosen
end

-- The first architecture that has each suffix.
local FIRST_WITH = { [""] = 0, a = 90, f = 100 }

local function suffixed(text, read_number)
  local digits, suffix = text:match "^(%d+)([af]?)$"
  local number = digits and read_number(digits)
  return number and number >= FIRST_WITH[suffix] and number or nil
end

local function architecture(text)
  return suffixed(text:gsub("^sm_", ""), whole_number(50, 999)), "an architecture from sm_50 on, such as sm_80"
end

local function guard_level(text)
  for _, level in ipairs(sys.guard_levels()) do
    if level == text then return level end
  end
  return nil, "one of " .. table.concat(sys.guard_levels(), ", ")
end

local function operation(text)
  for _, name in ipairs(sys.operations()) do
    if name == text then return name end
  end
  return nil, "one of " .. table.concat(sys.operations(), ", ")
end

local function shard(text)
  local index, count = text:match "^(%d+)/(%d+)$"
  count = count and whole_number(1, 1000000)(count)
  index = count and whole_number(1, count)(index)
  return index and { index = index, count = count }, "I/N, with I from 1 to N"
end

local function file_name(text)
  -- `--junit *_spec.lua` would write over the first suite.
  if text:lower():find "%.lua$" then return nil, "the name of a report to write, which cannot end in .lua" end
  return text ~= "" and text or nil, "a file name"
end

local function coverage_name(text)
  -- `run --coverage app.cu` has forgotten the file's name, and must not cost the source.
  local ending = text:lower():match "%.%l+$"
  if ending == ".cu" or ending == ".cuh" or ending == ".py" or ending == ".ptx" then
    return nil, "the name of a report to write, which cannot end in " .. ending
  end
  return file_name(text)
end

local function folder_name(text)
  return text ~= "" and text or nil, "a folder's name"
end

local function junit_style(text)
  return (text == "full" or text == "xunit") and text or nil, "full or xunit"
end

local function any_text(text)
  return text
end

--- Each group lists flags: the name, the value's name if it takes one, and the help. A shell offers `choices`.
---@type table[]
flags.GROUPS = {
  {
    name = "run", title = "Any run",
    { "--device", "DEVICE", "auto, cuda, cuda:N or emu; also GPUHARNESS_DEVICE", read = device, default = "auto",
      choices = { "auto", "cuda", "emu" } },
    { "--seed", "N", "decides random data, injected faults, schedules and shuffles",
      read = whole_number(0, math.maxinteger), default = "0" },
    { "--timeout", "SECONDS", "for each test, compiling not counted; 0 for none", read = seconds, default = "60" },
    { "--trace", "FILE", "write a timeline in Chrome's trace format", read = file_name },
    { "--transfer-guard", "LEVEL", table.concat(sys.guard_levels(), ", "), read = guard_level,
      choices = sys.guard_levels() },
    { "--strict", nil, "fail on doubts: what is often a bug and sometimes meant" },
    { "--capture", "DIR", "save each launch that has a finding as a scenario", read = folder_name },
    { "--capture-kernel", "PATTERN", "also save clean launches of the kernels that match", read = any_text },
    { "--debug", nil, "open a REPL at the first failure, or at a kernel's faulty instruction" },
    { "--help", nil, "print this text", short = "-h" },
    { "--version", nil, "print the version" },
  },
  {
    name = "run", title = "Checks and the emulator",
    { "--checks", "LIST", "all, none, or some of bounds,init,race,sync; a GPU takes bounds", read = checks,
      default = "all", choices = { "all", "none", "bounds", "init", "race", "sync" } },
    { "--jitter", nil, "on a GPU, add seeded delays around barriers and shared memory" },
    { "--threads", "N", "host threads for a launch (the cores, shared among jobs)", read = whole_number(1, 1024) },
    { "--arch", "sm_XY", "the architecture to compile for, such as sm_90a", read = architecture, default = "sm_80" },
    { "--coverage", "FILE", "write the kernels' coverage as LCOV, and print a summary", read = coverage_name },
  },
  {
    name = "script", title = "Without a command",
    { "--execute", "CODE", "run CODE, with gpu, dev and lu defined", short = "-e", read = any_text, many = true },
    { "--interactive", nil, "open the REPL after the script", short = "-i" },
  },
  {
    name = "suite", title = "Suites",
    { "--pattern", "PATTERN", "run the tests whose names match a Lua pattern", short = "-p", read = any_text,
      many = true },
    { "--exclude", "PATTERN", "leave out those that match", short = "-x", read = any_text, many = true },
    { "--verbose", nil, "print every test's name, time and output", short = "-v" },
    { "--shuffle", nil, "run in an order that follows the seed" },
    { "--fail-fast", nil, "stop at the first failure" },
    { "--no-skips", nil, "count a skip as a failure" },
    { "--skip-status", "N", "exit with N if every test was skipped", read = whole_number(1, 125) },
  },
  {
    name = "report", title = "Suites and `run`",
    { "--junit", "FILE", "write a JUnit XML report", read = file_name },
    { "--junit-style", "STYLE", "full, or xunit for the schema of Jenkins' xUnit plugin", read = junit_style,
      default = "full", choices = { "full", "xunit" } },
    { "--json", "FILE", "write a JSON report", read = file_name },
  },
  {
    name = "program", title = "Only with `run`",
    { "--with", "FILE", "run a Lua script first; the rules and guards that it leaves open apply", read = any_text },
    { "--leaks", nil, "fail if device or pinned memory is live at exit" },
    { "--sweep", "OP", "run again with each alloc, copy, launch or the like failing in turn", read = operation },
  },
  {
    name = "test", title = "Only with `test`",
    { "--list", nil, "list the tests and run none" },
    { "--name", "NAME", "run only the test that --list calls NAME", read = any_text },
    { "--repeat", "N", "run each test N times, each with a seed of its own", read = whole_number(1, 1000000),
      default = "1", key = "repetitions" },
    { "--jobs", "N", "run N workers, spread over the GPUs", short = "-j", read = whole_number(1, 256), default = "1" },
    { "--shard", "I/N", "run part I of N", read = shard, default = "1/1" },
    { "--tap", nil, "print TAP" },
  },
}

local function position(text)
  return whole_number(1, 999999999)(text), "a number from 1"
end

local function any_architecture(text)
  return suffixed(text:match "^sm_(.*)" or "", position), "sm_XY"
end

--- The flags of `inspect`, which runs nothing and so takes none of the groups above.
flags.INSPECT = {
  name = "inspect", title = "Only with `inspect`",
  { "--json", nil, "print the same for scripts" },
  { "--ptx", nil, "print the code" },
  { "--scenario", nil, "print a Lua scenario that replays the calls" },
  { "--call", "N", "take only call N of a dump, counting from 1", read = position },
  { "--config", "N", "with --ptx, take only candidate N", read = position },
  { "--kernel", "NAME", "instantiate a template of a .cu file", read = any_text, many = true },
  { "--arch", "sm_XY", "compile, or choose PTX, for this architecture", read = any_architecture, default = "sm_80" },
  { "-D", "MACRO", "define a macro, as for nvcc", read = any_text, many = true, key = "defines" },
  { "-I", "DIR", "search a folder for headers", read = any_text, many = true, key = "folders" },
}

--- What follows the program's name, and what that does.
flags.USAGE = {
  { "[flags] FILE [args]", "run a script or a suite; - is standard input" },
  { "test [flags] PATH...", "run files, and *_spec.lua, *_test.lua and test_*.lua below folders" },
  { "run [flags] PROGRAM", "check a CUDA program, or a .cu file with a main; its arguments follow it" },
  { "[flags]", "open the REPL" },
  { "devices", "list the devices and what each detects" },
  { "inspect [flags] FILE", "show a Triton call, dump or cache, or a file's kernels; see inspect --help" },
  { "selftest", "plant each kind of defect, and show which the device catches" },
}

flags.EXIT_STATUS = "0 passed, 1 something failed, 2 could not run, 77 a plain script was skipped"

local function index_by_name(groups)
  local by_name = {}
  for _, group in ipairs(groups) do
    for _, flag in ipairs(group) do
      flag.group, flag.key = group.name, flag.key or flag[1]:sub(3):gsub("-", "_")
      by_name[flag[1]], by_name[flag.short or flag[1]] = flag, flag
    end
  end
  return by_name
end

local run_flags = index_by_name(flags.GROUPS)
-- A wrapper may give --device to every command.
local inspect_flags = index_by_name {
  flags.INSPECT, { name = "inspect", { "--help", short = "-h" }, { "--device", "DEVICE", read = any_text } },
}

--- A line of help for each flag of a group.
---@param group table
---@param width integer of the column of names
---@return string
function flags.describe(group, width)
  local lines = {}
  for row, flag in ipairs(group) do
    local form = (flag.short and flag.short .. ", " or "") .. flag[1] .. (flag[2] and " " .. flag[2] or "")
    local default = flag.default and " (" .. flag.default .. ")" or ""
    lines[row] = ("  %-" .. width .. "s %s%s\n"):format(form, flag[3], default)
  end
  return table.concat(lines)
end

---@return string
function flags.help()
  local lines = { "Usage:\n" }
  for _, usage in ipairs(flags.USAGE) do lines[#lines + 1] = ("  gpuharness %-22s %s\n"):format(usage[1], usage[2]) end
  for _, group in ipairs(flags.GROUPS) do
    lines[#lines + 1] = ("\n%s:\n%s"):format(group.title, flags.describe(group, 24))
  end
  return ("%s\nExit status: %s.\n"):format(table.concat(lines), flags.EXIT_STATUS)
end

-- CTest's module puts its own values for these after the user's.
local SET_BY_CTEST = { ["--shard"] = true, ["--skip-status"] = true }

local function set(options, flag, text, spelling)
  local value, expected = flag.read(text)
  if not value then refusal.raise('%s takes %s, not "%s"', spelling, expected, text) end
  local earlier = options.given[flag[1]]
  if earlier and earlier ~= text and not flag.many and not SET_BY_CTEST[flag[1]] then
    table.insert(options.overridden, ('%s was given twice: "%s" replaces "%s"'):format(flag[1], text, earlier))
  end
  options.given[flag[1]] = text
  if flag.many then
    options[flag.key] = options[flag.key] or {}
    table.insert(options[flag.key], value)
  else
    options[flag.key] = value
  end
end

---@return table
local function run_flag(name)
  if not run_flags[name] then refusal.raise("unknown flag %s; --help lists the flags", name) end
  return run_flags[name]
end

-- A long name may be cut short, if only one flag starts so.
---@return table
local function inspect_flag(name)
  local fitting = {}
  for full, flag in pairs(inspect_flags) do
    if full:sub(1, #name) == name then table.insert(fitting, flag) end
  end
  if #fitting ~= 1 then refusal.raise("unknown flag %s; inspect --help lists the flags", name) end
  return fitting[1]
end

local NEEDS_COMMAND = { test = "needs `gpuharness test`", program = "needs `gpuharness run`" }

-- Reads the flag at `index`, and gives the index after it.
local function read_flag(options, command, words, index)
  local name, text = words[index]:match "^(%-%-[^=]+)=(.*)$"
  if not name then name, text = words[index]:match "^(%-j)(%d+)$" end -- as for make
  if not name and command.flags.inspect then name, text = words[index]:match "^(%-[DI])(.+)$" end -- as for nvcc
  name = name or words[index]
  local flag = (command.flags.inspect and inspect_flag or run_flag)(name)
  if not command.flags[flag.group] then
    refusal.raise("%s %s", name, NEEDS_COMMAND[flag.group] or "does not go with this command")
  end
  if not flag.read then
    if text then refusal.raise("%s takes no value", name) end
    options[flag.key] = true
    return index + 1
  end
  set(options, flag, text or words[index + 1] or refusal.raise("%s needs a value: %s", name, flag[2]), name)
  return index + (text and 1 or 2)
end

local function add_defaults(options, by_name)
  for _, flag in pairs(by_name) do
    if flag.default and not options[flag.key] then options[flag.key] = flag.read(flag.default) end
  end
end

local function add_run_defaults(options)
  local from_environment = os.getenv "GPUHARNESS_DEVICE" or ""
  if not options.device and from_environment ~= "" and not options.help then
    set(options, run_flags["--device"], from_environment, "GPUHARNESS_DEVICE")
  end
  add_defaults(options, run_flags)
  if options.capture_kernel and not options.capture then refusal.raise "--capture-kernel needs --capture DIR" end
  -- Otherwise a machine with a GPU would silently drop the checks that were asked for.
  local wants_emulator = options.given["--checks"] or options.given["--arch"] or options.coverage
  if wants_emulator and options.device.backend == "auto" then options.device = { backend = "emu" } end
end

---@param words string[]
---@param command host.command
---@return host.options
function flags.parse(words, command)
  local options = { operands = {}, given = {}, overridden = {} }
  local index, only_operands = 1, false
  while index <= #words do
    local word = words[index]
    if only_operands or not word:find "^%-." then
      table.insert(options.operands, word)
      index, only_operands = index + 1, only_operands or command.has_script == true
    elseif word == "--" then
      index, only_operands = index + 1, true
    else
      index = read_flag(options, command, words, index)
    end
  end
  options.arch_suffix = (options.given["--arch"] or ""):match "[af]$"
  if command.flags.inspect then add_defaults(options, inspect_flags) else add_run_defaults(options) end
  return options
end

local EVERY_RUN = { run = true, suite = true, report = true, program = true }

--- The position of the first word that is neither a flag nor a flag's value; past the end if there is none.
---@param words string[]
---@return integer
function flags.first_operand(words)
  local index = 1
  while words[index] and words[index] ~= "--" and words[index]:find "^%-." do
    local flag = run_flags[words[index]]
    index = index + (flag and flag.read and 2 or 1)
  end
  return index
end

--- The reports that a command line names, though `parse` refuses it. Words after a script's name are left alone,
--- since they may name the script's own files.
---@param words string[]
---@param command host.command
---@return host.options
function flags.salvage(words, command)
  local options, may_have_script = { given = {}, overridden = {} }, command.has_script
  local index = 1
  while index <= #words and words[index] ~= "--" do
    local word = words[index]
    if word == "-" or not word:find "^%-" then
      if command.flags.program then break end
      if may_have_script and (word == "-" or word:lower():find "%.lua$" or sys.kind_of(word)) then break end
      may_have_script = may_have_script and word ~= "test"
    end
    local refused, after = refusal.catch(read_flag, options, { flags = EVERY_RUN }, words, index)
    index = refused and index + 1 or after
  end
  return options
end

return flags
