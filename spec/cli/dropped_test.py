"""No test, file or flag is dropped in silence, and what does run draws no warning."""

import re
import xml.etree.ElementTree as xml

from support import LUAUNIT, Case

# A body that starts on line 2, and the line and name of each test that it loses.
LOST = {
    "inherited": ("""
        local Base = {}
        function Base:testInherited() end
        function Base:testOverridden() end
        TestA = setmetatable({}, { __index = setmetatable({}, { __index = Base }) })
        function TestA:testOverridden() end
    """, ["3 TestA.testInherited"]),
    "inherited from a class that runs": ("""
        TestBase = { testIt = function() end }
        TestHalf = setmetatable({ type = "f16" }, { __index = TestBase })
    """, ["2 TestHalf.testIt"]),
    "named as in other frameworks": ("""
        SaxpyTest = {}
        function SaxpyTest:testEdges() end
        function SaxpyTest:Empty() end
        function SaxpyTest:setUp() end
        function scan_test() end
    """, ["3 SaxpyTest.testEdges", "4 SaxpyTest.Empty", "6 scan_test"]),
    "assigned twice": ("""
        TestA = {}
        TestA.testB = function() end
        TestA.testB = function() end
    """, ["3 TestA.testB"]),
    "twice in a constructor": ("""
        TestA = {
          testB = function() end,
          testB = function() end,
        }
    """, ["3 testB"]),
    "a class in a loop": ("""
        for _, type in ipairs { "f16", "f32" } do
          TestA = {}
          TestA["test_" .. type] = function() return type end
        end
    """, ["4 TestA.test_f16"]),
    "names that collide": ('for n = 1, 2 do _G["test" .. n // 4] = function() return n end end', ["2 test0"]),
    "local": ("""
        local TestA = {}
        function TestA:testB() end
        do
          local testC = function() end
        end
    """, ["3 TestA.testB", "5 testC"]),
    "nested": ("TestA = { TestB = { testC = function() end } }", ["2 TestA.TestB.testC"]),
    "after a return": ("do return end\nfunction testB() end", ["3 testB"]),
    "defined by a test": ("function testA()\n  function testB() end\nend", ["3 testB"]),
    "left out by the runner's call": ("function testB() end\nos.exit(lu.run 'testRuns')", ["2 testB"]),
}

SOUND = {
    "wrapped": """
        TestA = {}
        function TestA.testB() end
        for name, fn in pairs(TestA) do TestA[name] = function() return fn() end end
    """,
    "copied from a base": """
        local Base = {}
        function Base.testB() end
        TestA = setmetatable({}, { __index = Base })
        for name, fn in pairs(Base) do TestA[name] = fn end
    """,
    "one of two branches": """
        if lu then
          function testA() end
        else
          function testA() end
          function testB() end
        end
    """,
    "a table of cases": """
        local cases = {
          test_small = function() end,
        }
        function testAll() for _, case in pairs(cases) do case() end end
    """,
    "a helper that is called after a quoted dash": """
        local function test_helper() end
        function testA() print("--", '[[\\'') test_helper() end --[==[ ]]
        function testOld() end ]==]
    """,
    "reopened": "TestA = { testB = function() end }\nTestA = TestA or {}\nfunction TestA.testC() end",
    "no trace of the watch": """
        TestA = {}
        function TestA.testB() assert(not getmetatable(_G) and not getmetatable(TestA)) end
    """,
    "the file's own metatable": """
        local metatable = getmetatable(_G) or {}
        metatable.__index = function() return 7 end
        setmetatable(_G, metatable)
        function testA() assert(undefined == 7) end
    """,
}

HEAD = LUAUNIT.strip() + "; function testRuns() end\n"


def lost_in(text):
    return [" ".join(match) for match in re.findall(r"\.lua:(\d+): (\S+) never runs", text)]


