-- Taking any one barrier, fence or bounds test out of a correct kernel must give a finding.
local gpu, lu = require "gpuharness", require "luaunit"
local dev = gpu.device()

local N, SHAPE = 300, { grid = 3, block = 128 }

local MUTATIONS = {
  { pattern = "__syncthreads%(%);", replacement = "", kinds = { data_race = true } },
  { pattern = "__syncwarp%(%);", replacement = "", kinds = { data_race = true } },
  { pattern = "__threadfence%(%);", replacement = "", kinds = { data_race = true } },
  { pattern = "i < n", replacement = "true", kinds = { oob_read = true, oob_write = true } },
  { pattern = "t < 10", replacement = "true", kinds = { oob_read = true, oob_write = true } },
  { pattern = "t >= d", replacement = "true", kinds = { oob_read = true } },
}

-- Each gives the output for the input 1, 2, ..., N.
local function total(out) out[1] = N * (N + 1) // 2 end
local ANSWERS = {
  doubled = function(out) for i = 1, N do out[i] = 2 * i end end,
  tree_sum = total,
  sum_under_lock = total,
  block_scan = function(out) for i = 1, N do out[i] = i + (i % 128 == 1 and 0 or out[i - 1]) end end,
  last_digits = function(out) for digit = 1, 10 do out[digit] = N // 10 end end,
}

local file <close> = assert(io.open("kernels/checks/correct.cu"))
local original = file:read "a"
local texts, mutants = { original }, {}
for name, rest in original:gmatch "\nKERNEL ([%l_]+)(.-\n})" do
  for _, mutation in ipairs(MUTATIONS) do
    for from, to in rest:gmatch("()" .. mutation.pattern .. "()") do
      local mutant = { name = ("%s_%d"):format(name, #mutants), kinds = mutation.kinds }
      table.insert(mutants, mutant)
      table.insert(texts, "KERNEL " .. mutant.name .. rest:sub(1, from - 1) .. mutation.replacement .. rest:sub(to))
    end
  end
end

local function run(name)
  local out = dev:put(gpu.array("i32", N))
  local input = dev:put(gpu.array("i32", N, function(i) return i end))
  dev:launch(dev:compile(table.concat(texts, "\n")):kernel(name), SHAPE, N, input, out)
  return out
end

TestOriginals, TestMutants = {}, {}

for name, answer in pairs(ANSWERS) do
  TestOriginals["test_" .. name] = function()
    local expected = gpu.array("i32", N)
    answer(expected)
    gpu.assert_equal(run(name), expected)
  end
end

function TestOriginals.testEveryPlaceIsMutated() lu.assertEquals(#mutants, 18) end

for _, mutant in ipairs(mutants) do
  TestMutants["test_" .. mutant.name] = function()
    gpu.requires("oob_read", "data_race")
    run(mutant.name)
    local is_caught = false
    for _, finding in ipairs(gpu.take_findings()) do is_caught = is_caught or mutant.kinds[finding.kind] end
    lu.assertTrue(is_caught)
  end
end
