---@meta harness
-- harness.c, in the worker. bindings/lua/api.h, worker.h and stop.h give the contracts.
local harness = {}

---@class host.device
---@field backend string
---@field ordinal integer
---@field name string
---@field arch integer
---@field memory_bytes integer
---@field checks string[]
---@field detects string[]

---@param settings table backend, ordinal, checks, threads, arch, strict and traced
---@return string? problem
function harness.open(settings) end

---@return host.device[]
function harness.devices() end

---@param transfer_guard string?
function harness.install(transfer_guard) end

---@param runner gpuharness.sweep_runner
function harness.run_sweeps_with(runner) end

--- As gpu.run.
---@param command table
---@param shares_streams boolean
---@param on_exit fun(status: integer)
function harness.run_program(command, shares_streams, on_exit) end

function harness.restart_timeout() end

---@return boolean
function harness.is_strict() end

function harness.open_scope() end

---@return host.failure[] failures the rules that never fired
---@return integer allowed
function harness.close_scope() end

---@param seed integer
---@param is_top_level boolean
function harness.begin_test(seed, is_top_level) end

---@return host.failure[], integer allowed
function harness.end_test() end

---@return host.failure[], integer allowed
function harness.collect_findings() end

---@param value any
---@return host.failure[]? failures if it is an error or a finding of the API
function harness.to_failures(value) end

---@param value any
---@return string? reason
function harness.to_skip(value) end

---@return boolean
function harness.is_lost() end

---@return boolean
function harness.is_stopped() end

---@param stopped boolean
function harness.set_stopped(stopped) end

---@param unwinding boolean
function harness.set_unwinding(unwinding) end

function harness.capture_output() end

---@param bytes string
function harness.set_boundary(bytes) end

--- Leaves standard input empty.
---@return boolean?
---@return string problem
function harness.close_input() end

---@param text string
function harness.warn(text) end

---@param message string
function harness.send(message) end

---@return string? message
function harness.receive() end

--- What the prompt and --debug need of the debugger.
---@return gpuharness.debugging
function harness.debugging() end

return harness
