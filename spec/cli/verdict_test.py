"""What the runtime adds to a test's verdict when the test ends."""

from support import DEVICE, LUAUNIT, Case

HEAD = LUAUNIT.strip() + "; " + DEVICE


class EndOfTest(Case):
    def test_what_nobody_saw_fails_its_own_test_alone(self):
        self.suite("""
            local stream = dev:stream()
            function test_1_idle_rule() gpu.inject { op = "copy" } end
            function test_2_idle_rule_closed() gpu.inject { op = "copy" }:close() end
            function test_3_optional_rule() gpu.inject { op = "copy", optional = true } end
            function test_4_callback() stream:callback(function() return false end) end
            function test_5_seen_callback() pcall(stream.sync, stream:callback(function() return false end)) end
            function test_6_held_work() stream:gate() stream:fill(dev:alloc("u8", 1), 0) end
            function test_7_idle_gate() stream:gate() end
            function test_8_allowance() gpu.allow "oob_write" end
            function test_9_overrun() overrun() end
            function test_a_fault() launch("give_up", 1) end
            function test_b_clean() assert(dev:put("u8", { 7 })[1] == 7) stream:sync() end
        """, head=HEAD)
        for checks in ("all", "none"):
            self.assert_verdicts(self.results("--checks", checks, ".", status=1), {
                "test_1_idle_rule": "not_found", "test_2_idle_rule_closed": "not_found",
                "test_3_optional_rule": "passed", "test_4_callback": "callback_failed",
                "test_5_seen_callback": "passed", "test_6_held_work": "deadlock", "test_7_idle_gate": "passed",
                "test_8_allowance": "passed", "test_9_overrun": "oob_write", "test_a_fault": "trap",
                "test_b_clean": "passed"})

    def test_a_top_levels_rule_lives_across_its_tests_and_must_fire(self):
        self.suite("""
            gpu.inject { op = "alloc", nth = 2 }
            function test_1() dev:alloc("u8", 1) end
            function test_2() gpu.expect("out_of_memory", function() dev:alloc("u8", 1) end) end
        """, head=HEAD)
        self.results(".", status=0)
        self.results("-p", "test_1", ".", status=1)
        self.assertIn("never fired", self.console)
        self.assertIn("never fired", self.run_program("-e", 'gpu.inject { op = "copy" }', status=1).stderr)

    def test_a_finding_comes_before_the_mismatch_that_it_may_explain(self):
        self.suite("function test_a() overrun() gpu.assert_equal({ 1 }, { 2 }) end", head=DEVICE)
        self.assert_verdicts(self.results(".", status=1), {"test_a": "oob_write mismatch"})

    def test_injected_faults_repeat_from_the_seed(self):
        self.write("a.lua", """
            local gpu = require "gpuharness"
            gpu.inject { op = "copy", effect = "flip", probability = 0.5 }
            for _ = 1, 20 do print(table.concat(gpu.device():put(gpu.array("u8", 4)):get():totable(), " ")) end
        """)
        first, again, other = (self.run_program("--seed", seed, "a.lua", status=0).stdout for seed in "112")
        self.assertEqual(first, again)
        self.assertNotEqual(first, other)
