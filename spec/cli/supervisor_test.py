"""Each way for a worker to hang or die costs one test, and says where."""

import signal

from support import DEVICE, LUAUNIT, PATIENCE, Case, is_running, wait_until

TIMEOUT = ("--timeout", "1")


class Accidents(Case):
    def suffer(self, accidents, *flags, head=LUAUNIT):
        """Runs each accident as a test on a line of its own, from line 2, and a sound test after each."""
        self.suite("".join(f"function test{i}() io.write 'begun' {code} end function test{i}b() end\n"
                           for i, code in enumerate(accidents)), head=head)
        results = self.results(*flags, ".", status=1)
        self.assertIn(f"{len(accidents)} passed, {len(accidents)} failed, 0 skipped", self.console)
        for i in range(len(accidents)):
            self.assertEqual(results[f"test{i}"]["output"][:5], "begun")
        return [results[f"test{i}"]["failures"][0] for i in range(len(accidents))]

    def assert_each(self, failures, kind):
        self.assertEqual([(failure["kind"], failure["where"]) for failure in failures],
                         [(kind, f"a_spec.lua:{2 + i}") for i in range(len(failures))])

    def test_endless_loops(self):
        self.assert_each(self.suffer([
            "while true do end",
            "while true do pcall(function() while true do end end) end",
            "while true do coroutine.resume(coroutine.create(function() while true do end end)) end",
            "local _ <close> = setmetatable({}, { __close = function() while true do end end }) while true do end",
            "os.execute 'echo $$ > child; exec sleep 600'",
            "setmetatable({}, { __gc = function() while true do end end }) collectgarbage()",
        ], *TIMEOUT, "--jobs", "6"), "timeout")
        wait_until(lambda: not is_running(self.read_number("child")))

    def test_exits(self):
        self.assert_each(self.suffer([
            "os.exit(0)", "pcall(os.exit, true)", "coroutine.wrap(function() pcall(os.exit, 3) end)()"]), "exit")

    def test_crashes(self):
        failures = self.suffer([f"os.execute 'kill -{name} $PPID'" for name in ("SEGV", "ABRT", "KILL", "TERM")])
        self.assert_each(failures[:2], "crash")
        self.assertRegex(failures[2]["text"], r"crash: .*signal 9.*\n.*a_spec.lua:4")

    def test_a_flood_of_output_keeps_its_ends(self):
        self.suite(
            "function testA() print 'first' for i = 1, 3000 do print(('x'):rep(1000)) end print 'last' error() end")
        output = self.results(".", status=1)["testA"]["output"]
        self.assertRegex(output, r"(?s)^first\n.*bytes left out.*last\n$")
        self.assertLess(len(output), 100_000)

    def test_a_top_level_that_hangs_or_dies(self):
        self.write("a_spec.lua", "function testA() end while true do end")
        self.write("b_spec.lua", "function testB() end os.execute 'kill -9 $PPID'")
        self.write("c_spec.lua", "function testC() end")
        self.results(*TIMEOUT, ".", status=1)
        self.assertEqual([[failure["kind"] for failure in test["failures"]] for test in self.report()["tests"]],
                         [["timeout"], ["crash"], []])

    def test_a_file_that_changes_in_the_next_worker(self):
        for second_time, kinds in (("error 'again'", "not_run lua_error"), ("testB = nil", "not_run")):
            with self.subTest(second_time):
                self.suite(f"""
                    function testA() io.open("mark", "w"):close() os.execute "kill -9 $PPID" end
                    function testB() end
                    if os.remove "mark" then {second_time} end
                """)
                self.assert_verdicts(self.results(".", status=1), {"testA": "crash", "testB": kinds})

    def test_a_plain_script_is_supervised_too(self):
        self.assertIn("timeout: still running after 0.2 s",
                      self.run_program("--timeout", "0.2", "-e", "while true do end", status=1).stderr)
        self.assertIn("signal 9", self.run_program("-e", "os.execute 'kill -9 $PPID'", status=1).stderr)
        dies_last = "keep = setmetatable({}, { __gc = function() os.execute 'kill -9 $PPID' end })"
        self.assertIn("signal 9", self.run_program("-e", dies_last, status=1).stderr)

    def test_a_fault_and_an_endless_kernel(self):
        fault, endless = self.suffer(["give_up()", "spin()"], *TIMEOUT, head=DEVICE)
        self.assertEqual((fault["kind"], endless["kind"]), ("trap", "timeout"))
        self.assertNotIn("interrupted", self.console)
        self.assertRegex(endless["text"], r"(?s)kernel spin.*defects.cu:6")

    def test_compiling_does_not_count_against_the_timeout(self):
        self.write("toolkit/bin/nvcc", "#!/bin/sh\nsleep 1.5\necho slow refusal\nexit 1\n")
        (self.folder / "toolkit/bin/nvcc").chmod(0o755)
        self.environment.update(CUDA_HOME=str(self.folder / "toolkit"), GPUHARNESS_COMPILER="nvcc",
                                GPUHARNESS_CACHE=str(self.folder / "cache"))
        code = "print(select(2, pcall(dev.compile, dev, '__global__ void k() {}'))) io.flush() while true do end"
        done = self.run_program(*TIMEOUT, "-e", code, status=1)
        self.assertIn("slow refusal", done.stdout)
        self.assertIn("timeout: still running after 1 s\n    in Lua code", done.stderr)

    def test_an_expected_fault_passes_and_the_top_level_runs_again(self):
        self.suite("""
            io.open("log", "a"):write "load ":close()
            TestA = { tearDown = greet, teardownClass = greet }
            function TestA.test1() gpu.expect("trap", give_up) end
            function TestA.test2() greet() end
            function TestA.test3() greet() end
        """, head=DEVICE)
        self.assertIn("3 passed, 0 failed", self.run_program("test", ".", status=0).stdout)
        self.assertEqual((self.folder / "log").read_text(), "load load ")


class Signals(Case):
    def start_stuck(self):
        self.suite("""
            function testA() end
            function testB() os.execute "sleep 600 & echo $! > child; echo $PPID > worker" while true do end end
            function testC() end
        """)
        process = self.start("test", "--json", "report.json", ".")
        return process, self.read_number("worker"), self.read_number("child")

    def test_a_signal_stops_the_run_writes_the_reports_and_leaves_no_process(self):
        for number in (signal.SIGINT, signal.SIGTERM):
            with self.subTest(number):
                process, worker, child = self.start_stuck()
                process.send_signal(number)
                self.assertRegex(process.communicate(timeout=PATIENCE)[0],
                                 r"interrupted: 1 test and 0 files not run\n1 passed, 1 failed, 0 skipped\n$")
                self.assertEqual(process.returncode, 128 + number)
                self.assertEqual(self.report()["tests"][1]["failures"][0]["where"], "a_spec.lua:3")
                self.assertFalse(is_running(worker))
                wait_until(lambda: not is_running(child))
                for name in ("worker", "child", "report.json"):
                    (self.folder / name).unlink()

    def test_a_worker_does_not_outlive_a_killed_supervisor(self):
        process = self.start("-e", "os.execute 'echo $PPID > worker' while true do end")
        worker = self.read_number("worker")
        process.kill()
        wait_until(lambda: not is_running(worker))
