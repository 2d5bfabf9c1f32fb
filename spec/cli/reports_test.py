"""What the console shows, and the reports as other people's parsers read them."""

import os
import re
import subprocess
import xml.etree.ElementTree as xml

from support import DEVICE, HERE, PATIENCE, Case, Terminal

# Every byte, in a name, a message, a reason and the output; and text that means something in each format.
AWKWARD = r"""
    local bytes = "é <&\"]]> # TODO \\# SKIP\nok 9\n::error::x\n\xEF\xBF\xBF"
    for byte = 0, 255 do bytes = bytes .. string.char(byte) end
    _G["testFails " .. bytes] = function() io.write(bytes) error(bytes) end
    _G["testPasses " .. bytes] = function() end
    _G["testSkips " .. bytes] = function() lu.skip(bytes) end
"""

CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class Formats(Case):
    def test_junit(self):
        self.suite(AWKWARD, name="<a>&_spec.lua")
        self.run_program("test", "--junit", "report.xml", "--checks", "init", ".", status=1)
        root = xml.parse(self.folder / "report.xml").getroot()
        for element in (root, root.find("testsuite")):
            self.assertEqual([element.get(key) for key in ("tests", "failures", "skipped")], ["3", "1", "1"])
        properties = {element.get("name"): element.get("value") for element in root.iter("property")}
        self.assertEqual([properties[key] for key in ("device", "checks", "seed")], ["emu:0", "init", "0"])
        cases = list(root.iter("testcase"))
        self.assertEqual([[child.tag for child in case] for case in cases],
                         [["failure", "system-out"], [], ["skipped"]])
        self.assertEqual(cases[0].get("classname"), "<a>&_spec.lua")
        for text in (cases[0].get("name"), cases[0][0].text, cases[0][1].text, cases[2][0].get("message")):
            self.assertIn('é <&"]]>', text)
            self.assertIn("\\xFF", text)

    def test_json(self):
        self.suite(AWKWARD)
        self.results("--seed", str(2**63 - 1), ".", status=1)
        report = self.report()
        self.assertEqual([report[key] for key in ("version", "passed", "failed", "skipped", "seed", "checks")],
                         [1, 1, 1, 1, 2**63 - 1, ["bounds", "init", "race", "sync"]])
        self.assertEqual(report["device"]["id"], "emu:0")
        self.assertIn('é <&"]]>', report["tests"][2]["reason"])

    def test_tap(self):
        self.suite(AWKWARD)
        tap = self.run_program("test", "--tap", ".", status=1).stdout
        reader = """
            my $parser = TAP::Parser->new({ tap => do { local $/; <STDIN> } });
            while (my $line = $parser->next) { print "unknown " if $line->is_unknown }
            print join ",", map { scalar $parser->$_ } qw(tests_run failed skipped todo parse_errors);
        """
        parsed = subprocess.run(["perl", "-MTAP::Parser", "-e", reader], input=tap, encoding="utf-8", check=True,
                                capture_output=True, timeout=PATIENCE)
        self.assertEqual(parsed.stdout, "3,1,1,0,0")

    def test_the_console_stays_text(self):
        self.suite(AWKWARD)
        console = self.run_program("test", "-v", ".", status=1).stdout
        self.assertIsNone(CONTROL.search(console))
        self.assertTrue(console.endswith("\n1 passed, 1 failed, 1 skipped\n"))

    def test_a_run_without_tests_is_not_green(self):
        self.suite("function testA() end")
        done = self.run_program("test", "-p", "B", "--tap", "--junit", "report.xml", "--json", "report.json", ".",
                                status=2)
        self.assertIn("Bail out! no test found", done.stdout)
        self.assertEqual(xml.parse(self.folder / "report.xml").getroot().get("failures"), "1")
        self.assertIn("no test found", self.report()["error"])

    def test_a_run_that_cannot_start_replaces_a_green_report(self):
        self.suite("function testA() end")
        for words in (["missing.lua"], ["--device", "cuda:99", "."]):
            for more, status in ((["."], 0), (words, 2)):
                errors = self.run_program("test", "--junit", "report.xml", "--json", "report.json", *more, status=status).stderr
            self.assertEqual(xml.parse(self.folder / "report.xml").getroot().get("failures"), "1")
            self.assertEqual((self.report()["passed"], f"gpuharness: {self.report()['error']}\n"), (0, errors))

    def test_a_report_does_not_write_over_a_suite_or_another_report(self):
        self.suite("function testA() end")
        self.assertIn("cannot end in .lua", self.run_program("test", "--junit", "a_spec.lua", ".", status=2).stderr)
        self.assertIn("both name r", self.run_program("test", "--junit", "r", "--json", "r", ".", status=2).stderr)
        self.assertEqual(list(self.results(".", status=0)), ["testA"])

    def test_a_report_that_cannot_be_written_fails_the_run(self):
        self.suite("function testA() os.remove 'gone/report' os.remove 'gone' end")
        for flag in ("--junit", "--json", "--trace"):
            with self.subTest(flag):
                (self.folder / "gone").mkdir()
                self.assertIn("cannot write gone/report",
                              self.run_program("test", flag, "gone/report", ".", status=2).stderr)
        with open("/dev/full", "w", encoding="utf-8") as full:
            self.assertIn("standard output", self.run_program("test", "--tap", ".", status=2, stdout=full).stderr)

    def test_github_annotations(self):
        self.environment.update(GITHUB_ACTIONS="true", GITHUB_WORKSPACE=str(HERE.parent))
        self.suite("function testA() overrun() end", head=DEVICE)
        self.assertRegex(self.run_program("test", ".", status=1).stdout,
                         r"\n::error file=cli/defects.cu,line=2,title=oob_write in testA::oob_write: 4 bytes.*%0A")
        self.environment.update(GITHUB_WORKSPACE=str(self.folder))
        self.write("sub/a,b.lua", "\n".join(["x = 1", "error '100%'"]))
        done = self.run_program("a,b.lua", cwd="sub", status=1)
        self.assertEqual(done.stdout, "")
        self.assertRegex(done.stderr, r"\n::error file=sub/a%2Cb.lua,line=2,.*100%25\n")


