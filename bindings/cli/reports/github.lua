-- Annotations for GitHub Actions: each failure on its kernel's line, or else on its script's.
local format = require "reports.format"
local stdout = require "common.stdout"
local sys = require "sys"

local github = {}

local function escape(text, special)
  return (sys.printable(text):gsub(special, function(character) return ("%%%02X"):format(character:byte()) end))
end

local function property(text)
  return escape(text, "[%%\n:,]")
end

-- GitHub wants a path from the top of the repository. Nil for what is not a file below it.
local function in_workspace(path)
  local top, place = sys.real_path(os.getenv "GITHUB_WORKSPACE" or "."), path and sys.real_path(path)
  return top and place and place:sub(1, #top + 1) == top .. "/" and place:sub(#top + 2) or nil
end

local function place_of(failure, result)
  local script, script_line = (failure.where or ""):match "^(.*):(%d+)$"
  local candidates = { { failure.file, failure.line }, { script, script_line }, { result.file, result.line or 1 } }
  for _, locate in ipairs { in_workspace, function(path) return path and sys.real_path(path) end } do
    for _, candidate in ipairs(candidates) do
      local path = candidate[2] and locate(candidate[1])
      if path then return ("file=%s,line=%s,"):format(property(path), candidate[2]) end
    end
  end
  return ""
end

---@param options host.options
---@return host.reporter
function github.new(options)
  local run
  return {
    opened = function(opened) run = opened end,
    result = function(result)
      for _, failure in ipairs(result.failures) do
        local command = ("::error %stitle=%s::%s\n"):format(place_of(failure, result),
          property(failure.kind .. " in " .. format.name(result)), escape(failure.text, "[%%\n]"))
        -- GitHub reads both streams; standard output may be a script's, or another program's to parse.
        local is_taken = run.is_plain_script or options.tap or options.list
        if is_taken then io.stderr:write(command) else stdout.write(command) end
      end
    end,
  }
end

return github
