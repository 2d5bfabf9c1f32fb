-- Small kernels for the tests of bulk and tensor copies.
local gpu = require "gpuharness"
local dev = gpu.device()

local copies = {}

-- A body starts at line 20. It has the map's address in `m`, two pointers in `x` and `y`, and its thread and block in
-- `t` and `b`; `p` holds in thread 0. `tile` starts as the first `preloaded` bytes of `x`, and `bar` expects one
-- arrival.
local FRAME = [[
.version 8.8
.target sm_%da
.address_size 64
.visible .entry k(.param .align 64 .b8 map[128], .param .u64 in, .param .u64 out) {
  .shared .align 1024 .b8 tile[2048]; .shared .align 8 .b64 bar;
  .reg .b64 m, x, y, g; .reg .b32 t, b, i, s, v; .reg .pred p, q;
  mov.u64 m, map; cvta.param.u64 m, m; ld.param.u64 x, [in]; ld.param.u64 y, [out];
  mov.u32 t, %%tid.x; mov.u32 b, %%ctaid.x; setp.eq.u32 p, t, 0;
  @!p bra READY;
  mbarrier.init.shared.b64 [bar], 1;
  mov.u32 i, 0; mov.u32 s, tile; mov.u64 g, x;
FILL: setp.ge.u32 q, i, %d; @q bra READY;
  ld.global.u32 v, [g]; st.shared.u32 [s], v;
  add.u32 i, i, 4; add.u32 s, s, 4; add.u64 g, g, 4; bra FILL;
READY:
  fence.proxy.async;
  %s
  mov.u32 s, tile;

%s
}]]

copies.SYNC_CLUSTER = "barrier.cluster.arrive; barrier.cluster.wait;"
copies.COMPLETES = "mbarrier::complete_tx::bytes"
copies.FINISH = "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;"

--- Arrives at `bar`, expecting that many bytes, and waits. It takes one line.
function copies.await(bytes)
  return ("{ mbarrier.arrive.expect_tx.shared.b64 _, [bar], %d; "):format(bytes)
    .. "W: mbarrier.try_wait.parity.acquire.cluster.shared.b64 q, [bar], 0; @!q bra W; }"
end

--- Writes that many bytes of `tile`, from `offset`, to the block's part of `y`. It takes one line.
function copies.dump(bytes, offset)
  return ("{ mad.wide.u32 g, b, %d, y; mov.u32 i, 0; D: add.u32 v, s, i; ld.shared.u32 v, [v + %d]; "):format(bytes,
    offset or 0)
    .. ("st.global.u32 [g], v; add.u64 g, g, 4; add.u32 i, i, 4; setp.lt.u32 q, i, %d; @q bra D; }"):format(bytes)
end

---@param lines string[]
---@param with table `map`, `x`, `y`, `preloaded`, `threads` and `cluster`, each optional
function copies.launch(lines, with)
  local sync = with.cluster and copies.SYNC_CLUSTER or "bar.sync 0;"
  local text = FRAME:format(dev.capability, with.preloaded or 0, sync, table.concat(lines, "\n"))
  local shape = { grid = with.cluster or 1, block = with.threads or 1, cluster = with.cluster }
  dev:launch(dev:compile(text):kernel "k", shape, with.map or ("\0"):rep(128), with.x or gpu.null, with.y or gpu.null)
  return with.y
end

--- A buffer of 1, 2, 3 and so on.
function copies.ramp(type, count, name) return dev:put(gpu.array(type, count, function(i) return i end), name) end

--- The instruction that copies a box of the map at `m` to `tile`.
function copies.load_box(rank, coordinates, modifiers, tail)
  return ("cp.async.bulk.tensor.%dd.shared::cluster.global.%s%s [tile], [m, {%s}], [bar]%s;")
    :format(rank, copies.COMPLETES, modifiers or "", table.concat(coordinates, ", "), tail or "")
end

--- The instruction that copies `tile` to a box, or with `reduction` reduces it there.
function copies.store_box(rank, coordinates, modifiers, reduction)
  return ("cp%s.async.bulk.tensor.%dd.global.shared::cta%s%s.bulk_group [m, {%s}], [tile];")
    :format(reduction and ".reduce" or "", rank, reduction or "", modifiers or "", table.concat(coordinates, ", "))
end

--- What a load leaves in shared memory: `count` elements of `type`. `bytes` is what it moves, if that is fewer.
function copies.loaded(map, instruction, type, count, bytes)
  local y = dev:alloc(type, count, "y")
  return copies.launch({ instruction, copies.await(bytes or y.bytes), copies.dump(y.bytes) }, { map = map, y = y })
end

--- Stores the contents of `source` from shared memory.
function copies.stored(map, instruction, source)
  copies.launch({ instruction, copies.FINISH }, { map = map, x = source, preloaded = source.bytes })
end

return copies
