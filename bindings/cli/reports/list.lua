-- --list: a line for each test, with a tab between its file and its name. A file that fails is listed as its
-- top level, so that whoever runs the list does not lose it.
local format = require "reports.format"
local seeds = require "common.seeds"
local stdout = require "common.stdout"

local list = {}

---@return host.reporter
function list.new()
  return {
    result = function(result)
      local has_failed = result.status == "failed"
      if has_failed then io.stderr:write("FAIL ", format.title(result), "\n", format.details(result, "  ")) end
      stdout.line(format.one_line(result.file) .. "\t" .. (has_failed and seeds.TOP_LEVEL or format.name(result)))
    end,
    warning = function(text) io.stderr:write(text, "\n") end,
  }
end

return list
