"""Finding, choosing and running the tests of LuaUnit files."""

import subprocess

from support import DEVICE, LUAUNIT, PATIENCE, Case

LOG = 'local lu = require "luaunit"; local function log(word) io.open("log", "a"):write(word, " "):close() end\n'


def many_tests(count, body=""):
    return f'for i = 1, {count} do _G[("test%03d"):format(i)] = function() {body} end end\n'


class Discovery(Case):
    def test_files_below_folders(self):
        for name in ("a_spec.lua", "x/b_test.lua", "x/y/test_c.lua", "D_SPEC.LUA", "helper.lua", ".hidden/e_spec.lua"):
            self.write(name, "function testIt() end")
        (self.folder / "x/circle").symlink_to("..")
        self.assertEqual(self.run_program("test", "--list", ".", "a_spec.lua", status=0).stdout.split("\ttestIt\n"),
                         ["D_SPEC.LUA", "a_spec.lua", "x/b_test.lua", "x/y/test_c.lua", ""])

    def test_functions_and_classes_among_stray_globals(self):
        self.suite("""
            test_count, test_sizes, TestA = 3, { 1, 2 }, { test_limit = 5 }
            function TestA:testB() lu.assertIs(self, TestA) end
            function TestA:helper() error "not a test" end
            function TEST_c(...) lu.assertEquals(select("#", ...), 0) end
            setmetatable(_G, { __index = error, __newindex = error })
            os.exit(lu.LuaUnit.run())
        """)
        self.assert_verdicts(self.results(".", status=0), {"TEST_c": "passed", "TestA.testB": "passed"})

    def test_each_file_has_its_own_state(self):
        for name in "ab":
            self.write(f"{name}_spec.lua", "assert(not seen) seen = true function testIt() end")
        self.assertIn("2 passed", self.run_program("test", ".", status=0).stdout)

    def test_tests_that_luaunit_would_miss_are_pointed_out(self):
        self.suite("""
            function testTwice() error "overwritten" end
            function testTwice() end
            local function testForgotten() end
            local function test_helper() end
            function testUser() test_helper() end
            --[[
            function testOld() end
            ]]
        """)
        self.results(".", status=0)
        self.assertEqual([line.split()[1:3] for line in self.errors.splitlines()],
                         [["a_spec.lua:2:", "testTwice"], ["a_spec.lua:4:", "testForgotten"]])

    def test_a_spec_without_tests_does_not_pass(self):
        self.suite("local TestA = {}\nfunction TestA.testB() end\nreturn TestA")
        self.assert_verdicts(self.results(".", status=2), {"(top level)": "no_tests"})
        self.write("b_spec.lua", "function testIt() end")
        self.write("test_helpers.lua", "return { help = print }")
        self.assert_verdicts(self.results(".", status=1), {"(top level)": "no_tests", "testIt": "passed"})

    def test_a_named_plain_script_is_one_test(self):
        results = self.results(self.write("good.lua", "print 'x'"), self.write("bad.lua", "error 'x'"), status=1)
        self.assert_verdicts(results, {"good.lua": "passed", "bad.lua": "lua_error"})

    def test_a_top_level_that_ends_early(self):
        self.write("z_spec.lua", "function testOther() end")
        for line, verdict in (("x = = 1", "lua_error"), ("error 'no'", "lua_error"), ("os.exit(0)", "exit"),
                              ("pcall(os.exit)", "exit"), ("lu.success()", "exit"), ("lu.skip 'why'", "skipped")):
            with self.subTest(line):
                self.suite(f"function testA() end\n{line}\nfunction testB() end")
                results = self.results(".", status=0 if verdict == "skipped" else 1)
                self.assert_verdicts(results, {"(top level)": verdict, "testOther": "passed"})
        self.run_program(self.suite("os.exit(0)\nfunction testB() end"), status=1)


