-- The supervisor's standard output. Nothing is held back, and a failure to write is remembered for the exit status.
local stdout = {}

---@type string?
stdout.problem = nil

---@param ... string
function stdout.write(...)
  local written, cause = io.stdout:write(...)
  if written then written, cause = io.stdout:flush() end
  if not written then stdout.problem = "cannot write to standard output: " .. cause end
end

---@param text string
function stdout.line(text)
  stdout.write(text, "\n")
end

return stdout
