-- The size of a cluster, and what gpu.requires says of architectures.
local gpu, lu = require "gpuharness", require "luaunit"
local dev = gpu.device()

local function kernel(directives, target)
  return dev:compile(([[
.version 8.8
.target %s
.address_size 64
.visible .entry k(.param .u64 out) %s {
  .reg .b64 o; .reg .b32 v;
  ld.param.u64 o, [out]; mov.u32 v, %%cluster_nctarank; red.global.max.u32 [o], v;
}]]):format(target or "sm_90", directives)):kernel "k"
end

local function blocks_in_cluster(directives, grid, cluster)
  local out = dev:put("u32", { 0 })
  dev:launch(kernel(directives), { grid = grid, block = 1, cluster = cluster }, out)
  return out[1]
end

TestClusters = {}

function TestClusters.setUp() gpu.requires { arch = "sm_90a" } end

function TestClusters.test_the_launch_or_the_kernel_gives_the_size()
  lu.assertEquals(blocks_in_cluster("", 4), 1)
  lu.assertEquals(blocks_in_cluster(".explicitcluster", { 4, 3 }, { 2, 3 }), 6)
  lu.assertEquals(blocks_in_cluster(".reqnctapercluster 2, 1, 1", 4), 2)
  lu.assertEquals(blocks_in_cluster(".maxclusterrank 4", 4, 4), 4)
  lu.assertEquals(blocks_in_cluster("", 16, 16), 16)
end

for name, case in pairs {
  a_grid_that_is_no_multiple = { "", 6, 4, "no multiple of the cluster's 4" },
  the_same_for_the_kernel_s_size = { ".reqnctapercluster 2, 1, 1", 3, nil, "no multiple of the cluster's 2" },
  a_size_of_zero = { "", 4, 0, "cluster's size in x is 0" },
  too_many_blocks = { "", { 8, 4 }, { 8, 4 }, "device's limit of 16" },
  more_than_the_kernel_allows = { ".maxclusterrank 2", 4, 4, "kernel's limit of 2" },
  another_size_than_the_kernel_s = { ".reqnctapercluster 2, 1, 1", 4, 4, "kernel requires" },
} do
  TestClusters["test_" .. name] = function()
    gpu.expect({ kind = "invalid_launch", message = case[4] },
      function() blocks_in_cluster(case[1], case[2], case[3]) end)
  end
end

function TestClusters.test_a_launch_may_be_programmatic()
  local out = dev:put("u32", { 0 })
  dev:launch(kernel "", { grid = 2, block = 1, cluster = 2, programmatic = true }, out)
  lu.assertEquals(out[1], 2)
end

TestRequires = { setUp = TestClusters.setUp }

local function is_met(wanted) return (pcall(gpu.requires, wanted)) end

function TestRequires.test_an_architecture()
  for arch, met in pairs { sm_80 = true, sm_90 = true, sm_90a = true, sm_100 = false, sm_100f = false,
    sm_89a = false } do
    lu.assertEquals(is_met { arch = arch }, met, arch)
  end
  for _, arch in ipairs { "90", "sm_", "sm_90b", "sm_90aa", "sm_99999999999" } do
    gpu.expect({ kind = "invalid_argument", message = "names no architecture" },
      function() gpu.requires { arch = arch } end)
  end
end

function TestRequires.test_a_kernel()
  lu.assertTrue(is_met(kernel("", "sm_90a")))
  if dev.backend == "emu" then lu.assertFalse(is_met(kernel("", "sm_100a"))) end
end

function TestRequires.test_source_is_compiled_for_the_suffix_of_the_flag()
  if dev.backend ~= "emu" then return end
  local module = dev:compile [[
    #ifdef __CUDA_ARCH_FEAT_SM90_ALL
    __global__ void specific() {}
    #endif
    __global__ void any() {}]]
  lu.assertItemsEquals(module:kernels(), { "specific", "any" })
end
