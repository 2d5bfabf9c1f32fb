-- What the CUDA backend assumes of a driver and NVIDIA does not promise. scripts/gpu-check runs each probe in a process
-- of its own. A probe prints what it saw, and fails if the assumption does not hold.
--
--   gpuharness --device cuda spec/gpu/probes.lua [NAME]      with no name, lists them
local gpu = require "gpuharness"
local dev = gpu.device()
local module = dev:load "probes.ptx"

local probes = {}

local function launch(name, ...) dev:launch(module:kernel(name), { grid = 1, block = 1 }, ...) end

local function read_at(address) launch("read_byte", gpu.scalar("ptr", address)) end

local function paged_byte(guard) return dev:allocator({ guard = guard }):put("u8", { 7 }) end

function probes.parameters_of_a_kernel_handle()
  assert(#module:kernel("nothing").params == 0 and #module:kernel("add_mixed").params == 4)
  local out = dev:alloc("u64", 1)
  launch("add_mixed", 3, 1 << 40, string.pack("<I4I4I4", 0, 0, 500), out)
  gpu.assert_equal(out, { (1 << 40) + 503 })
  print "counted by probing, and laid out right"
end

function probes.variable_of_a_library()
  gpu.assert_equal(module:global("answer", "u32"), { 42 })
  gpu.assert_equal(dev:load("probes.ptx"):global("answer", "u32"), { 42 })
  print "found, and read with a plain copy"
end

function probes.static_kernel_and_variables()
  for value = 2, 3 do
    dev.default_stream:fill(module:global("setting", "u32"), value)
    launch "echo_setting"
    gpu.assert_equal(module:global("echo", "u32"), { value })
  end
  print "found, and constant memory follows a kernel's write to it"
end

function probes.managed_variable()
  gpu.assert_equal(module:global("shared_with_host", "u32"), { 5 })
  print "found, and read with a plain copy"
end

function probes.peer_copy_between_guard_pages()
  if #gpu.devices() < 2 then return print "not tried: it needs two GPUs" end
  local other = gpu.device(dev.ordinal == 0 and 1 or 0)
  gpu.assert_equal(other:allocator({ guard = "pages" }):put(paged_byte "pages"), { 7 })
  print "works with no access granted to the peer"
end

function probes.shared_memory_opt_in()
  local bytes, out = 64 << 10, dev:alloc("u32", 1)
  dev:launch(module:kernel "through_shared", { grid = 1, block = 1, shared = bytes }, bytes - 4, out)
  gpu.assert_equal(out, { bytes - 4 })
  print "64 KiB on a kernel handle"
end

function probes.ptx_stamped_newer_than_the_driver()
  local stamped = dev:compile ".version 99.0\n.target sm_75\n.address_size 64\n.visible .entry k() { ret; }\n"
  dev:launch(stamped:kernel "k", { grid = 1, block = 1 }):sync()
  print "loads with the driver's own version"
end

function probes.bad_ptx_fails_at_the_load_with_a_log()
  local ptx = ".version 7.0\n.target sm_75\n.address_size 64\n.visible .entry bad() { no_such_opcode; ret; }\n"
  local failure = gpu.expect("compile_error", function() dev:compile(ptx) end)
  assert(failure.message:find "no_such_opcode", "the driver left its log empty")
  print(failure.message)
end

-- The harness refuses a zero grid itself, so the driver's code for one never matters. This launch does reach it.
function probes.a_refused_launch_is_not_sticky()
  local failure = gpu.expect("invalid_launch", function()
    dev:launch(module:kernel "nothing", { grid = 1 << 24, block = 1024, cooperative = true })
  end)
  launch "nothing"
  dev:sync()
  print(failure.message)
end

-- The harness refuses more than the device has, so only a request for exactly that reaches the driver.
function probes.running_out_of_memory_is_not_sticky()
  local function refusal(bytes) return gpu.expect("out_of_memory", function() dev:alloc("u8", bytes) end) end
  local failure = refusal(math.tointeger(refusal(1 << 50).message:match "the device has (%d+)"))
  gpu.assert_equal(dev:put("u8", { 1 }), { 1 })
  print(failure.message)
end

-- A byte at the start of its mapping has a granule to itself: reads go well up to the end of that.
function probes.granularity_of_guard_pages()
  local byte, distance = paged_byte "pages_front", 1 << 11
  gpu.expect("illegal_address", function()
    while distance < 1 << 30 do
      read_at(byte.address + 2 * distance - 1)
      dev:sync()
      distance = 2 * distance
    end
  end)
  print(distance .. " bytes")
end

function probes.read_behind_a_guard_page()
  local byte = paged_byte "pages"
  read_at(byte.address + 15)
  dev:sync()
  print(gpu.expect("illegal_address", function() read_at(byte.address + 16) end).message)
end

function probes.read_after_unmapping()
  local byte = paged_byte "pages"
  local address = byte.address
  byte:free()
  local _ = paged_byte "pages"
  print(gpu.expect("illegal_address", function() read_at(address) end).message)
end

-- Mapping and unmapping may wait for a kernel on another stream, or not, but must return and leave it undisturbed.
function probes.guard_pages_beside_a_running_kernel()
  local turns, side = 1 << 19, dev:stream() -- each a trip to memory: about a quarter of a second on a GPU
  local function beside_a_kernel(action)
    local count = dev:allocator({ guard = "pages" }):put("u32", { 0 })
    local finish = side:launch(module:kernel "count_up", { grid = 1, block = 1 }, turns, count):record()
    action()
    local verdict = finish:done() and "ended after the kernel" or "did not wait"
    side:sync()
    gpu.assert_equal(count, { turns })
    return verdict
  end
  local byte
  print("mapping " .. beside_a_kernel(function() byte = dev:allocator({ guard = "pages" }):alloc("u8", 1) end))
  print("unmapping " .. beside_a_kernel(function() byte:free() end))
end

function probes.pinned_memory_outlasts_a_fault()
  local array, byte = gpu.array("u8", { 9 }), paged_byte "pages_front"
  gpu.expect("illegal_address", function() read_at(byte.address - 1) end)
  assert(array[1] == 9)
  print "still readable"
end

-- The driver prints these two itself, so scripts/gpu-check looks at the output.

function probes.printf_after_polling()
  launch "greet"
  dev:sync()
  print "host"
end

function probes.assert_text_after_polling()
  print(gpu.expect("device_assert", function() launch "fail_claim" end).message)
end

if arg[1] then return assert(probes[arg[1]], "no such probe")() end
local names = {}
for name in pairs(probes) do names[#names + 1] = name end
table.sort(names)
print(table.concat(names, "\n"))
