"""`gpuharness run`: its exit status, flags, wrappers and refusals. spec/lua/program_spec.lua has the rest."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from xml.etree import ElementTree

from support import HERE, PATIENCE, PROGRAM, TOOLKIT, Case, Terminal, is_running, wait_until

MODES = str(HERE.parent / "lua/programs/modes.cu")
TOOLS = Path(TOOLKIT or "/usr/local/cuda")
IS_SANITIZED = b"libasan.so" in Path(PROGRAM).read_bytes()
TINY = """#include <cuda_runtime_api.h>
int main(void) { void *p; cudaMalloc(&p, 4); cudaFree(p); cudaGetErrorString(cudaFree(p)); }
"""
ONE_LINE = """#include <cuda_runtime_api.h>
int main(void) {
    void *pinned, *small;
    cudaMallocHost(&pinned, 4), cudaMalloc(&small, 4);
    cudaFree(pinned), cudaFreeAsync(pinned, 0), cudaMemset(small, 0, 8), cudaMemsetAsync(small, 0, 8, 0);
}
"""
# Works only once it has read a "!", and frees twice if its second allocation fails.
JOBS = """#include <cuda_runtime_api.h>
#include <stdio.h>
int main(void) {
    void *first, *second;
    int byte, count = 1;
    cudaFree(0);
    while ((byte = getchar()) != '!' && byte != EOF) count++;
    printf("%d\\n", count);
    if (byte == EOF || cudaMalloc(&first, 4)) return 0;
    cudaFree(cudaMalloc(&second, 4) ? first : second);
    cudaFree(first);
}
"""


def library(pattern):
    return str(next(path for folder in ("lib64", "lib") for path in sorted((TOOLS / folder).glob(pattern))))


class RunCase(Case):
    def errors_of(self, *words, status, **options):
        return self.run_program("run", *words, status=status, **options).stderr

    def compile_c(self, name, source, *flags):
        self.write(f"{name}.c", source)
        subprocess.run(["cc", f"-I{TOOLS}/include", f"{name}.c", *flags, "-o", name], cwd=self.folder, check=True)
        return f"./{name}"


class SweptInput(RunCase):
    def setUp(self):
        super().setUp()
        self.jobs = self.compile_c("jobs", JOBS, library("libcudart.so*"))

    def sweep(self, stdin, *words):
        return subprocess.run([self.program, "run", "--sweep", "alloc", *words], stdin=stdin, cwd=self.folder,
                              env=self.environment, capture_output=True, text=True, timeout=PATIENCE, check=False)

    def test_a_file_is_read_from_where_it_stood(self):
        self.write("input", "xx!")
        with open(self.folder / "input", "rb", buffering=0) as file:
            file.seek(1)
            done = self.sweep(file, self.jobs)
        self.assertIn("alloc number 2 failed", done.stderr)
        self.assertEqual((done.returncode, done.stdout), (1, "2\n" * 3))

    def test_a_pipe_with_more_than_it_holds(self):
        done = self.run_program("run", "--sweep", "alloc", self.jobs, status=1, input="x" * 300000 + "!")
        self.assertIn("alloc number 2 failed", done.stderr)
        self.assertEqual(done.stdout, "300001\n" * 3)

    def test_a_pipe_that_never_ends(self):
        reading, writing = os.pipe()
        self.addCleanup(os.close, reading)
        self.addCleanup(os.close, writing)
        os.write(writing, b"!")
        self.assertIn("alloc number 2 failed", self.sweep(reading, self.jobs).stderr)

    def test_rounds_that_differ_are_pointed_out(self):
        self.write("input", "!")
        done = self.sweep(subprocess.DEVNULL, "sh", "-c", f"{self.jobs} <input; : >input")
        self.assertIn("alloc number 1 in one round but not in the next", done.stderr)


class Verdicts(RunCase):
    def test_its_streams_and_status_are_its_own(self):
        done = self.run_program("run", MODES, "clean", "echo", status=0, input="typed\n")
        self.assertEqual(done.stdout, "last 7\n")
        self.assertRegex(done.stderr, r"^typed\nPASS .*modes.cu: device emu:0")
        self.assertIn("exited with status 42", self.errors_of(MODES, "clean", "42", status=42))

    def test_a_finding_a_fault_or_a_signal_gives_1(self):
        self.assertRegex(self.errors_of(MODES, "overrun", "42", status=1), r"(?s)oob_write.*status 42")
        self.errors_of(MODES, "overrun", "refused", status=1)
        self.assertIn("trap", self.errors_of(MODES, "trap", "_exit", status=1))
        self.assertRegex(self.errors_of(MODES, "overrun", "crash", status=1), r"(?s)oob_write.*Segmentation fault")

    def test_what_was_not_checked_gives_2(self):
        self.assertIn("no CUDA call", self.errors_of(MODES, status=2))
        self.assertIn("launched and copied nothing", self.errors_of(MODES, "keep", status=0))
        self.assertRegex(self.errors_of(MODES, "refused", "overrun", status=2),
                         r"(?s)cudaIpcCloseMemHandle.*oob_write.*may only follow")
        self.assertIn("no CUDA call", self.errors_of("env", "-i", "true", status=2))

    def test_the_reports(self):
        self.errors_of("--junit", "report.xml", "--json", "report.json", "--trace", "trace.json",
                       MODES, "overrun", status=1)
        (test,) = self.report()["tests"]
        self.assertEqual([failure["kind"] for failure in test["failures"]], ["oob_write"])
        self.assertTrue(test["command"].endswith(f" run --device emu --seed 0 {MODES} overrun"))
        self.assertEqual(len(ElementTree.parse(self.folder / "report.xml").findall(".//failure")), 1)
        events = json.loads((self.folder / "trace.json").read_text())["traceEvents"]
        self.assertIn("iota", {event["name"] for event in events})

    def test_the_flags_of_any_run_reach_the_program(self):
        self.assertIn("--strict makes", self.errors_of(MODES, "divide", status=0))
        self.run_program("--strict", "run", MODES, "divide", status=1)
        self.assertNotIn("out[threadIdx.x]", self.errors_of("--checks", "none", MODES, "overrun", status=1))
        self.assertIn("transfer_disallowed",
                      self.errors_of("--transfer-guard", "disallow_explicit", MODES, "clean", status=1))

    def test_memory_left_registered_is_a_leak(self):
        main = "char b[64]; int main(int n) { cudaHostRegister(b, 64, 0); return n > 1 && cudaHostUnregister(b); }"
        built = self.compile_c("registers", TINY.split("int main")[0] + main, library("libcudart.so*"))
        self.assertIn("leak: ", self.errors_of("--leaks", built, status=1))
        self.errors_of("--leaks", built, "and unregisters", status=0)

    def test_leaks_and_sweeps(self):
        self.errors_of(MODES, "leak", status=0)
        self.assertIn("leak: ", self.errors_of("--leaks", MODES, "leak", status=1))
        self.errors_of("--sweep", "alloc", "--leaks", MODES, "recover", "clean", status=0)
        self.assertIn("alloc number 2 failed", self.errors_of("--sweep", "alloc", MODES, "forget", status=1))

    def test_a_flag_behind_the_program_is_pointed_out(self):
        self.assertIn("--leaks went to the program", self.errors_of(MODES, "leak", "0", "--leaks", status=0))

    def test_a_failed_link_shows_no_list_of_headers(self):
        self.write("unlinked.cu", "void missing();\nint main() { missing(); }\n")
        errors = self.errors_of("unlinked.cu", status=2)
        self.assertIn("undefined reference", errors)
        self.assertNotIn(".stub.c", errors)

    def test_a_buffer_is_named_once(self):
        self.assertRegex(self.errors_of(MODES, "overrun", status=1),
                         r"4 bytes at element 8, just past the end of the buffer allocated at \S*modes.cu:\d+"
                         r"( < modes.cu:\d+)* \(8 x i32\)\n")

    def test_calls_on_one_line_stay_apart(self):
        built = self.compile_c("line", ONE_LINE, library("libcudart.so*"))
        self.errors_of("--json", "report.json", built, status=1)
        self.assertEqual([failure["message"].split(":")[0] for failure in self.report()["tests"][0]["failures"]],
                         ["cudaFree", "cudaFreeAsync", "cudaMemset", "cudaMemsetAsync"])

    def test_a_failure_has_no_place_in_the_script(self):
        self.write("rule.lua", 'local _ <close> = gpu.inject { op = "alloc" }\n')
        errors = self.errors_of("--with", "rule.lua", MODES, "clean", status=3)
        self.assertNotIn("rule.lua:", errors)

    def test_with(self):
        self.write("known.lua", 'local _ <close> = gpu.allow "oob_write"')
        self.assertIn("1 finding allowed", self.errors_of("--with", "known.lua", MODES, "overrun", status=0))
        self.write("rule.lua", 'require("gpuharness").inject { op = "alloc", nth = 2 }')
        self.errors_of("--with", "rule.lua", MODES, "clean", "clean", status=3)
        self.assertIn("never fired (1 matched)", self.errors_of("--with", "rule.lua", MODES, "clean", status=1))
        self.write("broken.lua", "error 'no'")
        self.assertEqual(self.run_program("run", "--with", "broken.lua", MODES, "clean", status=2).stdout, "")

    def test_a_script_may_be_named_run(self):
        self.write("run", "print('script', ...)")
        self.assertEqual(self.run_program("run", "a", status=0).stdout, "script\ta\n")
        self.write("run", "#!/bin/sh\nexec make test\n")
        self.errors_of(MODES, "clean", status=0)


class Stopping(RunCase):
    def test_a_timeout_names_the_kernels_line_and_keeps_the_findings(self):
        self.errors_of(MODES, "clean", status=0)
        errors = self.errors_of("--timeout", "3", MODES, "overrun", "spin", status=1)
        for part in ("timeout: ", "// SPIN", "oob_write"):
            self.assertIn(part, errors)

    def test_ctrl_c_keeps_the_findings(self):
        terminal = Terminal(self, "run", MODES, "overrun", "pid", "hang")
        pid = self.read_number("pid")
        terminal.send("\x03")
        terminal.expect("oob_write")
        self.assertEqual(terminal.wait(), 130)
        self.assertFalse(is_running(pid))

    def test_nothing_outlives_a_harness_that_is_killed(self):
        harness = self.start("run", "sh", "-c", "setsid sh -c 'echo $$ > pid; exec sleep 1000'; true")
        pid = self.read_number("pid")
        harness.send_signal(signal.SIGKILL)
        wait_until(lambda: not is_running(pid))

    def test_a_daemon_is_ended(self):
        self.assertIn("left processes", self.errors_of("sh", "-c", "setsid sleep 1000 & echo $! > pid", status=2))
        self.assertFalse(is_running(self.read_number("pid")))


class Builds(RunCase):
    """Programs that free twice. The host's compiler builds them, which is quicker than nvcc."""

    def shared(self, name, *flags):
        return self.compile_c(name, TINY, library("libcudart.so.1?"), *flags)

    def test_wrappers_and_several_processes(self):
        tiny = self.shared("tiny", "-g")
        self.assertIn("found 3 times", self.errors_of("sh", "-c", f"{tiny} & {tiny} & {tiny}; wait", status=1))
        script = f"import subprocess; subprocess.run(['{tiny}'], close_fds=True)"
        self.assertRegex(self.errors_of(sys.executable, "-c", script, status=1), r"tiny.c:2\b")
        self.write("CTestTestfile.cmake", f"add_test(tiny {tiny})")
        self.assertIn("cudaFree", self.errors_of("ctest", status=1))

    def test_nvidias_runtime_is_never_loaded(self):
        runtime = library("libcudart.so.1?")
        tiny = self.shared("tiny", f"-Wl,--disable-new-dtags,-rpath,{os.path.dirname(runtime)}")
        self.assertEqual(self.errors_of(tiny, status=1).count("build the program with -g"), 1)
        script = f"import ctypes; ctypes.CDLL('{runtime}').cudaSetDevice(99)"
        self.assertIn("cudaSetDevice", self.errors_of(sys.executable, "-c", script, status=1))

    def test_the_flags_that_would_add_lines_are_named_once(self):
        self.write("bare.cu", """
            __global__ void set(int *p) { p[1] = p[2] = 1; }
            int main() { int *p; cudaMalloc(&p, 4); set<<<1, 1>>>(p); set<<<1, 1>>>(p); }
        """)
        subprocess.run([TOOLS / "bin/nvcc", "--cudart=none", "bare.cu", "-Xlinker", library("libcudart.so.1?"),
                        f"-L{TOOLS}/lib", "-o", "bare"], cwd=self.folder, check=True)
        errors = self.errors_of("./bare", status=1)
        self.assertEqual([errors.count(f"build the program with {flag}") for flag in ("-g", "-lineinfo")], [1, 1])

    def test_a_program_with_a_sanitizer(self):
        if IS_SANITIZED:
            self.skipTest("the harness brings a sanitizer of its own")
        for sanitizer in ("address", "leak"):
            errors = self.errors_of(self.shared("tiny", "-g", f"-fsanitize={sanitizer}"), status=1)
            self.assertIn("cudaFree", errors)
            self.assertNotIn("Sanitizer", errors)
            self.assertNotIn("unsupported", errors)

    def test_a_static_runtime_is_refused_even_in_a_child(self):
        tiny = self.compile_c("tiny", TINY, library("libcudart_static.a"), "-ldl", "-lpthread", "-lrt", "-lstdc++")
        self.assertIn("--cudart=shared", self.errors_of("sh", "-c", f"{tiny}; true", status=2))

    def test_other_libraries_are_refused_by_name(self):
        for name, words in (("libcudnn.so.9", "cuDNN"), ("libcuda.so.1", "driver API"),
                            ("libcudart.so.11.0", "12 and 13")):
            self.assertIn(words, self.errors_of(MODES, "clean", "dlopen", name, status=2))
        self.compile_c("libcufft.so.12", "", "-shared", "-Wl,-soname,libcufft.so.12")
        tiny = self.shared("tiny", "-Wl,--no-as-needed", "libcufft.so.12")
        self.assertIn("tiny needs libcufft.so.12", self.errors_of(tiny, status=2))

    def test_a_source_is_built_again_only_when_a_header_changes(self):
        self.environment["GPUHARNESS_CACHE"] = str(self.folder / "cache")
        self.write("dé jà/a $b.cu",
                   '#ifndef __CUDA_ARCH__\n#include "status.h"\nint main() { cudaFree(0); return STATUS; }\n#endif\n')
        self.write("dé jà/status.h", "#define STATUS 5\n")
        self.errors_of("dé jà/a $b.cu", status=5)
        (entry,) = (self.folder / "cache").glob("*/*")
        built = entry.stat().st_ino
        self.errors_of("dé jà/a $b.cu", status=5)
        self.assertEqual(entry.stat().st_ino, built)
        self.write("dé jà/status.h", "#define STATUS five\n")
        errors = self.errors_of("dé jà/a $b.cu", status=2)
        self.assertRegex(errors, r"compile_error: .*\$b.cu:3.*five")
        self.assertNotIn("cuda_runtime", errors)


