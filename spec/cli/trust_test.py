"""A report is this run's, says how it was reached, and tells of each bug once."""

import json
import os
import signal
import xml.etree.ElementTree as xml

from support import DEVICE, PATIENCE, Case, Terminal

REPORTS = ("--junit", "report.xml", "--json", "report.json")


class OldReports(Case):
    def setUp(self):
        super().setUp()
        self.make_green()

    def make_green(self):
        self.run_program(*REPORTS, "-e", "", status=0)

    def assert_red(self, error):
        self.assertEqual(xml.parse(self.folder / "report.xml").getroot().get("failures"), "1")
        self.assertIn(error, self.report()["error"])

    def test_a_run_that_cannot_start_leaves_no_old_trace(self):
        self.run_program("--trace", "trace.json", "-e", "dev:put('i32', { 1 })", status=0)
        self.run_program("--trace", "trace.json", "absent.lua", status=2)
        self.assertEqual(json.loads((self.folder / "trace.json").read_text())["traceEvents"], [])

    def test_a_report_that_a_second_flag_displaces_is_named(self):
        twice = ("--junit", "a.xml", "--junit", "b.xml", "-e", "")
        self.assertIn('"b.xml" replaces "a.xml"', self.run_program(*twice, status=0).stderr)
        self.assertIn("given twice", self.run_program("--strict", *twice, status=2).stderr)
        self.run_program("--strict", "--seed", "1", "--seed", "1", "-e", "", "-e", "x = 1", status=0)

    def test_a_killed_run(self):
        self.suite("function testA() io.open('ready', 'w'):write '1\\n':close() while true do end end")
        process = self.start("test", *REPORTS, ".")
        self.read_number("ready")
        process.kill()
        process.wait(PATIENCE)
        self.assert_red("did not finish")

    def test_a_closed_pipe(self):
        self.suite("function testA() end")
        reader, writer = os.pipe()
        os.close(reader)
        self.addCleanup(os.close, writer)
        self.run_program("test", *REPORTS, ".", status=-signal.SIGPIPE, stdout=writer)
        self.assert_red("did not finish")

    def test_flags_that_cannot_be_read(self):
        self.suite("function testA() end")
        for words in (["test", "--sed", "1", ".", *REPORTS], ["--sed", "1", *REPORTS, "a_spec.lua"],
                      ["--sed", "test", ".", "--junit=report.xml", "--json=report.json"], [*REPORTS, "--sed"]):
            with self.subTest(words):
                self.make_green()
                self.run_program(*words, status=2)
                self.assert_red("--sed")

    def test_a_scripts_own_file_is_left_alone(self):
        self.run_program("--sed", self.write("s.lua", ""), "--json", "report.json", status=2)
        self.assertEqual(self.report()["passed"], 1)

    def test_a_descriptor_gets_one_report(self):
        with open(self.folder / "log", "w", encoding="utf-8") as log:
            self.run_program("--json", "/dev/stdout", "-e", "", status=0, stdout=log)
        self.assertEqual(json.loads((self.folder / "log").read_text())["passed"], 1)


