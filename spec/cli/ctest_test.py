"""gpuharness_discover_tests(), from the installed CMake package, as docs/ctest.md describes it."""

import json
import subprocess
from xml.etree import ElementTree

from manual import blocks_checked_by
from support import BUILD, DEVICE, PATIENCE, TOOLKIT, Case

HEAD = "cmake_minimum_required(VERSION 3.22)\nproject(user NONE)\n"
FIND = "find_package(gpuharness REQUIRED)\nenable_testing()\n"


class Discovery(Case):
    def tool(self, *words):
        return subprocess.run(words, cwd=self.folder, env=self.environment, encoding="utf-8", timeout=PATIENCE, check=False,
                              stdout=subprocess.PIPE, stderr=subprocess.STDOUT)

    def configure(self, commands):
        self.environment["CUDA_HOME"] = TOOLKIT
        self.write("CMakeLists.txt", HEAD + commands)
        for words in (["--install", BUILD, "--prefix", "prefix"], ["-B", "build", f"-DCMAKE_PREFIX_PATH={self.folder}/prefix"]):
            done = self.tool("cmake", *words)
            self.assertEqual(done.returncode, 0, done.stdout)

    def verdicts(self, *words):
        self.tool("ctest", "--test-dir", "build", "--output-junit", self.folder / "ctest.xml", *words)
        cases = list(ElementTree.parse(self.folder / "ctest.xml").iter("testcase"))
        self.outputs = {case.get("name"): case.findtext("system-out") for case in cases}
        return {case.get("name"): case.get("status") for case in cases}

    def test_each_test_has_its_own_verdict(self):
        self.suite("""
            TestA = { testPasses = function() end, testPassesNot = function() overrun() end }
            function test_skips() require("luaunit").skip "not here" end
        """, head=DEVICE, name="spec/a_spec.lua")
        self.write("spec/broken_spec.lua", "function test_a(")
        (commands,) = blocks_checked_by(self)
        self.configure(commands)
        self.assertEqual(self.verdicts(), {"spec/a_spec.lua:TestA.testPasses": "run", "spec/a_spec.lua:TestA.testPassesNot": "fail",
                                           "spec/a_spec.lua:test_skips": "notrun", "spec/broken_spec.lua": "fail"})
        self.assertIn("oob_write", self.outputs["spec/a_spec.lua:TestA.testPassesNot"])

        self.suite("function test_new() end", name="spec/broken_spec.lua")
        self.assertEqual(self.verdicts("-R", "broken"), {"spec/broken_spec.lua:test_new": "run"})

    def test_names_stay_text(self):
        names = ["test a;b", "test [", "test ]=] ${HOME} $<1:x>", 'test "\\', "test é #"]
        self.suite("".join(f"_G[ [==[{name}]==] ] = function() print [==[<{name}>]==] end\n" for name in names),
                   name="dé jà/a b_spec.lua")
        self.configure(FIND + 'gpuharness_discover_tests("dé jà" TEST_PREFIX "p " EXTRA_ARGS -v)')
        self.assertEqual(self.verdicts(), {f"p dé jà/a b_spec.lua:{name}": "run" for name in names})
        for name in names:
            self.assertRegex(self.outputs[f"p dé jà/a b_spec.lua:{name}"], "\n1 passed")
            self.assertIn(f"<{name}>", self.outputs[f"p dé jà/a b_spec.lua:{name}"])

    def test_a_folder_without_tests_is_a_failure(self):
        self.write("spec/helper.lua", "")
        self.configure(FIND + "gpuharness_discover_tests(spec)")
        self.assertEqual(self.verdicts(), {"gpuharness_discover_tests": "fail"})

    def test_the_options_reach_the_test(self):
        self.suite("""function test_a() print(os.getenv "A", os.getenv "B", io.popen "pwd":read()) end""", name="spec/a_spec.lua")
        self.write("script.lua", "require('luaunit').assertTrue(true) os.exit(77)")
        self.configure(FIND + """gpuharness_discover_tests(spec SCRIPTS script.lua EXTRA_ARGS -v --seed 5 ENVIRONMENT "A=1;2"
                                   LAUNCHER env B=3 WORKING_DIRECTORY spec LABELS gpu PROPERTIES TIMEOUT 70)""")
        self.assertEqual(self.verdicts("-L", "gpu"), {"spec/a_spec.lua:test_a": "run", "script.lua": "notrun"})
        self.assertRegex(self.outputs["spec/a_spec.lua:test_a"], rf"(?s)seed 5.*1;2\s+3\s+{self.folder}/spec\n")
        listed = json.loads(self.tool("ctest", "--test-dir", "build", "--show-only=json-v1").stdout)
        self.assertIn({"name": "TIMEOUT", "value": 70}, listed["tests"][0]["properties"])

    def test_a_program_is_a_test(self):
        self.write("solver.cu", """
            #include <string.h>
            int main(int count, char **words) { void *p; cudaMalloc(&p, 4); return strcmp(words[1], "--small") ? 0 : cudaFree(p); }
        """)
        (command,) = blocks_checked_by(self)
        self.environment.update(CUDACXX=f"{TOOLKIT}/bin/nvcc")
        self.configure(f"{FIND}enable_language(CUDA)\nadd_executable(solver solver.cu)\n{command}"
                       'gpuharness_add_program_test(NAME "leaks too" COMMAND solver "a b" EXTRA_ARGS --leaks)')
        built = self.tool("cmake", "--build", "build")
        self.assertEqual(built.returncode, 0, built.stdout)
        self.assertEqual(self.verdicts(), {"solver": "run", "leaks too": "fail"})
        self.assertIn("leak: ", self.outputs["leaks too"])

    def test_ctest_allots_the_gpus(self):
        """Each test waits for the other, so they must have one GPU each. The stand-in takes the GPUs' place."""
        self.suite("""
            local function meet(own, other)
              io.open(own, "w"):write(os.getenv "CUDA_VISIBLE_DEVICES", " ", require("gpuharness").device().backend):close()
              repeat until io.open(other)
            end
            function test_a() meet("a", "b") end
            function test_b() meet("b", "a") end
        """, name="spec/a_spec.lua")
        commands, resources = blocks_checked_by(self)
        self.write("gpus.json", resources)
        self.configure(f"{FIND}set_target_properties(gpuharness::gpuharness PROPERTIES IMPORTED_CONFIGURATIONS \"\" "
                       f"IMPORTED_LOCATION [[{BUILD}/gpuharness-standin]])\n"
                       + commands)
        self.environment.update(GPUHARNESS_DEVICE="auto", CUDA_VISIBLE_DEVICES="4,6")
        self.assertEqual(set(self.verdicts("-j", "2", "--resource-spec-file", self.folder / "gpus.json").values()), {"run"})
        self.assertCountEqual([(self.folder / "build" / name).read_text() for name in "ab"], ["4 cuda", "6 cuda"])


class Allotments(Case):
    def test_an_allotment_that_cannot_be_kept_is_refused(self):
        self.environment.update(GPUHARNESS_DEVICE="auto", CTEST_RESOURCE_GROUP_COUNT="1", CUDA_VISIBLE_DEVICES="5")
        for allotment, cause in (("id:a100,slots:1", "must number the GPUs"), ("id:1,slots:1", "has no such entry")):
            self.environment["CTEST_RESOURCE_GROUP_0_GPUS"] = allotment
            self.assertIn(cause, self.run_program("--json", "report.json", "-e", "", status=2).stderr)
            self.assertIn(cause, self.report()["error"])