class LuaUnitsRunner(Case):
    def test_the_usual_last_lines(self):
        for ending in ("os.exit(lu.LuaUnit.run())", "os.exit(lu.run() == 0)", "lu.LuaUnit:run()", "return lu.run('-v')",
                       "local r = lu.LuaUnit.new() r:setOutputType 'tap' os.exit(r:runSuite())"):
            with self.subTest(ending):
                name = self.suite("function testA() end function testB() lu.fail 'no' end\n" + ending, name="s.lua")
                self.assertRegex(self.run_program(name, status=1).stdout, r"\n1 passed, 1 failed, 0 skipped\n$")

    def test_what_follows_the_runner_follows_the_tests(self):
        self.suite("""
            local ready = true
            function testA() assert(ready) end
            local failed = lu.run()
            ready = false
            function testLate() end
            os.exit(failed)
        """)
        self.assert_verdicts(self.results(".", status=1), {"testA": "passed", "(end of file)": "not_run"})

    def test_instances_and_names(self):
        self.suite("""
            local Local = { testA = function() end }
            os.exit(lu.LuaUnit.new():runSuiteByInstances { { "Local", Local }, { "check", function() end } })
        """)
        self.assert_verdicts(self.results(".", status=0), {"Local.testA": "passed", "check": "passed"})
        self.suite("function testA() end function testB() error() end os.exit(lu.run())")
        self.assertIn("1 passed, 0 failed", self.run_program("a_spec.lua", "testA", status=0).stdout)
        self.assertIn("testC", self.run_program("a_spec.lua", "testC", status=1).stdout)

    def test_a_copy_of_luaunit_is_not_used(self):
        self.write("lib/luaunit.lua", "error 'the copy'")
        self.suite("function testA() end os.exit(lu.run())", head='local lu = require "lib.luaunit"\n')
        self.results(".", status=0)

    def test_256_failures_are_not_0(self):
        self.suite(many_tests(256, "lu.fail 'no'") + "os.exit(lu.LuaUnit.run())")
        self.assertIn("0 passed, 256 failed", self.run_program("a_spec.lua", status=1).stdout)

    def test_what_each_kind_of_error_means(self):
        self.suite("""
            function testAssertion() lu.assertEquals(1, 2) end
            function testQuotedSkip() lu.assertEquals("x:1: " .. lu.SKIP_PREFIX, "") end
            function testQuotedSuccess() error("got " .. lu.SUCCESS_PREFIX) end
            function testSuccess() lu.success() error() end
            function testSkip() lu.runOnlyIf(false, "why") end
            function testRealError() lu.assertError(error, "x") end
            function testNoError() lu.assertError(print) end
            function testMisspelt() lu.assertError(function() strnig_rep() end) end
            function testSkipInside() lu.assertError(lu.skip, "inside") end
            function testClosing() local _ <close> = setmetatable({}, { __close = error }) lu.skip "x" end
        """)
        results = self.results(".", status=1)
        self.assert_verdicts(results, {
            "testAssertion": "assertion", "testQuotedSkip": "assertion", "testQuotedSuccess": "lua_error",
            "testSuccess": "passed", "testSkip": "skipped", "testRealError": "passed", "testNoError": "assertion",
            "testMisspelt": "assertion", "testSkipInside": "skipped", "testClosing": "lua_error"})
        self.assertEqual(results["testAssertion"]["failures"][0]["message"], "a_spec.lua:2: expected: 2, actual: 1")
        self.assertIn("SKIP a_spec.lua: testSkip: why\n", self.console)

    def test_luaunit_compares_arrays_and_buffers_by_their_elements(self):
        self.suite("""
            local dev = require("gpuharness").device()
            function testDiffer() lu.assertEquals(dev:put("i32", { 1, 2 }):get(), { 1, 3 }) end
            function testEqual() lu.assert_equals(dev:put("i32", { 1, 2 }), dev:put("i32", { 1, 2 }):get()) end
            function testUnchanged() lu.assertNotEquals(dev:put("i32", { 1 }), dev:put("i32", { 1 })) end
            function testNear() lu.assertAlmostEquals(dev:put("f32", { 0.1 }), { 0.1 }, 1e-6) end
            function testUnwritten() lu.assertNotEquals(dev:alloc("i32", 1), { 0 }) end
        """)
        results = self.results(".", status=1)
        self.assert_verdicts(results, {"testDiffer": "assertion", "testEqual": "passed", "testUnchanged": "assertion",
                                       "testNear": "passed", "testUnwritten": "uninitialized"})
        self.assertRegex(results["testDiffer"]["failures"][0]["message"], r"^a_spec.lua:3: expected: \{1, 3}")
        self.assertEqual(results["testUnwritten"]["failures"][0]["where"], "a_spec.lua:7")

    def test_time_is_by_the_clock(self):
        self.suite("function testWait() os.execute 'sleep 0.1' end")
        self.assertGreaterEqual(self.results(".", status=0)["testWait"]["seconds"], 0.1)