class Contents(Case):
    def test_every_report_says_whether_the_run_was_strict(self):
        self.suite("function testA() error() end")
        for flags in ([], ["--strict"]):
            command = self.results(*flags, "--junit", "report.xml", ".", status=1)["testA"]["command"]
            texts = [self.console.splitlines()[0], command, self.run_program(*flags, "-e", "", status=0).stderr,
                     self.run_program("test", "--tap", *flags, ".", status=1).stdout.splitlines()[1]]
            self.assertEqual(["strict" in text for text in texts], [bool(flags)] * 4)
            self.assertIs(self.report()["strict"], bool(flags))
            self.assertEqual(xml.parse(self.folder / "report.xml").find(".//property[@name='strict']").get("value"),
                             "true" if flags else "false")

    def test_the_xunit_style_leaves_out_what_that_schema_refuses(self):
        self.suite("function testA() lu.skip 'why' end")
        for flags, expected in (([], ["1", "a_spec.lua", "2"]), (["--junit-style", "xunit"], [None] * 3)):
            self.results("--junit", "report.xml", *flags, ".", status=0)
            root = xml.parse(self.folder / "report.xml").getroot()
            case = root.find("testsuite[@skipped='1']/testcase")
            self.assertEqual([root.get("skipped"), case.get("file"), case.get("line")], expected)

    def test_verbose_times_failures_and_skips(self):
        self.suite("function testA() error() end function testB() lu.skip 'why' end")
        self.results("-v", ".", status=1)
        self.assertRegex(self.console, r"(?s)FAIL [^\n]*testA[^\n]* \(\d+\.\d+ s\)\n.*SKIP [^\n]* \(\d+\.\d+ s\)\n")

    def test_code_that_was_not_assembled_is_named(self):
        for version, names in (("7.0", []), ("99.0", ["k.ptx"])):
            self.write("k.ptx",
                       f".version {version}\n.target sm_80\n.address_size 64\n.visible .entry k() {{ ret; }}\n")
            load = ("local dev = require 'gpuharness'.device() "
                    "dev:launch(dev:load 'k.ptx':kernel 'k', { grid = 1, block = 1 })")
            self.suite(f"function testA() {load} end function testB() {load} end")
            self.results("--junit", "report.xml", ".", status=0)
            self.assertEqual([code["name"] for code in self.report()["unassembled"]], names)
            properties = xml.parse(self.folder / "report.xml").findall(".//property[@name='unassembled']")
            self.assertEqual([element.get("value") for element in properties], names)
            for text in (self.console, self.run_program("-e", load, status=0).stderr.splitlines()[-1]):
                self.assertEqual("not assembled: k.ptx" in text, bool(names))

    def test_callers(self):
        self.write("k.cu", """
            __device__ __forceinline__ void put(int *p) { p[1] = 1; }
            __device__ __forceinline__ void relay(int *p) { put(p); }
            __global__ void k(int *p) { relay(p); }
        """)
        self.run_program("--json", "report.json", "-e",
                         "dev:launch(dev:load 'k.cu':kernel 'k', { grid = 1, block = 1 }, dev:alloc('i32', 1))",
                         status=1)
        callers = self.report()["tests"][0]["failures"][0]["callers"]
        self.assertEqual([(os.path.basename(call["file"]), call["line"]) for call in callers],
                         [("k.cu", 2), ("k.cu", 3)])

    def test_a_long_compile_counts_its_seconds_on_a_terminal_only(self):
        os.mkfifo(self.folder / "slow.h")  # the compiler waits for it
        self.addCleanup(lambda: os.close(os.open(self.folder / "slow.h", os.O_RDWR)))
        self.suite("""function testA() require "gpuharness".device():load "k.cu" end""")
        self.write("k.cu", '#include "slow.h"\n')
        for terminal in (Terminal(self, "test", "."), Terminal(self, "-e", "dev:load 'k.cu'")):
            terminal.expect(r"compiling\.\.\. \d+ s")
        done = self.run_program("-e", f"dev:compile '__global__ void k() {{}} // {self.folder}'", status=0)
        self.assertNotIn("compiling", done.stdout + done.stderr)


class Repeats(Case):
    def test_one_bug_is_one_report_with_a_count(self):
        self.environment["GITHUB_ACTIONS"] = "true"
        self.suite("""
            local function overruns() for n = 1, 200 do launch("iota", 256, n, dev:alloc("i32", n)) end end
            function testLeft() overruns() end
            function testRaised() overruns() gpu.check() end
            function testTaken() overruns() assert(#gpu.take_findings() == 200) end
        """, head=DEVICE)
        results = self.results("--junit", "report.xml", ".", status=1)
        self.assert_verdicts(results, {"testLeft": "oob_write", "testRaised": "oob_write", "testTaken": "passed"})
        failure = results["testLeft"]["failures"][0]
        self.assertEqual([failure[key] for key in ("occurrences", "count", "element")], [200, 200, 1])
        self.assertEqual((self.console.count("::error"), self.console.count("found in 200 launches")), (2, 4))
        self.assertEqual((self.folder / "report.xml").read_text().count("found in 200 launches"), 2)

    def test_a_flood_of_allowed_findings_hides_no_other(self):
        self.suite("""
            local x = dev:alloc("i32", 1, "known")
            function testA()
              gpu.allow { kind = "oob_write", buffer = "known" }
              for _ = 1, 100001 do launch("iota", 2, 1, x) end
              overrun()
              require "luaunit".skip "too late"
            end
        """, head=DEVICE)
        self.assertEqual(self.results(".", status=1)["testA"]["failures"][0]["buffer"], "out")

    def test_different_bugs_stay_apart(self):
        self.write("k.cu", """
            __global__ void k(int *a, int *b) { a[1] = 1; b[1] = 1;
              a[2] = 1; }
        """)
        self.run_program("--json", "report.json", "-e", """local k = dev:load "k.cu":kernel "k"
            for _ = 1, 3 do dev:launch(k, { grid = 1, block = 1 }, dev:alloc("i32", 1), dev:alloc("i32", 1)) end
        """, status=1)
        failures = self.report()["tests"][0]["failures"]
        self.assertEqual([(failure["line"], failure["occurrences"]) for failure in failures], [(1, 3), (1, 3), (2, 3)])
