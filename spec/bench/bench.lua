-- What benchmarks in Lua share. scripts/bench describes the lines that they print.
local bench = {}

---The least CPU time, in seconds, that one of `rounds` calls of `work` takes.
---@param rounds integer
---@param work fun()
---@return number
function bench.best(rounds, work)
  local best = math.huge
  for _ = 1, rounds do
    collectgarbage()
    local start = os.clock()
    work()
    best = math.min(best, os.clock() - start)
  end
  return best
end

---Prints `seconds / against`.
---@param what string
---@param seconds number
---@param against number
---@param target string "<= 3", ">= 200" or "-"
function bench.row(what, seconds, against, target)
  print(("%s\t%.2f\t%s\t%.4g ms / %.4g ms"):format(what, seconds / against, target, seconds * 1e3, against * 1e3))
end

return bench