class Fixtures(Case):
    def test_order(self):
        self.suite("""
            function setupSuite() log "(suite" end
            function teardownSuite() log "suite)" end
            local Base = { setUp = function() log "(" end, teardown = function() log ")" end }
            TestA, TestB = setmetatable({}, { __index = Base }), {}
            function TestA:setupClass() log "(A" end
            function TestA:teardownClass() log "A)" end
            function TestA:test1() log "1" end
            function TestA:test2() log "2" error() end
            function TestB:test3() log "3" end
        """, head=LOG)
        self.results(".", status=1)
        self.assertEqual((self.folder / "log").read_text(), "(suite (A ( 1 ) ( 2 ) A) 3 suite) ")

    def test_each_fixture_can_fail_or_skip(self):
        for fixture, action, expected in (
                ("setupSuite", "error()", {"TestA.test1": "lua_error", "testB": "lua_error"}),
                ("setupSuite", "lu.skip 'x'", {"TestA.test1": "skipped", "testB": "skipped"}),
                ("TestA.setupClass", "os.exit(0)", {"TestA.test1": "exit"}),
                ("TestA.setupClass", "lu.skip 'x'", {"TestA.test1": "skipped"}),
                ("TestA.setUp", "lu.skip 'x'", {"TestA.test1": "skipped"}),
                ("TestA.tearDown", "error()", {"TestA.test1": "lua_error"}),
                ("TestA.teardownClass", "error()", {"TestA.teardownClass": "lua_error"}),
                ("TestA.teardownClass", "os.execute 'kill -9 $PPID'", {"TestA.teardownClass": "crash"}),
                ("teardownSuite", "error()", {"teardownSuite": "lua_error"})):
            with self.subTest(fixture=fixture, action=action):
                self.suite(
                    f"TestA = {{ test1 = function() end }} function testB() end function {fixture}() {action} end")
                results = self.results(".", status=0 if "skip" in action else 1)
                self.assert_verdicts(results, {"TestA.test1": "passed", "testB": "passed", **expected})

    def test_an_error_after_a_skip_or_a_failure_is_kept(self):
        self.suite("""
            TestA = { tearDown = function() error "late" end }
            function TestA.testFails() lu.fail "early" end
            function TestA.testSkips() lu.skip "early" end
        """)
        self.assert_verdicts(self.results(".", status=1),
                             {"TestA.testFails": "assertion lua_error", "TestA.testSkips": "lua_error"})


