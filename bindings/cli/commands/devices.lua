-- gpuharness devices
local Worker = require "supervisor.worker"
local format = require "reports.format"
local refusal = require "common.refusal"
local stdout = require "common.stdout"

local function devices_of(options, backend)
  local worker <close> = Worker.start(options, { backend = backend, ordinal = options.device.ordinal })
  worker:shut_down()
  return worker.devices
end

local function print_devices(devices, chosen)
  for _, device in ipairs(devices) do
    stdout.line(("%s  %s, %.0f GiB%s"):format(format.device_id(device), format.device_name(device),
      device.memory_bytes / 2 ^ 30, device.ordinal == chosen and "  (chosen)" or ""))
    stdout.line("  checks:  " .. format.checks(device))
    stdout.line("  detects: " .. table.concat(device.detects, ", "))
  end
end

---@type host.command
return {
  flags = { run = true },
  run = function(options)
    if options.operands[1] then refusal.raise("devices takes no operand, but was given %s", options.operands[1]) end
    local devices = devices_of(options, options.device.backend)
    print_devices(devices, options.device.ordinal or 0)
    if options.device.backend ~= "auto" then return 0 end
    if devices[1].backend == "cuda" then
      print_devices(devices_of(options, "emu"))
    else
      stdout.line("no GPU: " .. (refusal.catch(devices_of, options, "cuda") or "it was not found at first"))
    end
    return 0
  end,
}
