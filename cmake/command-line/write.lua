-- Writes the manual page and the shells' completions into the working directory, from the program's own table of flags:
--   gpuharness write.lua GPUHARNESS
local gpu = require "gpuharness"

local program = ...

local function output_of(words)
  local pipe = assert(io.popen(("'%s' %s"):format(program:gsub("'", [['\'']]), words)))
  local text = pipe:read "a"
  assert(pipe:close())
  return text
end

local function guard_levels()
  local names = {}
  for name in pairs(gpu.levels) do table.insert(names, name) end
  table.sort(names)
  return names
end

-- A script cannot require the supervisor's modules. Their tables are read without what they in turn require.
local function host_module(name)
  local function stand_in(module) return module == "sys" and { guard_levels = guard_levels } or {} end
  local environment = setmetatable({ require = stand_in }, { __index = _G })
  return assert(loadfile("../../bindings/cli/" .. name .. ".lua", "t", environment))()
end

local flags = host_module "commands/flags"

local groups = table.move(flags.GROUPS, 1, #flags.GROUPS, 1, {})
table.insert(groups, flags.INSPECT)

local function command(name, help)
  local taken = host_module("commands/" .. name).flags
  local its_flags = {}
  for _, group in ipairs(groups) do
    if taken[group.name] then table.move(group, 1, #group, #its_flags + 1, its_flags) end
  end
  return { name = name, help = help, flags = its_flags }
end

local commands = {}
for _, usage in ipairs(flags.USAGE) do
  local name = usage[1]:match "^%l+"
  if name then table.insert(commands, command(name, usage[2])) end
end

--- What man.lua, bash.lua, zsh.lua and fish.lua are given. A flag is a row of flags.GROUPS.
---@class package.command_line
local command_line = {
  version = output_of("--version"):match "%d%S*",
  usage = flags.USAGE,
  exit_status = flags.EXIT_STATUS,
  groups = groups,
  commands = commands,
  script = command "script",
  takes_path = { FILE = true, DIR = true },
}

local OUTPUTS = { man = "gpuharness.1", bash = "gpuharness.bash", zsh = "_gpuharness", fish = "gpuharness.fish" }
for form, path in pairs(OUTPUTS) do
  io.output(path)
  dofile(form .. ".lua")(command_line)
  assert(io.close())
end
io.output(io.stdout)
