-- The error by which the supervisor says that it cannot run: exit status 2, with a message and no traceback.
local refusal = {}

---@param format string
function refusal.raise(format, ...)
  error(setmetatable({ message = format:format(...) }, refusal))
end

local function keep_or_trace(problem)
  return getmetatable(problem) == refusal and problem or debug.traceback(tostring(problem), 2)
end

--- Calls `fn`. Any other error is a bug, and is raised again.
---@param fn function
---@return string? message the refusal's, if there was one
---@return any result
function refusal.catch(fn, ...)
  local ok, result = xpcall(fn, keep_or_trace, ...)
  if ok then return nil, result end
  if getmetatable(result) ~= refusal then error(result, 0) end
  return result.message
end

return refusal
