-- --list: a line for each test, with a tab between its file and its name.
local format = require "reports.format"
local stdout = require "cli.stdout"

local list = {}

---@return host.reporter
function list.new()
  return {
    result = function(result)
      if result.status == "failed" then
        io.stderr:write("FAIL ", format.title(result), "\n", format.details(result, "  "))
      else
        stdout.line(format.one_line(result.file) .. "\t" .. format.name(result))
      end
    end,
    warning = function(text) io.stderr:write(text, "\n") end,
  }
end

return list
