-- A gate holds a stream back, to show what the others do while it is late.
local gpu = require "gpuharness"
local dev = gpu.device()
local producer, consumer = dev:stream("producer"), dev:stream("consumer")
local data, seen = dev:alloc("i32", 1), gpu.array("i32", 1)

local gate = producer:gate()
local finished = consumer:wait(producer:fill(data, 42)):copy(seen, data):record()
print(consumer)
assert(not finished:done())

gate:open()
finished:sync()
assert(seen[1] == 42)
