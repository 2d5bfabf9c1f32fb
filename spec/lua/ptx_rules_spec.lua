-- Corners of the PTX manual, and which files count as the user's.
local gpu, lu = require "gpuharness", require "luaunit"
local dev = gpu.device()

local ONE, WARP = { grid = 1, block = 1 }, { grid = 1, block = 32 }

local function on_emulator() gpu.requires "oob_read" end

local function module_of(target, text)
  return dev:compile(".version 8.7\n.target " .. target .. "\n.address_size 64\n" .. text)
end

-- A kernel that stores `v` at `out`.
local function kernel_of(parts)
  return module_of(parts.target or "sm_80", ([[%s
.visible .entry k(.param .u64 out) %s {
.reg .u64 p, w; .reg .u32 t, v; .reg .f32 f<8>; .reg .pred q;
ld.param.u64 p, [out]; mov.u32 t, %%tid.x;
%s
mad.wide.u32 p, t, 4, p; st.global.u32 [p], v; ret; }]]):format(parts.globals or "", parts.directives or "", parts[1]))
    :kernel "k"
end

local function result_of(parts, shape)
  local out = dev:alloc("u32", (shape or ONE).block)
  dev:launch(kernel_of(parts), shape or ONE, out)
  return out
end

function testARegisterIndexCountsElements()
  local globals = ".shared .u32 s[40]; .global .u16 g[4] = { 10, 20, 30, 40 };"
  for text, want in pairs {
    ["st.shared.u32 s[t+3], t; bar.sync 0; ld.shared.u32 v, [s+20];"] = { 2, 2, 2 },
    ["st.u32 s[t], t; bar.sync 0; add.u32 v, t, 1; ld.shared.u32 v, s[v+-1];"] = { 0, 1, 2 },
    ["cvt.u64.u32 w, t; ld.global.u16 v, g[w+1];"] = { 20, 30, 40 },
    ["mov.u64 w, g[t]; ld.global.u16 v, [w];"] = { 10, 20, 30 },
  } do
    gpu.assert_equal(result_of({ text, globals = globals }, { grid = 1, block = 3 }), gpu.array("u32", want))
  end
end

function testTotalSharedMemoryIsInWholeUnits()
  on_emulator()
  local parts = { "st.shared.u32 [s], t; mov.u32 v, %total_smem_size;", globals = ".shared .u32 s[5];" }
  lu.assertEquals(result_of(parts, { grid = 1, block = 1, shared = 108 }):get()[1], 128)
  lu.assertEquals(result_of(parts, { grid = 1, block = 1, shared = 109 }):get()[1], 256)
end

function testWhetherAClusterIsExplicit()
  on_emulator()
  local parts = { "mov.pred q, %is_explicit_cluster; selp.u32 v, 1, 0, q;", target = "sm_90" }
  lu.assertEquals(result_of(parts):get()[1], 0)
  parts.directives = ".explicitcluster .reqnctapercluster 1, 1, 1"
  lu.assertEquals(result_of(parts):get()[1], 1)
  parts.directives = ".explicitcluster"
  gpu.expect("invalid_launch", function() result_of(parts) end)
end

function testAWmmaFragmentNeeds32Bytes()
  on_emulator()
  local function load_at(offset, stride)
    result_of({ ([[wmma.load.c.sync.aligned.row.m16n16k16.global.f32 {f0,f1,f2,f3,f4,f5,f6,f7}, [g+%d], %d;
      mov.b32 v, f0;]]):format(offset, stride), globals = ".global .align 32 .f32 g[400];" }, WARP)
  end
  load_at(32, 20)
  gpu.expect("misaligned", function() load_at(16, 16) end)
end

function testWhatIsLegalButNotImplementedRefusesOnlyItsKernel()
  on_emulator()
  local module = module_of("sm_100a", [[.visible .entry plain() { ret; }
    .visible .entry stochastic() { .reg .b32 d; .reg .f32 a; mov.f32 a, 1.0; cvt.rs.f16x2.f32 d, a, a, d; ret; }
    .visible .entry clustered() { barrier.cluster.arrive; barrier.cluster.wait; ret; }]])
  dev:launch(module:kernel "plain", ONE)
  gpu.expect({ kind = "unsupported", message = "stochastic rounding" }, function()
    dev:launch(module:kernel "stochastic", ONE)
  end)
  local ran, raised = pcall(dev.launch, dev, module:kernel "clustered", ONE)
  lu.assertTrue(ran or raised.kind == "unsupported" and raised.message:find "%.cluster is not" ~= nil)
end

-- The file that is blamed for a store in `header`, which line 7 of k.cu has inlined.
local function blamed(header)
  local kernel = module_of("sm_80", ([[.file 1 "/home/me/k.cu"
.file 2 "%s"
.visible .entry k(.param .u64 out) { .reg .u64 p;
.loc 1 7 1
ld.param.u64 p, [out];
.loc 2 3 1, function_name name, inlined_at 1 7 1
st.global.u32 [p+4], 1; ret; }
.section .debug_str {
name:
.b8 102, 0
}]]):format(header)):kernel "k"
  return gpu.expect("oob_write", function() dev:launch(kernel, ONE, dev:alloc("u32", 1)) end).file
end

function testTheUsersHeadersAreNamed()
  on_emulator()
  for _, header in ipairs { "/home/me/proj/cuda/include/h.cuh", "/home/me/x-linux/include/h.cuh",
    "/home/me/local/cuda-demo/include/cuda_utils.h", "/home/me/usr/include/h.cuh", "/p/include/cccl/mine.h",
    "/p/cuda/include/mma.h", "/p/include/cuda/kernels.cuh", "/p/include/cub/mine.cuh", "/p/triton/language/mine.py",
    "/p/my-packages/nvidia/include/h.cuh" } do
    lu.assertEquals(blamed(header), header)
  end
end

function testLibrariesAreSkippedWhereverTheyWereInstalled()
  on_emulator()
  for _, header in ipairs { "/usr/local/cuda/bin/../targets/x86_64-linux/include/cuda_fp16.hpp",
    "/opt/nvidia/hpc_sdk/12.4/include/sm_32_intrinsics.hpp", "/apps/12.1/include/cub/block/block_store.cuh",
    "/env/lib/python3.12/site-packages/nvidia/cu13/include/cccl/cuda/std/__atomic/order.h",
    "/conda/envs/x/include/cooperative_groups/details/sync.h", "/conda/lib/gcc/include/c++/13/bits/stl_algobase.h",
    [[C:\\Program Files\\CUDA\\v12.6\\include\\crt/mma.hpp]], "/usr/include/device_atomic_functions.hpp",
    "/venv/triton/language/standard.py" } do
    lu.assertEquals(blamed(header), "/home/me/k.cu")
  end
end