class Selection(Case):
    def names(self, *words):
        return self.run_program("test", "--list", *words, status=0).stdout.splitlines()

    def test_patterns(self):
        self.suite(many_tests(12, "error()"))
        self.assertEqual(self.names("-p", "1$", "-p", "2$", "-x", "t01", "."),
                         ["a_spec.lua\ttest001", "a_spec.lua\ttest002"])
        self.assertIn("no test found", self.run_program("test", "-p", "nothing", ".", status=2).stderr)
        self.assertIn("not a Lua pattern", self.run_program("test", "-p", "[", ".", status=2).stderr)

    def test_shards_hold_each_test_once(self):
        files = [self.suite(many_tests(count), name=f"f{count}_spec.lua") for count in (1, 2, 7)]
        shards = [self.names("--shard", "1/3", *files), self.names("--shard", "2/3", *reversed(files)),
                  self.names("--shard", "3/3", "--shuffle", "--seed", "9", ".")]
        self.assertEqual(sorted(sum(shards, [])), self.names("."))
        self.assertLessEqual(max(map(len, shards)), 4)
        self.assertIn("0 passed, 0 failed", self.run_program("test", "--shard", "50/50", ".", status=0).stdout)

    def test_a_shuffle_follows_the_seed(self):
        self.suite(many_tests(30))
        plain, one, two = self.names("."), self.names("--shuffle", "."), self.names("--shuffle", "--seed", "2", ".")
        self.assertEqual(one, self.names("--shuffle", "."))
        self.assertEqual(sorted(one), plain)
        self.assertEqual(len({tuple(order) for order in (plain, one, two)}), 3)

    def test_repeat(self):
        self.suite("local runs = 0 function testThird() runs = runs + 1 print(math.random(0)) assert(runs < 3) end")
        self.results("--repeat", "3", ".", status=1)
        tests = self.report()["tests"]
        self.assertEqual([test["status"] for test in tests], ["passed", "passed", "failed"])
        self.assertEqual(len({test["output"] for test in tests}), 3)
        self.assertIn("--repeat 3", tests[2]["command"])

    def test_fail_fast_still_tears_down(self):
        self.suite("function testA() error() end function testB() end function teardownSuite() log 'down' end",
                   head=LOG)
        self.write("b_spec.lua", "function testC() end")
        self.assert_verdicts(self.results("--fail-fast", ".", status=1), {"testA": "lua_error"})
        self.assertIn("1 test and 1 file not run", self.console)
        self.assertEqual((self.folder / "log").read_text(), "down ")

    def test_a_name_is_exact_and_must_exist(self):
        self.suite("function test_a() end function test_ab() error 'no' end")
        self.assertEqual(list(self.results("--name", "test_a", ".", status=0)), ["test_a"])
        self.assertIn("test_.", self.run_program("test", "--name", "test_.", ".", status=2).stderr)

    def test_the_skip_status_is_for_a_run_of_skips_alone(self):
        self.suite("function test_a() end function test_b() lu.skip 'no' end")
        self.run_program("test", "--skip-status", "9", ".", status=0)
        self.run_program("test", "--skip-status", "9", "--name", "test_b", ".", status=9)

    def test_no_skips(self):
        self.suite("function testA() lu.skip 'why' end")
        self.assert_verdicts(self.results("--no-skips", ".", status=1), {"testA": "skipped"})
        self.assertIn("0 passed, 1 failed, 0 skipped", self.console)

    def test_jobs_run_one_files_tests_side_by_side(self):
        self.suite("""
            local function meet(mine, other) io.open(mine, "w"):close() repeat until io.open(other) end
            function testA() meet("a", "b") end
            function testB() meet("b", "a") end
        """)
        self.suite(many_tests(100), name="b_spec.lua")
        self.results("--jobs", "3", ".", status=0)
        self.assertEqual(sorted(test["name"] for test in self.report()["tests"]),
                         [f"test{i:03d}" for i in range(1, 101)] + ["testA", "testB"])


class Seeds(Case):
    DRAW = 'print(math.random(0), require "gpuharness".random("u32", 8):raw():byte(1, -1))'

    def test_a_seed_follows_the_flag_the_file_and_the_test_alone(self):
        for name in ("sub/a_spec.lua", "sub/b_spec.lua"):
            self.suite(many_tests(3, self.DRAW), name=name)

        def draws(*words, cwd="."):
            self.results(*words, status=0, cwd=cwd)
            return [test["output"] for test in self.report()["tests"]]

        everything = draws("sub")
        self.assertEqual(len(set(everything + draws("--seed", "1", "sub"))), 12)
        self.assertEqual(draws("-p", "2", "b_spec.lua", cwd="sub"), [everything[4]])
        self.assertEqual(sorted(draws("--shuffle", "-j2", "sub")), sorted(everything))

    def test_the_printed_command_repeats_exactly_that_test(self):
        self.suite(f"""
            local function draw() {self.DRAW} error() end
            _G["test it's (50%) \\1$x"], _G["test it's (50%) \\1$x too"] = draw, draw
        """, name="a b_spec.lua")
        first = next(iter(self.results("--seed", "41", "--checks", "none", ".", status=1).values()))
        self.assertIn(f"  repeat with: {first['command']}\n", self.console)
        again = subprocess.run(["bash", "-c", first["command"]], cwd=self.folder, env=self.environment, check=False,
                               capture_output=True, encoding="utf-8", timeout=PATIENCE).stdout
        for text in (first["output"], "checks none", "0 passed, 1 failed"):
            self.assertIn(text, again)


