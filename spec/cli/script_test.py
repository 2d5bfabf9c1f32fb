"""Plain scripts, flags and exit statuses."""

from support import DEVICE, LUAUNIT, Case


class Scripts(Case):
    def test_standard_streams_and_arguments_are_the_scripts(self):
        self.write("s.lua", 'io.write(arg[0], " ", table.concat(arg, ","), " ", select("#", ...), " ", io.read "a")')
        done = self.run_program("--seed", "7", "s.lua", "--seed", "é b", status=0, input="typed")
        self.assertEqual(done.stdout, "s.lua --seed,é b 2 typed")
        self.assertRegex(done.stderr, r"^PASS s.lua: device emu:0, .*sm_80\); checks bounds,init,race,sync; seed 7\n$")

    def test_standard_input_as_the_script(self):
        self.assertEqual(self.run_program("-", "x", status=0, input="print(arg[1])").stdout, "x\n")

    def test_a_chunk_has_the_usual_names(self):
        done = self.run_program("-e", "lu.assertEquals(dev.ordinal, gpu.device().ordinal)", "-e", "print(1)", status=0)
        self.assertEqual(done.stdout, "1\n")

    def test_an_error_names_its_place_and_callers(self):
        self.write("s.lua", """
            local function inner() error "boom" end
            inner()
        """)
        done = self.run_program("s.lua", status=1)
        self.assertEqual(done.stdout, "")
        self.assertIn("FAIL s.lua (emu:0)\n  lua_error: s.lua:1: boom\n    called from s.lua:2\n", done.stderr)

    def test_any_error_value_fails(self):
        for code, text in (("error()", "nil"), ("error { code = 4 }", "{ code = 4 }"), ("x = = 1", "unexpected symbol"),
                           ("error(setmetatable({}, { __tostring = error }))", "__tostring fails"),
                           ("local function f() f() end f()", "stack overflow"),
                           ("local t = setmetatable({}, { __index = function(t, k) return t[k] end }) t = t.x",
                            "stack overflow")):
            with self.subTest(code):
                self.assertIn(text, self.run_program("-e", code, status=1).stderr)

    def test_exit(self):
        for code, status in (("", 0), ("0", 0), ("true", 0), ("false", 1), ("3", 1), ("256", 1), ("77", 77)):
            with self.subTest(code):
                done = self.run_program("-e", f"io.write 'a' pcall(os.exit, {code or 'nil'}) io.write 'b'",
                                        status=status)
                self.assertEqual(done.stdout, "a")

    def test_a_skip(self):
        self.assertIn("SKIP -e: 50% done", self.run_program("-e", "lu.skip '50% done'", status=77).stderr)
        self.run_program("--no-skips", "-e", "lu.skip()", status=1)

    def test_paths_look_beside_the_caller_first(self):
        for name in ("helper", "sub/helper", "sub/lib/helper", "only_here"):
            self.write(name + ".lua", f"return '{name}'")
        self.write("sub/lib/init.lua", "local found = dofile 'helper.lua' return found")
        self.write("sub/s.lua", """
            print(require "helper", require "lib", require "only_here", io.open "helper.lua":read "a")
            io.open("made.txt", "w"):close()
        """)
        done = self.run_program("sub/s.lua", status=0)
        self.assertEqual(done.stdout, "sub/helper\tsub/lib/helper\tonly_here\treturn 'sub/helper'\n")
        self.assertTrue((self.folder / "made.txt").exists())

    def test_a_script_cannot_break_the_runner_through_its_globals(self):
        code = "local e = error; string.format, table.insert, pairs, xpcall, type = nil; e 'still reported'"
        self.assertIn("still reported", self.run_program("-e", code, status=1).stderr)

    def test_an_error_in_a_finalizer_is_shown(self):
        done = self.run_program("-e", "setmetatable({}, { __gc = function() error 'late' end })", status=0)
        self.assertRegex(done.stderr, "warning: .*late")

    def test_a_file_is_a_suite_if_it_is_marked_as_one_and_has_tests(self):
        body = "function testIt() error 'ran' end\n"
        self.assertIn("0 passed, 1 failed", self.run_program(self.write("a_spec.lua", body), status=1).stdout)
        self.assertIn("0 passed, 1 failed", self.run_program(self.write("b.lua", LUAUNIT + body), status=1).stdout)
        self.assertEqual(self.run_program(self.write("c.lua", body), status=0).stdout, "")
        self.assertEqual(self.run_program(self.write("d_test.lua", LUAUNIT + "print(1)"), status=0).stdout, "1\n")
        self.run_program(self.write("e_spec.lua", "local " + body), status=2)


