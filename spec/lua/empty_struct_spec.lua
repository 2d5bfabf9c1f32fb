-- `{ n = 0 }` is what table.pack() gives, and also names a member.
local gpu, lu = require "gpuharness", require "luaunit"
local dev = gpu.device()

local function run(name, argument)
  local out = dev:put("i32", { -1 })
  dev:launch(dev:compile [[
    struct Tag {};
    struct Size { int n; };
    struct Outer { int first; Size size; };
    __global__ void tagged(Tag, int *out) { *out = 7; }
    __global__ void sized(Size size, int *out) { *out = size.n + 8; }
    __global__ void nested(Outer outer, int *out) { *out = outer.first + outer.size.n; }
  ]]:kernel(name), { grid = 1, block = 1 }, argument, out)
  return out[1]
end

function testAnEmptyPackIsTheEmptyStruct()
  lu.assertEquals(gpu.struct(table.pack()).bytes, 1)
  lu.assertEquals(run("tagged", gpu.struct(table.pack())), 7)
end

function testAMemberCalledNMayBeZero()
  lu.assertEquals(run("sized", gpu.struct { n = 0 }), 8)
  lu.assertEquals(run("nested", gpu.struct { first = 9, size = gpu.struct { n = 0 } }), 9)
end
