"""How long scopes last, and that neither they nor many findings or buffers let a failure through or cost memory."""

from support import DEVICE, LUAUNIT, Case

# Each call of flood() has 1,000 findings, in buffers named "allowed".
FLOOD = """
    local batch = {}
    for i = 1, 1000 do batch[i] = dev:alloc("i32", 0, "allowed") end
    local kernel = dev:compile("__global__ void k(int **batch) { *batch[threadIdx.x] = 1; }"):kernel "k"
    batch = dev:put("ptr", batch)
    function flood() dev:launch(kernel, { grid = 1, block = 1000 }, batch) end
"""
OVERRUN = 'dev.default_stream:poke(dev:alloc("u8", 1, "other"), 1, "!")'
# Passes unless it is strict.
DOUBT = 'gpu.assert_close(gpu.array("f16", { 65504, 0, 0 }), { 65504, 1, 2 })'


class Scopes(Case):
    def test_strict_mode_ends_with_the_test_or_file_that_began_it(self):
        self.suite(f"gpu.strict() function testA() {DOUBT} end", DEVICE + LUAUNIT)
        self.suite(f"function testB() gpu.strict() {DOUBT} end function testC() {DOUBT} end",
                   DEVICE + LUAUNIT, "b_spec.lua")
        self.assert_verdicts(self.results(".", status=1), {"testA": "mismatch", "testB": "mismatch", "testC": "passed"})

    def test_a_doubt_is_shown_once_with_its_line(self):
        self.write("a.lua", f'local gpu = require "gpuharness"\nfor _ = 1, 3 do\n{DOUBT}\nend')
        errors = self.run_program("a.lua", status=0).stderr
        self.assertEqual((errors.count("warning"), errors.count("at a.lua:3")), (1, 1), errors)


class Volume(Case):
    def test_allowed_findings_crowd_out_no_other_even_within_one_call(self):
        self.run_program("-e", f"""{FLOOD}
            local gate = dev.default_stream:gate()
            local _ <close> = gpu.allow {{ buffer = "allowed" }}
            for _ = 1, 101 do flood() end
            {OVERRUN}
            gate:open()
            local left = gpu.take_findings()
            assert(#left == 1 and left[1].buffer == "other")""", status=0)

    def test_dropped_findings_cannot_be_expected(self):
        done = self.run_program("-e", f"""{FLOOD}
            gpu.expect({{ message = "" }}, function() for _ = 1, 101 do flood() end gpu.check() end)""", status=1)
        self.assertIn("more than 100000 findings", done.stderr)


class Memory(Case):
    def test_buffers_that_only_finished_work_keeps_are_released(self):
        self.run_program("-e", """
            local allocator = dev:allocator()
            for _ = 1, 40 do dev.default_stream:fill(allocator:alloc("u8", 16 << 20):view(0, 1), 1) end
            assert(allocator:stats().peak_bytes <= 128 << 20)""", status=0)

    def test_releasing_them_hides_no_fault_and_no_leak(self):
        self.suite("""
            local function churn() for _ = 1, 10 do dev:alloc("u8", 16 << 20) end end
            function testFault() launch("give_up", 1) churn() end
            function testLeak() gpu.no_leaks(churn) end""", DEVICE + LUAUNIT)
        self.assert_verdicts(self.results(".", status=1), {"testFault": "trap", "testLeak": "leak"})