class Flags(Case):
    def test_help_and_version(self):
        self.assertIn("--shard I/N", self.run_program("test", "--help", status=0).stdout)
        self.assertRegex(self.run_program("--version", status=0).stdout, r"^gpuharness \d+\.\d+\.\d+\n$")

    def test_what_cannot_run_says_why(self):
        self.write("s.lua", "print 'ran'")
        for words, cause in (
                (["--sed", "1"], "unknown flag --sed"), (["--seed"], "needs a value"), (["--seed=-1"], "whole number"),
                (["--seed", "9" * 20], "whole number"), (["--device", "gpu"], "auto, cuda"),
                             (["--debug=1"], "no value"),
                (["--checks", "bounds,races"], "bounds,init,race,sync"), (["--timeout", "soon"], "seconds"),
                (["--transfer-guard", "deny"], "disallow_explicit"), (["--arch", "ampere"], "sm_80"),
                (["test", "--shard", "0/2", "."], "I/N"), (["test", "--shard", "3/2", "."], "I/N"),
                (["test", "--jobs", "0", "."], "from 1"), (["--jobs", "2", "s.lua"], "needs `gpuharness test`"),
                (["missing.lua"], "missing.lua: No such file"), (["test", "s.lua", "gone"], "gone: No such file"),
                (["."], "is a folder"), (["test"], "needs a file"), (["test", "."], "no test found"),
                (["-e", "x = 1", "s.lua"], "one chunk"), (["--json", "no/such.json", "s.lua"], "cannot write")):
            with self.subTest(words):
                done = self.run_program(*words, status=2)
                self.assertEqual(done.stdout, "")
                self.assertIn(cause, done.stderr)

    def test_the_flag_overrides_the_environment(self):
        self.environment["GPUHARNESS_DEVICE"] = "abacus"
        self.assertIn("GPUHARNESS_DEVICE", self.run_program("-e", "", status=2).stderr)
        self.run_program("--device", "emu", "-e", "", status=0)

    def test_flags_may_come_before_the_command(self):
        self.suite("function testIt() end")
        self.assertIn("seed 5", self.run_program("--seed", "5", "test", ".", status=0).stdout)


class OnTheDevice(Case):
    def test_cuda_never_falls_back(self):
        self.environment["CUDA_VISIBLE_DEVICES"] = ""
        self.assertEqual(self.run_program("--device", "cuda", "-e", "print(1)", status=2).stdout, "")
        self.assertIn("emu:0", self.run_program("--device", "auto", "-e", "", status=0).stderr)
        self.run_program("--device", "emu:2", "-e", "", status=2)

    def test_devices_lists_what_the_checks_detect(self):
        self.assertRegex(self.run_program("devices", status=0).stdout, r"(?s)emu:0.*data_race.*emu:1")
        guards = self.run_program("devices", "--checks", "none", status=0).stdout
        self.assertIn("oob_write", guards)
        self.assertNotIn("data_race", guards)

    def test_the_emulators_flags_reach_it(self):
        code = "print(dev:detects 'data_race', dev:detects 'uninitialized')"
        done = self.run_program("--checks", "bounds,race", "--arch", "sm_90", "--threads", "1", "-e", code, status=0)
        self.assertEqual(done.stdout, "true\tfalse\n")
        self.assertIn("sm_90); checks bounds,race;", done.stderr)

    def test_a_finding_fails_a_script_even_if_it_exits_or_skips(self):
        for ending in ("", "os.exit(0)", "os.exit(0, true)", "os.exit(77)", "lu.skip 'later'"):
            with self.subTest(ending):
                errors = self.run_program("-e", DEVICE + "overrun() " + ending, status=1).stderr
                self.assertRegex(errors, r"(?s)oob_write: 4 bytes at out \+ 8.*defects.cu:2")

    def test_an_unmet_requirement_skips(self):
        done = self.run_program("--checks", "none", "-e", "gpu.requires 'data_race'", status=77)
        self.assertRegex(done.stderr, "SKIP -e: .*data_race")

    def test_a_kernels_output_is_the_scripts(self):
        self.assertEqual(self.run_program("-e", DEVICE + "greet()", status=0).stdout, "hello from the device\n")

    def test_transfer_guard(self):
        code = "local x = dev:put('i32', { 1 }) print(x[1])"
        self.assertIn("transfer_disallowed",
                      self.run_program("--transfer-guard", "disallow", "-e", code, status=1).stderr)
        done = self.run_program("--transfer-guard", "log", "-e", code, status=0)
        self.assertEqual((done.stdout, len(done.stderr.splitlines())), ("1\n", 2))
