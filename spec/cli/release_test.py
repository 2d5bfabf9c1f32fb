"""The release's own specs, examples and tests of the program, taken from git's history and run on today's program."""

import re
import subprocess
import sys
import unittest

from manual import ROOT
from support import BUILD, Case

RELEASE = "47e4189"
TREE = BUILD / "release"  # a path that stays, so that its kernels stay in the cache

# Those that use the program as a user does. The rest test the release's own sources, scripts and packages.
TESTS = ["arguments_test", "ctest_test", "cuda_test", "encodings_test", "examples_test", "inspect_test",
         "manual_test.Pages", "numpy_test", "repl_test", "reports_test", "saving_test", "script_test", "selftest_test",
         "suite_test", "supervisor_test", "trace_test", "verdict_test"]

# The tests that now fail, each with what its failure must say. The only good reasons are that a wrong verdict has been
# corrected, or that something which was refused now works.
DIFFERENCES = {
    # A run that died left the last run's report, and so its pass. Now a report says "did not finish" from the start.
    "test_a_write_that_runs_out_of_room_leaves_the_old_file": "the run did not finish",
    "test_a_report_that_cannot_be_written_fails_the_run": "File exists: .*gone",  # that report is in the folder
    # Code that no GPU would build passed. Now an assembler judges it, which takes a file and a second cache entry.
    "test_a_full_one": "PASS k.lua.*not assembled: k.cu",
    "test_a_damaged_entry_is_replaced": "too many values to unpack",
}


def git(*words):
    return subprocess.run(["git", "-C", ROOT, *words], capture_output=True, check=False)


class Release(Case):
    @classmethod
    def setUpClass(cls):
        archive = git("archive", RELEASE)
        if archive.returncode != 0:
            is_shallow = git("rev-parse", "--is-shallow-repository").stdout == b"true\n"
            if is_shallow or git("rev-parse", "HEAD~").returncode != 0:
                raise unittest.SkipTest("this copy lacks the project's history")
            raise AssertionError(archive.stderr.decode())
        TREE.mkdir(exist_ok=True)
        subprocess.run(["tar", "--extract", "--directory", TREE], input=archive.stdout, check=True)

    def run_in_release(self, folder, *words):
        return subprocess.run(words, cwd=TREE / folder, env=self.environment, encoding="utf-8", errors="replace",
                              stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False).stdout

    def test_its_lua_specs(self):
        output = self.run_in_release(".", self.program, "test", "--checks", "all", "spec/lua")
        self.assertTrue(output.endswith("\n277 passed, 1 failed, 0 skipped\n"), output)
        # A texture's fetch was refused. Now it runs, and finds that it was given no texture.
        self.assertRegex(output, r"testAnUnsupportedKernelLeavesItsModuleUsable .*\n.*0 is not a texture object")

    def test_its_examples_and_its_tests_of_the_program(self):
        self.environment["GPUHARNESS"] = self.program
        output = self.run_in_release("spec/cli", sys.executable, "-B", "-m", "unittest", *TESTS)
        self.assertRegex(output, r"\nRan 182 tests in .*\n\n(OK|FAILED)(?!.*skipped)")
        failures = {}
        for name, text in re.findall(r"(?ms)^={70}\n\w+: (\w+)(.*?)(?=^={70}|\Z)", output):
            failures[name] = failures.get(name, "") + text
        self.assertCountEqual(failures, DIFFERENCES, "".join(f"\n{name}{failures[name]}" for name in failures
                                                             if name not in DIFFERENCES))
        for name, words in DIFFERENCES.items():
            self.assertRegex(failures[name], words)
