-- What a script finds around it: the API, LuaUnit, `arg`, and paths that look beside the script first.
local Step = require "worker.step"
local frames = require "worker.frames"
local harness = require "harness"
local luaunit = require "worker.luaunit"
local paths = require "common.paths"
local sys = require "sys"

local environment = {}

local script_folder = ""

-- The caller's folder, then those of its callers, and the working directory last.
local function folders()
  local list, seen = {}, { [""] = true }
  local function add(folder)
    if not seen[folder] then list[#list + 1], seen[folder] = folder, true end
  end
  for _, info in frames.each() do
    local folder = info.source:find "^@" and paths.folder_of(info.source:sub(2))
    if folder == "" and #list == 0 then list[1] = "" elseif folder then add(folder) end
  end
  add(script_folder)
  if list[1] ~= "" then list[#list + 1] = "" end
  return list
end

-- A first line that starts with # is left empty.
local function code_in(name, bytes)
  local text, problem = sys.decode(name, bytes)
  return text and text:gsub("^#[^\n]*", ""), problem
end

-- As loadfile, which would take all of a file with CR line ends for its #! line, and not say that a file is UTF-16.
local function load_file(path, ...)
  local file <close> = type(path) == "string" and io.open(path, "rb") or nil
  local bytes = file and file:read "a"
  if not bytes then return loadfile(path, ...) end
  if bytes:find "^\27" or bytes:find "^#[^\n]*\n\27" then return loadfile(path, ...) end -- from luac
  local text, problem = code_in(path, bytes)
  if not text then return nil, problem end
  return load(text, "@" .. path, ...)
end

local function do_file(path)
  local chunk, problem = load_file(path)
  if not chunk then error(problem, 0) end
  return chunk()
end

local function search(module)
  -- A copy of LuaUnit in the user's tree would run the tests itself, unsupervised.
  if ("." .. module):find "[./]luaunit$" then return luaunit.require, ":preload:" end
  local stem, tried = module:gsub("%.", "/"), {}
  for _, folder in ipairs(folders()) do
    for _, path in ipairs { folder .. stem .. ".lua", folder .. stem .. "/init.lua" } do
      if sys.kind_of(path) == "file" then
        local chunk, problem = load_file(path)
        if not chunk then error(("error loading module '%s' from file '%s': %s"):format(module, path, problem), 0) end
        return chunk, path
      end
      if folder ~= "" then tried[#tried + 1] = ("no file '%s'"):format(path) end
    end
  end
  return tried[1] and table.concat(tried, "\n\t") or nil
end

local function beside_caller(path)
  if type(path) ~= "string" or path:find "^/" then return path end
  local near = folders()[1] .. path
  return sys.kind_of(near) and near or path
end

local function look_beside_for_reading()
  local readers = {
    [_G] = { dofile = do_file, loadfile = load_file },
    [_G.io] = { lines = io.lines, input = io.input },
  }
  for library, functions in pairs(readers) do
    for name, read in pairs(functions) do
      library[name] = function(path, ...) return read(beside_caller(path), ...) end
    end
  end
  rawset(_G.io, "open", function(path, mode)
    return io.open((mode == nil or mode == "r" or mode == "rb") and beside_caller(path) or path, mode)
  end)
end

--- Prepares the state for a job.
---@param job table
function environment.prepare(job)
  harness.install(job.transfer_guard)
  require("worker.sweeps").install(job.no_skips)
  harness.debugging().prompt = function(label) return require("worker.stops").prompt(label) end
  _G.os.exit = Step.exit
  table.insert(_G.package.searchers, 2, search)
  look_beside_for_reading()
end

--- Defines `gpu`, `dev`, `lu` and `help`, unless the script has other uses for those names.
---@param scope table
function environment.define_usual_names(scope)
  local gpu = _G.require "gpuharness"
  local function help(...) io.stdout:write(require("worker.help").explain(...), "\n") end
  for name, value in pairs { gpu = gpu, dev = gpu.device(), lu = luaunit.load(), help = help } do
    if rawget(scope, name) == nil and rawget(_G, name) == nil then rawset(scope, name, value) end
  end
end

---@param script host.source
---@return string
function environment.chunk_name(script)
  return script.chunk_name or ("@" .. script.path)
end

-- The same chunk, with a call after its last statement; nil if that is a `return`. The lines keep their numbers.
local function with_call_at_end(text, chunk_name, at_end)
  local make = load("local __at_end = ... return function(...) " .. text .. "\n;__at_end() end", chunk_name, "t")
  return make and make(at_end)
end

--- Sets `arg`, and compiles the script as `lua` would a file.
---@param script host.source
---@param before_closing fun()? to call while the top level's `<close>` variables are still open, if there may be some
---@return function? chunk
---@return string? problem
function environment.load(script, before_closing)
  _G.arg = { [0] = script.path, table.unpack(script.arguments or {}) }
  script_folder = script.chunk_name and "" or paths.folder_of(script.path)
  local text, refusal = code_in(script.chunk_name and script.chunk_name:sub(2) or script.path, script.source)
  if not text then return nil, refusal end
  local name = environment.chunk_name(script)
  local chunk, problem = load(text, name, "t")
  local may_close = chunk and before_closing and text:find "<%s*close%s*>"
  return may_close and with_call_at_end(text, name, before_closing) or chunk, problem
end

return environment
