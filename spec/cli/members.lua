-- Prints the API's names, one a line: those that are real, and those in the definition files given as arguments.
local gpu = require "gpuharness"
local reference = dofile "../../bindings/cli/common/reference.lua"

local real = { gpuharness = {}, ["gpuharness.triton"] = {} }
for name in pairs(gpu) do table.insert(real.gpuharness, name) end
for name in pairs(gpu.triton) do table.insert(real["gpuharness.triton"], name) end
for name, metatable in pairs(debug.getregistry()) do
  if type(name) == "string" and name:find "^gpuharness%." then real[name] = metatable.__members end
end

real["gpuharness.leak_watch"], real["gpuharness.run_result"] = nil, nil -- never handed to a script
real["gpuharness.library_function"] = nil

local texts = {}
for position, path in ipairs(arg) do texts[position] = assert(io.open(path)):read "a" end
local book = reference.parse(texts)

for class, members in pairs(real) do
  for _, name in ipairs(members) do print("real", class, name) end
  for _, field in ipairs(book[class] and book[class].fields or {}) do
    if not field.name:find "^%[" then print("defined", class, (field.name:gsub("%?$", ""))) end
  end
  for _, entry in ipairs(book[class] and reference.entries_of(book, book[class]) or {}) do
    print("defined", class, entry.name)
  end
end
