-- The shell command that repeats one test.
local sys = require "sys"

local rerun = {}

-- The flags that can change a verdict.
local CARRIED = { "--checks", "--arch", "--threads", "--transfer-guard", "--timeout", "--with", "--sweep" }

local ESCAPES = { ["\n"] = "\\n", ["\t"] = "\\t", ["'"] = "\\'", ["\\"] = "\\\\" }

local function escape(byte)
  return ESCAPES[byte] or ("\\x%02X"):format(byte:byte())
end

local function quote(word)
  if word:find "^[A-Za-z0-9_%-+=.,:/@]+$" then return word end
  if sys.printable(word) == word and not word:find "[\n\t]" then return "'" .. word:gsub("'", [['\'']]) .. "'" end
  return "$'" .. word:gsub("[%c'\\\127-\255]", escape) .. "'"
end

local function pattern_for(name)
  return "^" .. name:gsub("[%^$()%%.%[%]*+?-]", "%%%0") .. "$"
end

local function add(words, ...)
  for _, word in ipairs { ... } do words[#words + 1] = quote(word) end
end

local function add_operands(words, options, file)
  if file.is_alone and options.execute then
    for _, code in ipairs(options.execute) do add(words, "-e", code) end
    return
  end
  if file.path:find "^%-." then add(words, "--") end
  add(words, file.path, table.unpack(file.arguments or {}))
end

---@param options host.options
---@param file host.source
---@param test host.test? none for a whole file
---@param result host.result
---@return string
function rerun.command(options, file, test, result)
  local words = {}
  add(words, options.program)
  if not file.is_alone then add(words, "test") end
  if file.steering then add(words, "run") end
  add(words, "--device", (result.device:gsub(":0$", "")), "--seed", tostring(options.seed))
  for _, flag in ipairs(CARRIED) do
    if options.given[flag] then add(words, flag, options.given[flag]) end
  end
  if options.strict then add(words, "--strict") end
  if options.jitter then add(words, "--jitter") end
  if options.leaks then add(words, "--leaks") end
  if options.no_skips then add(words, "--no-skips") end
  if result.repetition then add(words, "--repeat", tostring(result.repetition)) end
  if test then add(words, "-p", pattern_for(test.name)) end
  add_operands(words, options, file)
  return table.concat(words, " ")
end

return rerun
