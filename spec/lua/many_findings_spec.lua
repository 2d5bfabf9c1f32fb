-- Launches with more findings than anyone would read.
local gpu, lu = require "gpuharness", require "luaunit"
local dev = gpu.device()

local function overrun_each(count)
  gpu.requires { kind = "oob_read", space = "local" } -- only the emulator bounds the slices in a table
  local whole, rows = dev:put(gpu.array("i32", count + 1)), {}
  for i = 1, count do rows[i] = whole:slice(i - 1, 1) end
  dev:launch(dev:compile([[__global__ void k(int **rows, int *out) {
    int v = rows[blockIdx.x][1];
    out[blockIdx.x] = v; }]]):kernel "k", { grid = count, block = 1 },
    dev:put("ptr", rows), dev:alloc("i32", count - 1))
end

function testAllowedFindingsCrowdOutNoOther()
  gpu.allow({ kind = "oob_read", line = 2 }, function() overrun_each(1200) end)
  gpu.expect({ kind = "oob_write", line = 3 }, gpu.check)
end

function testFindingsBeyondTheLimitAreAFailure()
  gpu.allow("oob_read", function() overrun_each(50002) end)
  local left = gpu.take_findings()
  lu.assertEquals({ #left, left[1].kind }, { 1, "unsupported" })
  lu.assertStrContains(left[1].message, "another 3 were not kept")
end