class Tests(Case):
    def test_each_lost_test_is_a_warning_and_fails_a_strict_run(self):
        for name, (body, expected) in LOST.items():
            with self.subTest(name):
                self.suite(body, head=HEAD)
                self.results(".", status=0)
                self.assertEqual(lost_in(self.errors), expected)
                results = self.results("--strict", ".", status=1)
                self.assertEqual(results["testRuns"]["status"], "passed")
                self.assertEqual([failure["kind"] for test in results.values() for failure in test["failures"]],
                                 ["not_run"] * len(expected))

    def test_sound_suites_pass_a_strict_run(self):
        for name, body in SOUND.items():
            with self.subTest(name):
                self.suite(body, head=HEAD)
                self.results("--strict", ".", status=0)
                self.assertEqual(self.errors, "")

    def test_the_reports_keep_the_warning(self):
        self.suite("local function testB() end", head=HEAD)
        self.results("--junit", "report.xml", ".", status=0)
        self.assertEqual(lost_in(self.report()["warnings"][0]["text"]), ["2 testB"])
        self.assertEqual(lost_in(xml.parse(self.folder / "report.xml").findtext("testsuite/system-err")), ["2 testB"])

    def test_a_plain_script_with_tests(self):
        tests = "function test_a() end\nTestB = { testC = function() end }\n"
        self.write("s.lua", tests)
        self.assertEqual(lost_in(self.run_program("--json", "report.json", "s.lua", status=0).stderr),
                         ["1 test_a", "2 TestB.testC"])
        self.assertEqual(len(self.report()["tests"][0]["warnings"]), 2)
        self.run_program("--strict", "s.lua", status=1)
        for calls in ("test_a() TestB.testC()", "test_a() for _, fn in pairs(TestB) do fn() end",
                      "for name, fn in pairs(_G) do if name == 'test' .. '_a' then fn() end end"):
            self.run_program("--strict", self.write("s.lua", tests + calls), status=0)

    def test_a_spec_without_tests(self):
        for text in ("", "#!/usr/bin/env gpuharness\n-- function testA() end\n"):
            self.assertIn("no_tests", self.run_program(self.write("a_spec.lua", text), status=2).stdout)
        self.assertIn("defines no test", self.run_program(self.write("a_spec.lua", LUAUNIT), status=0).stderr)
        self.run_program("--strict", "a_spec.lua", status=1)


class Words(Case):
    def assert_doubt(self, words, text, strict_status=1):
        self.assertRegex(self.run_program(*words, status=0).stderr, "warning: .*" + text)
        self.run_program("--strict", *words, status=strict_status)

    def test_words_after_a_suite(self):
        self.write("b_spec.lua", "function testB() error() end")
        for body in ("function testA() end", "function testA() return arg[1] end"):
            self.suite(body)
            self.assert_doubt(["a_spec.lua", "b_spec.lua"], "b_spec.lua.*gpuharness test")
            self.assert_doubt(["a_spec.lua", "--junit", "j.xml"], "--junit.*before")

    def test_words_after_a_script_that_never_looks(self):
        self.write("s.lua", "local function f(...) return ... end f(arg_count)")
        self.assert_doubt(["s.lua", "--seed", "3"], "--seed 3")

    def test_a_file_that_reads_its_arguments_gets_them(self):
        self.write("by_length.lua", "return table.concat(arg, ' ')")
        self.write("by_index.lua", "return arg[1] .. ' ' .. arg[2]")
        self.write("by_pairs.lua", "local t = {} for k, v in pairs(arg) do t[k] = v end return table.concat(t, ' ')")
        for words in ("table.concat(arg, ' ')", "table.concat({ ... }, ' ')", "require 'by_length'",
                      "require 'by_index'", "require 'by_pairs'"):
            for name, ending in (("s.lua", ""), ("a_spec.lua", "function testA() end")):
                self.write(name, f"assert({words} == '--seed 3') {ending}")
                self.run_program("--strict", name, "--seed", "3", status=0)

    def test_a_suite_may_have_a_flag_of_its_own_named_like_ours(self):
        self.suite('function testA() assert("--json" == arg[1]) end')
        self.run_program("--strict", "a_spec.lua", "--json", status=0)

    def test_a_pattern_that_matches_nothing(self):
        self.suite("function testA() end function testB() end")
        self.assert_doubt(["test", "-p", "A", "-p", "Z", "."], '-p "Z"', 2)
        self.run_program("test", "--strict", "-p", "test", "-p", "B", "--shard", "1/2", ".", status=0)
        self.assert_doubt(["-p", "A", "-e", ""], "-p and -x", 2)

    def test_a_folder_or_a_file_that_is_passed_over(self):
        self.suite("function testA() end", name="a/a_spec.lua")
        self.write("b/notes.txt", "")
        self.assert_doubt(["test", "a", "b"], "below b", 2)
        self.run_program("test", "--strict", ".", "a", status=0)
        self.write("a/scan_tests.lua", "function testB() end")
        self.assert_doubt(["test", "a"], "a/scan_tests.lua", 2)
        self.run_program("test", "--strict", "a", "a/scan_tests.lua", status=0)
        self.suite("require 'scan_tests'", name="a/a_spec.lua")
        self.run_program("test", "--strict", "a", status=0)
