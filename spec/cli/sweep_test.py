"""Sweeps as the runner sees them: skipped cases, and the frames of a failing one."""

from support import DEVICE, LUAUNIT, Case

HEAD = LUAUNIT.strip() + "; " + DEVICE


class Sweeps(Case):
    def test_a_case_that_ends_early_hides_no_later_one(self):
        self.suite("""
            local function sweep(first, later)
              gpu.sweep({ n = { 1, 2, 3 } }, function(case) return (case.n == 1 and first or later)() end)
            end
            local function skip() lu.skip "too small" end
            function testFails() sweep(skip, overrun) end
            function testSuccess() sweep(lu.success, overrun) end
            function testFindingBeforeSkip() sweep(function() overrun() skip() end, os.time) end
            function testAllSkip() sweep(skip, skip) end
            function testGoesOn() sweep(skip, os.time) print "after" end
        """, head=HEAD)
        results = self.results(".", status=1)
        self.assert_verdicts(results, {"testFails": "oob_write", "testSuccess": "oob_write", "testAllSkip": "skipped",
                                       "testFindingBeforeSkip": "oob_write", "testGoesOn": "passed"})
        self.assertIn("{ n = 2 }", results["testFails"]["failures"][0]["message"])
        self.assertIn("{ n = 1 }", results["testFindingBeforeSkip"]["failures"][0]["message"])
        self.assertEqual(results["testAllSkip"]["reason"], "too small")
        passed = results["testGoesOn"]
        self.assertEqual((passed["output"], passed["skipped_cases"]), ("after\n", 1))
        self.assertRegex(passed["warnings"][0], r"a_spec.lua:3: .*1 of the 3 cases.*\n.*\{ n = 1 }: too small")
        self.assertIn("3 sweep cases skipped\n", self.console)
        self.assert_verdicts(self.results("--no-skips", "-p", "GoesOn", ".", status=1), {"testGoesOn": "skipped"})
        self.assertIn("1 failed", self.console)

    def test_a_requirement_skips_only_its_case(self):
        code = "gpu.sweep({ n = { 1, 2 } }, function(c) if c.n == 1 then gpu.requires 'data_race' end print(c.n) end)"
        self.assertEqual(self.run_program("--checks", "none", "-e", code, status=0).stdout, "2\n")

    def test_a_skipped_round_hides_no_later_one(self):
        self.suite("""
            function testLeak()
              gpu.sweep_faults("alloc", function()
                local ok, first = pcall(dev.alloc, dev, "u8", 1)
                lu.skipIf(not ok, "no room")
                local _ <close> = dev:alloc("u8", 1)
                first:free()
              end)
            end
            function testAllSkip() gpu.sweep_faults("alloc", function() lu.skip "never" end) end
        """, head=HEAD)
        results = self.results(".", status=1)
        self.assert_verdicts(results, {"testLeak": "leak", "testAllSkip": "skipped"})
        self.assertIn("alloc number 1 failed: no room", results["testLeak"]["warnings"][0])

    def test_debug_has_the_failing_frame(self):
        for sweep in ("gpu.sweep({ n = { 1 } }, body)", "gpu.sweep_faults('copy', body)",
                      "gpu.sweep({ n = { 1 } }, function() gpu.sweep({ m = { 1 } }, body) end)"):
            for failure in ("error 'no'", "gpu.assert_equal({ 1 }, { 2 })", "overrun()"):
                with self.subTest(sweep=sweep, failure=failure):
                    self.suite(f"""
                        local function body() local inner = 40 {failure} end
                        function testA() local outer = 2 {sweep} end
                    """, head=HEAD)
                    done = self.run_program("test", "--debug", ".", status=1, input="inner + outer\n")
                    self.assertIn("\n42\n", done.stdout)

    def test_an_error_is_placed_in_its_case(self):
        self.suite("function testA() gpu.sweep({ n = { 1 } }, function()\n  error {}\nend) end", head=HEAD)
        self.assertEqual(self.results(".", status=1)["testA"]["failures"][0]["where"], "a_spec.lua:3")
