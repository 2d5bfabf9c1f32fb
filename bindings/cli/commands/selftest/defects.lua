-- The defects that the selftest plants. Their kernels are in kernels/defects.cu.

--- What a scenario is given.
---@class selftest.bench
---@field broken boolean whether to have the defect, or be its correct twin
---@field slip integer 1 if broken, else 0
---@field gpu table
---@field dev table
---@field launch fun(kernel: string, shape: integer|table, ...) a number is the threads of a single block
---@field kernel fun(name: string): userdata

---@class selftest.defect
---@field what string
---@field report table the fields that the report must have
---@field needs (string|table)? what only some checks detect, as for gpu.requires; else every device must catch it
---@field tries_bounds_check boolean? it tries one part of that check, and is left out without it
---@field scenario fun(t: selftest.bench)

local ONE = { grid = 1, block = 1 }

local function zeros(t, count, name) return t.dev:put(t.gpu.array("i32", count), name) end

local function paged(t, guard) return t.dev:allocator({ guard = guard }):put(t.gpu.array("i32", 8)) end

local function with_flag(kernel, shape, words)
  return function(t) t.launch(kernel, shape, t.broken, zeros(t, words)) end
end

---@type selftest.defect[]
return {
  {
    what = "write just past the end",
    report = { kind = "oob_write", buffer = "out", byte_offset = 40 },
    scenario = function(t) t.launch("store_at", 1, 9 + t.slip, zeros(t, 10, "out")) end,
  },
  {
    what = "write just before the start",
    report = { kind = "oob_write", buffer = "out", byte_offset = -4 },
    scenario = function(t) t.launch("store_at", 1, -t.slip, zeros(t, 10, "out")) end,
  },
  {
    what = "one byte past an odd size",
    report = { kind = "oob_write", buffer = "out", byte_offset = 13 },
    scenario = function(t) t.dev.default_stream:poke(t.dev:alloc("u8", 13, "out"), 12 + t.slip, "\0") end,
  },
  {
    what = "one buffer's zone copied into another's",
    report = { kind = "oob_write", buffer = "out", byte_offset = 32 },
    scenario = function(t) t.launch("copy_at", 1, 7 + t.slip, zeros(t, 8), zeros(t, 8, "out")) end,
  },
  {
    what = "batch pointer past the end",
    report = { kind = "oob_write", buffer = "base", byte_offset = 64 },
    scenario = function(t)
      t.launch("store_through", 1, t.dev.default_stream:batch_pointers(zeros(t, 16, "base"), 32, 3), 1 + t.slip)
    end,
  },
  {
    what = "write far beyond the zones",
    report = { kind = "oob_write", buffer = "out", byte_offset = 1 << 30 },
    needs = "oob_read",
    scenario = function(t) t.launch("store_at", 1, t.slip << 28, zeros(t, 8, "out")) end,
  },
  {
    what = "write past a shared array",
    report = { kind = "oob_write", space = "shared" },
    needs = "oob_read",
    scenario = with_flag("overrun_shared", 32, 32),
  },
  {
    what = "write past a local array",
    report = { kind = "oob_write", space = "local" },
    needs = { kind = "oob_write", space = "local" },
    scenario = with_flag("overrun_local", 1, 1),
  },
  {
    what = "read past the end",
    report = { kind = "oob_read", buffer = "in", byte_offset = 32 },
    needs = "oob_read",
    scenario = function(t) t.launch("load_at", 1, 7 + t.slip, zeros(t, 8, "in"), zeros(t, 1)) end,
  },
  {
    what = "read past a shared array",
    report = { kind = "oob_read", space = "shared", thread = { 31, 0, 0 } },
    tries_bounds_check = true,
    scenario = function(t) t.launch("load_shared", 32, t.slip, zeros(t, 32)) end,
  },
  {
    what = "write past dynamic shared memory",
    report = { kind = "oob_write", space = "shared", byte_offset = 124 },
    tries_bounds_check = true,
    scenario = function(t) t.launch("store_dynamic", { grid = 1, block = 32, shared = 128 - 4 * t.slip }) end,
  },
  {
    what = "atomic that leaves the zone as it is",
    report = { kind = "oob_write", buffer = "row", byte_offset = 32 },
    tries_bounds_check = true,
    scenario = function(t) t.launch("update_through", 1, t.dev:put("ptr", { zeros(t, 8, "row") }), 7 + t.slip, 0) end,
  },
  {
    what = "write past a slice",
    report = { kind = "oob_write", buffer = "part", byte_offset = 16 },
    tries_bounds_check = true,
    scenario = function(t) t.launch("store_at", 1, 3 + t.slip, zeros(t, 16):slice(4, 4, "part")) end,
  },
  {
    what = "stored pointer used after its free",
    report = { kind = "use_after_free", buffer = "gone" },
    tries_bounds_check = true,
    scenario = function(t)
      local gone = zeros(t, 8, "gone")
      local rows = t.dev:put("u64", { gone.address })
      if t.broken then gone:free() end
      t.launch("store_through", 1, rows:view(0, 1, "ptr"), 0)
      gone:free()
    end,
  },
  {
    what = "read of the guard page behind",
    report = { kind = "illegal_address" },
    scenario = function(t) t.launch("load_at", 1, 7 + t.slip, paged(t, "pages"), zeros(t, 1)) end,
  },
  {
    what = "read of the guard page in front",
    report = { kind = "illegal_address" },
    scenario = function(t) t.launch("load_at", 1, -t.slip, paged(t, "pages_front"), zeros(t, 1)) end,
  },
  {
    what = "misaligned write",
    report = { kind = "misaligned" },
    scenario = function(t) t.launch("store_at_byte", 1, 4 + t.slip, zeros(t, 4)) end,
  },
  {
    what = "branch on memory never written",
    report = { kind = "uninitialized" },
    needs = "uninitialized",
    scenario = function(t) t.launch("branch_on", 1, t.broken and t.dev:alloc("i32", 1) or zeros(t, 1), zeros(t, 1)) end,
  },
  {
    what = "result never written",
    report = { kind = "mismatch", element = 1 },
    scenario = function(t)
      local out = t.dev:alloc("i32", 2)
      for index = 0, 1 - t.slip do t.launch("store_at", 1, index, out) end
      t.gpu.assert_equal(out, { 1, 1 })
    end,
  },
  {
    what = "missing barrier",
    report = { kind = "data_race", space = "shared" },
    needs = "data_race",
    scenario = with_flag("skip_barrier", 64, 64),
  },
  {
    what = "missing atomic",
    report = { kind = "data_race", space = "global" },
    needs = "data_race",
    scenario = with_flag("count_blocks", { grid = 2, block = 1 }, 1),
  },
  {
    what = "barrier in a divergent branch",
    report = { kind = "barrier_divergence" },
    needs = "barrier_divergence",
    scenario = with_flag("split_barrier", 32, 32),
  },
  {
    what = "lanes left out of a shuffle's mask",
    report = { kind = "bad_warp_mask" },
    needs = "bad_warp_mask",
    scenario = with_flag("leave_mask", 32, 32),
  },
  {
    what = "failed device assertion",
    report = { kind = "device_assert" },
    scenario = function(t) t.launch("fail_assertion", 1, t.broken) end,
  },
  {
    what = "trap",
    report = { kind = "trap" },
    scenario = function(t) t.launch("run_into_trap", 1, t.broken) end,
  },
  {
    what = "missing wait between streams",
    report = { kind = "stream_race", buffer = "passed" },
    scenario = function(t)
      local producer, consumer, passed = t.dev:stream(), t.dev:stream(), zeros(t, 1, "passed")
      local out = zeros(t, 1)
      producer:launch(t.kernel "store_at", ONE, 0, passed)
      if not t.broken then consumer:wait(producer) end
      consumer:launch(t.kernel "load_at", ONE, 0, passed, out)
    end,
  },
  {
    what = "free not ordered after a use",
    report = { kind = "use_after_free", buffer = "pooled" },
    scenario = function(t)
      local user, owner, pooled = t.dev:stream(), t.dev:stream(), zeros(t, 1, "pooled")
      user:launch(t.kernel "store_at", ONE, 0, pooled)
      if not t.broken then owner:wait(user) end
      owner:free(pooled)
    end,
  },
  {
    what = "wait behind a closed gate",
    report = { kind = "deadlock" },
    scenario = function(t)
      local stream, out = t.dev:stream(), zeros(t, 1)
      local gate = stream:gate()
      local _ <close> = setmetatable({}, { __close = function() gate:open() end })
      if not t.broken then gate:open() end
      stream:fill(out, 1):sync()
    end,
  },
  {
    what = "failed host callback",
    report = { kind = "callback_failed" },
    scenario = function(t) t.dev:stream():callback(function() return not t.broken end):sync() end,
  },
  {
    what = "implicit transfer under a guard",
    report = { kind = "transfer_disallowed" },
    scenario = function(t)
      local buffer = zeros(t, 1)
      t.gpu.transfer_guard("disallow", function() return t.broken and buffer[1] or buffer:get()[1] end)
    end,
  },
  {
    what = "bit flipped in a copy",
    report = { kind = "mismatch", element = 2 },
    scenario = function(t)
      if t.broken then t.gpu.inject { op = "copy", effect = "flip", byte_offset = 8, bit = 0 } end
      t.gpu.assert_equal(t.dev:put("i32", { 1, 2, 3 }), { 1, 2, 3 })
    end,
  },
  {
    what = "leak",
    report = { kind = "leak", buffer = "lost" },
    scenario = function(t)
      t.gpu.no_leaks(function()
        local buffer = t.dev:alloc("i32", 1, "lost")
        if not t.broken then buffer:free() end
      end)
    end,
  },
}
