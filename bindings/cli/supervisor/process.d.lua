---@meta process
-- process.c, in the supervisor.
local process = { SIGINT = 2 }

--- From now on SIGINT, SIGTERM and SIGHUP come only as results of `poll` and of the editor.
---@return boolean?
---@return string cause
function process.catch_signals() end

---@param descriptors integer[]
---@param seconds number
---@return table<integer, boolean> ready
---@return integer? signal
function process.poll(descriptors, seconds) end

---@param own_group boolean
---@return integer? pid
---@return integer channel or the cause, if there is no pid
---@return integer pipe for the output that the worker captures
function process.spawn(own_group) end

---@param channel integer
---@param message string
function process.send(channel, message) end

--- Never waits.
---@param descriptor integer
---@return string? bytes nil at the end
function process.read(descriptor) end

---@param descriptor integer
---@return nil
function process.close(descriptor) end

--- Tells the worker that no more will be sent.
---@param channel integer
function process.hang_up(channel) end

--- stop.h says what the worker makes of the first two.
---@param pid integer negative for a process group
---@param signal "stop"|"give_up"|"kill"
function process.signal(pid, signal) end

---@param pid integer
---@return string exit_reason such as "exited with status 1"
---@return boolean? exited_well
function process.reap(pid) end

--- Changes the environment that workers inherit.
---@param name string
---@param value string? nil unsets it
function process.set_variable(name, value) end

return process