class BadInput(RunCase):
    def test_what_cannot_be_run(self):
        self.write("text", "words")
        self.write("junk", "words")
        self.write("orphan", "#!/no/such/shell\n")
        for name in ("junk", "orphan"):
            (self.folder / name).chmod(0o755)
        for name, cause in (("missing", "here or on PATH"), ("missing.cu", "No such file"), ("text", "not executable"),
                            (".", "not a file"), ("junk", "neither a program"), ("orphan", "interpreter")):
            self.assertIn(cause, self.errors_of(name, status=2))

    def test_wrong_flags(self):
        for words, cause in (([], "needs a program"), (["--sweep", "free", "true"], "one of alloc"),
                             (["--shuffle", "true"], "does not go"),
                             (["--capture-kernel", "a", "true"], "needs --capture")):
            self.assertIn(cause, self.errors_of(*words, status=2))
        self.assertIn("needs `gpuharness run`", self.run_program("--leaks", "-e", "", status=2).stderr)

    def test_a_lone_binary_says_what_it_lacks(self):
        with tempfile.TemporaryDirectory() as folder:
            self.program = shutil.copy(PROGRAM, folder)
            self.run_program("-e", "dev:alloc('u8', 1)", status=0)
            self.assertIn("Install the whole package", self.errors_of("true", status=2))