class Console(Case):
    def test_only_a_failure_shows_its_output(self):
        self.suite("""
            function testA() print "quiet" warn "heed" end
            function testB() print "out" io.stderr:write "err\\n" os.execute "echo child" error() end
        """)
        done = self.run_program("test", ".", status=1)
        self.assertIn("  output:\n    | out\n    | err\n    | child\n", done.stdout)
        self.assertNotIn("quiet", done.stdout)
        self.assertEqual(done.stderr, "warning: heed\n")
        self.assertRegex(self.run_program("test", "-v", ".", status=1).stdout,
                         r"PASS a_spec.lua: testA .*\n.*\n.*quiet")

    def test_each_test_has_its_own_output_however_far_ahead_the_worker_is(self):
        self.suite('for i = 1, 500 do _G["test" .. i] = function() '
                   'io.write(("\\0"):rep(i % 3), i % 2 == 0 and i or "") end end')
        self.assertEqual({name: test["output"] for name, test in self.results(".", status=0).items()},
                         {f"test{i}": "\\x00" * (i % 3) + ("" if i % 2 else str(i)) for i in range(1, 501)})

    def test_progress_comes_as_it_goes(self):
        self.suite("function testA() end function testB() repeat until io.open 'go' end")
        process, seen = self.start("test", "."), b""
        while not seen.endswith(b"a_spec.lua ."):
            block = os.read(process.stdout.fileno(), 4096)
            self.assertTrue(block, seen)
            seen += block
        self.write("go", "")
        self.assertEqual(process.wait(PATIENCE), 0)

    def test_colour_on_a_terminal_unless_no_color_is_set(self):
        self.suite("function testA() error() end")
        self.assertIn("\x1b[1;31mFAIL", Terminal(self, "test", ".").expect("1 failed"))
        self.environment["NO_COLOR"] = "1"
        self.assertNotRegex(Terminal(self, "test", ".").expect("1 failed"), r"\x1b\[[\d;]*m")

    def test_a_long_launch_shows_progress_on_a_terminal(self):
        self.suite("function testA() spin() end", head=DEVICE)
        for terminal in (Terminal(self, "test", "."), Terminal(self, "-e", DEVICE + "spin()")):
            terminal.expect("spin: 0 of 1 blocks")
            terminal.send("\x03")
            self.assertEqual(terminal.wait(), 130)

    def test_ctrl_c_on_a_terminal(self):
        terminal = Terminal(self, "-e", "print 'looping' while true do end")
        terminal.expect("looping")
        terminal.send("\x03")
        terminal.expect(r"interrupted: .*\n.*\(command line\):1")
        self.assertEqual(terminal.wait(), 130)
