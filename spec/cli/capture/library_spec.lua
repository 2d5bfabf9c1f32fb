-- Run by library_test.py, beside the operators.so that it builds.
local gpu, lu = require "gpuharness", require "luaunit"
local dev = gpu.device()
local library = gpu.library "operators.so"
local scale = library:func "int scale(float *, int, float, cudaStream_t)"

local function refused(kind, text, fn, ...)
  local ok, raised = pcall(fn, ...)
  lu.assertFalse(ok)
  lu.assertEquals(raised.kind, kind)
  lu.assertStrContains(raised.message, text)
end

function TestBuffersViewsAndStreams()
  local x, stream = dev:put("f32", { 1, 2, 3, 4 }), dev:stream()
  lu.assertEquals(scale(x, #x, 2, nil), 0)
  dev:sync()
  lu.assertEquals(scale(x:view(2), 2, 0.5, stream), 0)
  stream:sync()
  gpu.assert_equal(x, { 2, 4, 3, 4 })
end

function TestArraysAreHostMemory()
  local host = gpu.array("f32", 2)
  library:func "cudaError_t download(float *to, const float *from, size_t n)"(host, dev:put("f32", { 5, 6 }), 2)
  gpu.assert_equal(host, { 5, 6 })
end

function TestAFindingNamesTheLibrarysLine()
  local finding = gpu.expect({ kind = "oob_write", buffer = "x" }, function()
    scale(dev:put("f32", { 1 }, "x"), 2, 1, nil)
  end)
  lu.assertStrContains(finding.where, "operators.cu:10")
end

function TestStreamZeroIsTheDefaultStreamAndOthersDoNotWaitForIt()
  local x, stream = dev:alloc("f32", 2, "x"), dev:stream()
  dev.default_stream:fill(x, 2)
  scale(x, 2, 2, 0)
  gpu.assert_equal(x, { 4, 4 })
  gpu.expect({ kind = "stream_race", buffer = "x" }, function()
    stream:fill(x, 1)
    scale(x, 2, 2, nil)
  end)
end

function TestAGateHoldsItsLaunch()
  local x, stream = dev:put("f32", { 1 }), dev:stream()
  local gate = stream:gate()
  scale(x, 1, 3, stream)
  lu.assertFalse(stream:record():done())
  gate:open()
  stream:sync()
  gpu.assert_equal(x, { 3 })
end

function TestRulesReachItAndHandlesGoBack()
  local make, destroy = library:func "void *make(size_t)", library:func "int destroy(void *)"
  gpu.inject { op = "alloc", nth = 2 }
  local memory = make(16)
  lu.assertNil(make(16))
  lu.assertEquals(scale(dev:put("f32", { 1 }), 1, 1, nil), 2) -- cudaErrorMemoryAllocation was the last error
  lu.assertEquals(destroy(memory), 0)
end

function TestItMayKeepThingsUntilTheProcessEnds()
  gpu.expect("leak", function() gpu.no_leaks(library:func "void keep_workspaces()") end)
end

function TestEveryKindOfValue()
  local mix = library:func [[extern "C" OPS_API double mix(signed char a, unsigned short int b, const float c,
      long long d, bool e /* flag */, double f, unsigned g,  // more than fit in registers
      __half h, short i = f(1, 2), char j) noexcept;]]
  lu.assertEquals(mix(-1, 65535, 0.5, 1 << 40, true, 0.25, 4e9, 1.5, -300, 7), (1 << 40) + 4e9 + 65244.25)
  lu.assertEquals(library:func "std::int8_t negate(int8_t)"(5), -5)
  lu.assertEquals(library:func "float halve(float)"(gpu.scalar("f32", 3)), 1.5)
  local is_null = library:func "bool is_null(const struct plan *__restrict__ p)"
  lu.assertEquals({ is_null(nil), is_null(gpu.null), is_null "bytes" }, { true, true, false })
  local tail = library:func "const char *tail(char const text[])"
  lu.assertEquals({ tail "abc", tail "" }, { "bc" })
  lu.assertEquals(select("#", library:func "void nothing(void)"()), 0)
end

function TestCppNames()
  lu.assertEquals(library:func "int ops::size(const float *x)"(nil), 4)
  lu.assertEquals(library:func "int ops::size(const double *x)"(nil), 8)
  lu.assertEquals(library:func "int ops::apply(enum mode, int, int)"(1, 5, 3), 2)
  lu.assertEquals(library:func "int ops::constant<3>()"(), 3)
  refused("not_found", "ops::size(double const*)", library.func, library, "int ops::size(int)")
  refused("not_found", "more than one", library.func, library, "int ops::size(void *)")
  refused("not_found", "no ops::apply with these", library.func, library, "int ops::apply(int)")
end

function TestWrongArguments()
  local x = dev:put("f32", { 1 })
  refused("invalid_argument", "scale takes 4 arguments, but got 3", scale, x, 1, 1)
  refused("invalid_argument", "argument 1 (float *) of scale must be a buffer", scale, 1, 1, 1, nil)
  refused("invalid_argument", "got elements of i32", scale, dev:alloc("i32", 1), 1, 1, nil)
  refused("invalid_argument", "argument 2 (int) of scale: 2147483648 does not fit", scale, x, 1 << 31, 1, nil)
  refused("invalid_argument", "argument 2", scale, x, 1.5, 1, nil)
  refused("invalid_argument", "argument 3 (float) of scale must be a number", scale, x, 1, "1", nil)
  refused("invalid_argument", "must be a stream or nil", scale, x, 1, 1, x)
  refused("invalid_argument", "0 or more", library:func "void *make(size_t)", -1)
  x:free()
  refused("use_after_free", "argument 1", scale, x, 1, 1, nil)
end

function TestWrongPrototypes()
  for text, expected in pairs {
    ["scale"] = { "invalid_argument", "a result, a name and parameters" },
    ["int scale(float *"] = { "invalid_argument", "lack their `)`" },
    ["int scale(int, )"] = { "invalid_argument", "parameter 2: it is empty" },
    ["int scale(short long)"] = { "invalid_argument", "is no type" },
    ["int scale(float *x int n)"] = { "invalid_argument", "`int` is out of place" },
    ["int scale(int) int"] = { "invalid_argument", "follows the parameters" },
    ["__global__ void times(float *, float)"] = { "invalid_argument", "dev:load" },
    ["int scale(dim3 grid)"] = { "unsupported", "`dim3 grid` is not known" },
    ["status scale(int)"] = { "unsupported", "`status` is not known" },
    ["int scale(long double)"] = { "unsupported", "long double" },
    ["int scale(int, ...)"] = { "unsupported", "`...`" },
    ["int scale(void (*done)(int, int))"] = { "unsupported", "pointer to a function" },
    ["int scale(" .. ("int,"):rep(127) .. "int)"] = { "unsupported", "127 parameters" },
    ["int scal(int)"] = { "not_found", "the nearest: scale" },
  } do
    refused(expected[1], expected[2], library.func, library, text)
  end
end

function TestWhatTheScenarioLendsIsProtected()
  local fetch, x = library:func "int fetch(void *, const void *, size_t)", dev:put(gpu.array("f32", { 1, 2, 3 }))
  local two = gpu.array("f32", 2)
  lu.assertEquals(fetch(two, x, 8), 0)
  gpu.assert_equal(two, { 1, 2 })
  gpu.expect({ kind = "invalid_argument", message = "too small" }, function() fetch(two, x, 12) end)
  gpu.expect({ kind = "invalid_argument", message = "the caller's" }, function()
    library:func "int end_stream(cudaStream_t)"(dev:stream())
  end)
  library:func "int end_device()"()
  lu.assertStrContains(tostring(gpu.take_findings()[1]), "unsupported: cudaDeviceReset")
end

function TestWrongFiles()
  refused("not_found", "absent.so", gpu.library, "absent.so")
  refused("bad_format", "no shared library", gpu.library, "library_spec.lua")
  refused("bad_format", "no shared library", gpu.library, ".")
  refused("bad_format", "cut short", gpu.library, "short.so")
  refused("unsupported", "--cudart=shared", gpu.library, "static.so")
end
