-- The manual page, in roff.

local VARIABLES = {
  { "GPUHARNESS_DEVICE", "the default for --device" },
  { "GPUHARNESS_CUDA", "the only toolkit, environment or site-packages folder to search for a compiler" },
  { "GPUHARNESS_COMPILER", "nvcc or nvrtc: use only that one" },
  { "GPUHARNESS_CACHE", "where compiled kernels are kept (gpuharness in XDG_CACHE_HOME or ~/.cache)" },
  { "NO_COLOR", "turns colour off" },
}

local FILES = {
  { "share/doc/gpuharness", "the manual; begin with README.md" },
  { "share/gpuharness/examples", "a short scenario for each feature" },
  { "share/gpuharness/luals", "the API's definitions, for editors" },
}

local ESCAPES = { ["\\"] = "\\e", ["-"] = "\\-", ["'"] = "\\(aq", ["~"] = "\\(ti", ["`"] = "" }

local function text(words)
  return (words:gsub(".", ESCAPES):gsub("^%.", "\\&."))
end

local function line(...)
  io.write(table.concat { ... }, "\n")
end

local function item(name, argument, help)
  line(".TP\n\\fB", text(name), "\\fR", argument and " \\fI" .. text(argument) .. "\\fR" or "", "\n", text(help))
end

local function options(group)
  line(".SS ", text(group.title))
  for _, flag in ipairs(group) do
    local default = flag.default and (" (%s)"):format(flag.default) or ""
    item((flag.short and flag.short .. ", " or "") .. flag[1], flag[2], flag[3] .. default)
  end
end

---@param command_line package.command_line
return function(command_line)
  line('.TH GPUHARNESS 1 "" "gpuharness ', command_line.version, '"\n.nh\n.ad l')
  line ".SH NAME\ngpuharness \\- a test harness for GPU code"
  line ".SH SYNOPSIS"
  for _, usage in ipairs(command_line.usage) do item("gpuharness", usage[1], usage[2]) end
  line ".SH DESCRIPTION"
  line "A scenario is a Lua script that launches CUDA, PTX or Triton kernels under guards."
  line "It runs on an NVIDIA GPU, and on a built-in PTX emulator where there is none."
  line "Scenarios are trusted code: they can do all that you can."
  line "In the REPL, \\fBhelp()\\fR is the reference for the API."
  line ".SH OPTIONS"
  for _, group in ipairs(command_line.groups) do options(group) end
  line(".SH EXIT STATUS\n", command_line.exit_status, ".")
  line ".SH ENVIRONMENT"
  for _, variable in ipairs(VARIABLES) do item(variable[1], nil, variable[2]) end
  line ".SH FILES\nBelow the folder that holds \\fIbin/gpuharness\\fR, such as \\fI/usr\\fR:"
  for _, file in ipairs(FILES) do item(file[1], nil, file[2]) end
end
