-- clusterlaunchcontrol.
local gpu = require "gpuharness"
local dev = gpu.device()

-- Each block counts its turns at its place in `out`. The word after them gets the most turns that any block took.
local WORK_STEALING = [[
.version 8.7
.target sm_100a
.address_size 64
.visible .entry k(.param .u64 out) { .reg .b64 o, a; .reg .b32 v, w; .reg .pred p; .reg .b128 x;
    ld.param.u64 o, [out];
    .shared .align 16 .b8 answer[16]; .shared .align 8 .b64 full; .reg .b32 rank, phase, done;
    mov.u32 v, %ctaid.x; mov.u32 rank, %cluster_ctarank; mov.u32 phase, 0; mov.u32 done, 0;
    mbarrier.init.shared.b64 [full], 1;
  WORK:
    mad.wide.u32 a, v, 4, o; red.add.u32 [a], 1; add.u32 done, done, 1; red.max.u32 [o + 88], done;
    mbarrier.arrive.expect_tx.shared.b64 _, [full], 16;
    fence.proxy.async; barrier.cluster.arrive; barrier.cluster.wait;
    setp.eq.u32 p, rank, 0;
    @p clusterlaunchcontrol.try_cancel.async.shared::cta.mbarrier::complete_tx::bytes.multicast::cluster::all.b128
      [answer], [full];
  WAIT:
    mbarrier.try_wait.parity.shared.b64 p, [full], phase; @!p bra WAIT;
    xor.b32 phase, phase, 1; ld.shared.b128 x, [answer];
    clusterlaunchcontrol.query_cancel.is_canceled.pred.b128 p, x;
    clusterlaunchcontrol.query_cancel.get_first_ctaid.v4.b32.b128 {v, w, _, _}, x;
    add.u32 v, v, rank; @p bra WORK;
}]]

function testCancelledClustersAreDoneOnceByOthers()
  gpu.requires { arch = "sm_100a" }
  local out = dev:put(gpu.array("u32", 23))
  dev:launch(dev:compile(WORK_STEALING):kernel "k", { grid = 22, block = 1, cluster = 2 }, out)
  local counts = out:get():totable()
  local most = table.remove(counts)
  gpu.assert_equal(gpu.array("u32", counts), gpu.array("u32", 22, function() return 1 end))
  if dev:detects "data_race" then assert(most > 1, "no request succeeded") end
end
