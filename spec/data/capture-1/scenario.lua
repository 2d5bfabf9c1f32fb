-- The launch of walk at old.lua:11. It gave:
--   oob_write: 4 bytes at out + 37, 116 bytes past the end of "out" (8 x i32, allocated at old.lua:4)
--     kernel walk, block (0,0,0), thread (0,0,0), launched at old.lua:11
--     old.cu:7   o.out[int(sum * o.scale)] = 1;
--   uninitialized: an undefined value decides a branch
--     kernel walk, block (0,0,0), thread (0,0,0), launched at old.lua:11
--     old.cu:8   if (flags[3] > 0) o.out[0] = 2;
--     it came from flags + 3, in "flags" (12 x i32, allocated at old.lua:4), which nothing had written
--     old.cu:8   if (flags[3] > 0) o.out[0] = 2;
local gpu = require "gpuharness"
local dev = gpu.device()

gpu.replay({ version = 1, arch = "sm_80", seed = 0x182497f56a8d5a3c }, function(saved)
  local module = dev:load "kernel.ptx"
  local nodes = dev:alloc("u8", 160, "nodes")
  local flags = dev:alloc("i32", 12, "flags")
  local out = dev:alloc("i32", 8, "out")
  local offset = module:global("offset", "i32")
  saved.restore(nodes, { data = "nodes.npy",
      targets = { nodes }, pointers = "nodes.pointers.npy",
      undefined = "nodes.undefined.npy" })
  saved.restore(flags, { data = "flags.npy",
      undefined = { { 4, 44 } } })
  saved.restore(offset, { data = "offset.npy" })
  local arguments = {
    nodes, -- at
    flags, -- flags
    saved.bytes { data = "argument3.npy",
      pointers = { { 0, out, 0 } } }, -- o
  }
  dev:launch(module:kernel "_Z4walkP4nodePKi7options", { grid = 1, block = 1 }, table.unpack(arguments))
  dev:sync()
end)