class Isolation(Case):
    def test_a_finding_belongs_to_its_test(self):
        self.suite("""
            function testA() greet() overrun() end
            function testB() end
            function testC() overrun() require "luaunit".skip "too late" end
            function testD() overrun() launch("iota", 32, 4, dev:alloc("i32", 4, "more")) gpu.check() end
        """, head=DEVICE)
        results = self.results(".", status=1)
        self.assert_verdicts(results, {"testA": "oob_write", "testB": "passed", "testC": "oob_write",
                                       "testD": "oob_write oob_write"})
        self.assertEqual(results["testA"]["output"], "hello from the device\n")
        for finding in (results["testA"]["failures"][0], results["testD"]["failures"][0]):
            self.assertEqual([finding[key] for key in ("buffer", "element", "byte_offset", "kernel", "line", "thread")],
                             ["out", 8, 32, "iota", 2, [8, 0, 0]])

    def test_findings_outside_tests_are_not_lost(self):
        for place, name in (("", "(top level)"), ("setupSuite", "TestA.test1"), ("TestA.setupClass", "TestA.test1"),
                            ("TestA.tearDown", "TestA.test1"), ("TestA.teardownClass", "TestA.teardownClass"),
                            ("teardownSuite", "teardownSuite")):
            with self.subTest(place):
                defect = f"function {place}() overrun() end" if place else "overrun()"
                self.suite("TestA = { test1 = function() end } " + defect, head=DEVICE)
                self.assert_verdicts(self.results(".", status=1), {"TestA.test1": "passed", name: "oob_write"})

    def test_a_guard_lasts_as_long_as_what_set_it(self):
        self.suite("""
            local x = dev:put("i32", { 1 })
            local function read() return x[1] end
            TestA, TestB = { test1 = read }, { test2 = read }
            function TestA.setupClass() gpu.set_transfer_guard "disallow" end
            function TestB.test1() gpu.set_transfer_guard "disallow" end
        """, head=DEVICE)
        self.suite("gpu.set_transfer_guard 'disallow' function testC() return dev:put('i32', { 1 })[1] end",
                   head=DEVICE, name="b_spec.lua")
        self.suite("function testD() return dev:put('i32', { 1 })[1] end", head=DEVICE, name="c_spec.lua")
        self.assert_verdicts(self.results(".", status=1), {
            "TestA.test1": "transfer_disallowed", "TestB.test1": "passed", "TestB.test2": "passed",
            "testC": "transfer_disallowed", "testD": "passed"})

    def test_what_the_top_level_closes_lasts_for_the_tests(self):
        for ending in ("", "os.exit(require 'luaunit'.run())"):
            with self.subTest(ending):
                self.suite("""
                    local x <close> = dev:put("i32", { 1 })
                    local guard <close> = gpu.transfer_guard "disallow"
                    function testA() return x:get() end
                    function testB() return x[1] end
                """ + ending, head=DEVICE)
                results = self.results(".", status=1)
                self.assert_verdicts(results, {"testA": "passed", "testB": "transfer_disallowed"})
                self.assertEqual(results["testB"]["failures"][0]["where"], "a_spec.lua:5")

    def test_a_finding_at_the_top_level_is_reported_once_whichever_worker_makes_it(self):
        for condition in ("os.remove 'mark'", "true"):
            with self.subTest(condition):
                self.suite(f"""
                    if {condition} then overrun() end
                    function testA() io.open("mark", "w"):close() gpu.expect("trap", give_up) end
                    function testB() end
                """, head=DEVICE)
                self.assertIn("2 passed, 1 failed", self.run_program("test", ".", status=1).stdout)

    def test_a_top_levels_idle_rule_is_no_failure_where_no_test_ran(self):
        self.suite("gpu.inject { op = 'copy' } function testA() end", head=DEVICE)
        self.assert_verdicts(self.results(".", status=1), {"testA": "passed", "(end of file)": "not_found"})
        self.run_program("test", "--list", ".", status=0)
        self.run_program("test", "--shard", "2/2", ".", status=0)

    def test_allowed_findings_are_counted(self):
        self.suite("function testA() gpu.allow({ kind = 'oob_write' }, overrun) end", head=LUAUNIT + DEVICE)
        self.assertEqual(self.results(".", status=0)["testA"]["allowed"], 1)
        self.assertIn("1 finding allowed\n", self.console)
