-- Usage: hopper_results.lua save|compare DIR
--
-- Runs Triton's kernels for an H100 on random inputs, which the seed decides. One device saves the results in DIR, and
-- another compares its own with them. A tensor core rounds its sums in a way of its own, so they need only be close.
local gpu = require "gpuharness"
local triton = dofile((debug.getinfo(1, "S").source:match "^@(.*/)" or "./") .. "../architectures/triton/runs.lua")
local action, folder = ...
assert((action == "save" or action == "compare") and folder, "usage: hopper_results.lua save|compare DIR")

local names, differences = {}, 0
for name in pairs(triton.runs) do names[#names + 1] = name end
table.sort(names)

for _, name in ipairs(names) do
  local path, own = ("%s/hopper-%s.npy"):format(folder, name), triton.runs[name](90, gpu.random):get()
  if action == "save" then
    gpu.save_npy(path, own)
  else
    local saved, identical = gpu.load_npy(path), 0
    local is_close, mismatch = pcall(gpu.assert_close, own, saved,
      triton.tolerances[name] or { rtol = 1e-5, atol = 1e-4 })
    for i = 1, #own do identical = identical + (own[i] == saved[i] and 1 or 0) end
    print(("%s: %s; %d of %d identical"):format(name, is_close and "agrees" or tostring(mismatch), identical, #own))
    differences = differences + (is_close and 0 or 1)
  end
end
assert(differences == 0, differences .. " kernels differ")
