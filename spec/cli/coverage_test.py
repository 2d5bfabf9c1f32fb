"""--coverage, against kernels whose paths are worked out by hand."""

import re
import unittest

from support import Case

KERNELS = """
    __device__ __noinline__ int halve(int v) {
        return v / 2;
    }
    __device__ __forceinline__ int twice(int v) {
        return 2 * v + 1;
    }
    __global__ void paths(int *y, int n, int turns) {
        int t = threadIdx.x + blockIdx.x * blockDim.x;
        if (t >= n)
            return;
        int v = y[t];
        for (int i = 0; i < turns; i++)
            v = halve(v);
        if (v < 0)
            v = -3 * v;
        y[t] = twice(v);
    }
    __global__ void idle(int *y) {
        *y = 0;
    }
"""

HEAD = ('local gpu = require "gpuharness" local dev = gpu.device() '
        'local function run(value, options) '
        'local y = dev:put(gpu.array("i32", 50, function(i) return i <= 7 and value or 8 end)) '
        'dev:launch(dev:load("k.cu", { options = options }):kernel "paths", { grid = 2, block = 32 }, y, 50, 3) end\n')


class Coverage(Case):
    def setUp(self):
        super().setUp()
        self.write("k.cu", KERNELS)
        (self.folder / "tmp").mkdir()
        self.environment["TMPDIR"] = str(self.folder / "tmp")

    def cover(self, *words, status=0, name="k.cu"):
        """Gives the lines' counts, the functions', and each line's branches."""
        self.summary = self.run_program("--coverage", "c.info", *words, status=status).stderr
        self.assertEqual(list((self.folder / "tmp").glob("gpuharness-coverage*")), [])
        self.lcov = (self.folder / "c.info").read_text()
        record = self.lcov.split(f"SF:{self.folder / name}\n")[1].split("end_of_record")[0]
        lines = {int(line): int(count) for line, count in re.findall(r"^DA:(\d+),(\d+)$", record, re.M)}
        functions = {name: int(count) for count, name in re.findall(r"^FNDA:(\d+),(.*)$", record, re.M)}
        branches = {}
        for line, count in re.findall(r"^BRDA:(\d+),\d+,\d+,(.*)$", record, re.M):
            branches.setdefault(int(line), []).append(count)
        self.assertIn(f"LF:{len(lines)}\nLH:{sum(map(bool, lines.values()))}\n", record)
        return lines, functions, {line: sorted(counts) for line, counts in branches.items()}

    def test_a_debug_build_counts_every_thread(self):
        lines, functions, branches = self.cover(self.suite('run(-64, { "-G" })', HEAD, "a.lua"))
        self.assertEqual({line: lines[line] for line in (2, 5, 8, 9, 10, 11, 12, 13, 14, 15, 16, 19)},
                         {2: 150, 5: 50, 8: 64, 9: 64, 10: 14, 11: 50, 12: 200, 13: 150, 14: 50, 15: 7, 16: 50, 19: 0})
        self.assertEqual(functions, {"halve": 150, "twice": 50, "paths": 64, "idle": 0})
        self.assertEqual(branches, {9: ["14", "50"], 12: ["150", "50"], 14: ["43", "7"]})
        self.assertRegex(self.summary, r"k\.cu: .* 6 of 6 branches, 3 of 4 functions; not run: 18-20\n")

    def test_the_body_of_an_if_that_became_a_selection_counts_only_where_it_was_chosen(self):
        for value, chosen in (64, 0), (-64, 7):
            lines, functions, branches = self.cover(self.suite(f"run({value})", HEAD, "a.lua"))
            self.assertEqual((lines[14], lines[15], lines[16]), (50, chosen, 50))
            self.assertEqual(branches[14], sorted([str(chosen), str(50 - chosen)]))
            self.assertEqual(functions, {"halve": 150, "twice": 50, "paths": 64, "idle": 0})

    def test_jobs_are_merged_and_a_crash_loses_nothing(self):
        self.suite("function testA() run(64) end function testB() run(-64) end", HEAD, "a_spec.lua")
        self.suite('function testC() run(-64) os.execute "kill -9 $PPID" end', HEAD, "b_spec.lua")
        lines, functions, _ = self.cover("test", "-j", "2", "a_spec.lua", "b_spec.lua", status=1)
        self.assertEqual((functions["paths"], lines[15]), (3 * 64, 2 * 7))

    def test_host_threads_lose_no_count(self):
        body = 'dev:launch(dev:load("k.cu"):kernel "paths", { grid = 999, block = 64 }, '
        body += 'dev:put(gpu.array("i32", 6e4, 1)), 6e4, 3)'
        _, functions, _ = self.cover("--threads", "4", self.suite(body, HEAD, "a.lua"))
        self.assertEqual((functions["paths"], functions["halve"]), (999 * 64, 3 * 60000))

    def test_plain_ptx_is_its_own_source(self):
        self.write("k.ptx", """
            .version 8.0
            .target sm_80
            .address_size 64
            .entry k() { .reg .u32 r; .reg .pred p;
            mov.u32 r, %tid.x; setp.gt.u32 p, r, 4;
            @p exit;
            rem.u32 r, r, 2; targets: .branchtargets A, B, C;
            brx.idx r, targets;
            A: ret;
            B: ret;
            C: ret; }
        """)
        script = self.suite('dev:launch(dev:load("k.ptx"):kernel "k", { grid = 1, block = 8 })', HEAD, "a.lua")
        lines, _, branches = self.cover(script, name="k.ptx")
        self.assertEqual(lines, {5: 8, 6: 8, 7: 5, 8: 5, 9: 3, 10: 2, 11: 0})
        self.assertEqual(branches, {6: ["3", "5"], 8: ["0", "2", "3"]})

    def test_a_program(self):
        self.write("k.cu", KERNELS + """
    int main() {
        int *y;
        cudaMalloc(&y, 200);
        cudaMemset(y, 0, 200);
        paths<<<2, 32>>>(y, 50, 3);
        abort();
    }""")
        lines, functions, _ = self.cover("run", "k.cu", status=1)
        self.assertEqual((lines[11], lines[15], functions["paths"], functions["idle"]), (50, 0, 64, 0))

    def test_source_without_a_file_is_left_out_and_said_so(self):
        body = 'run(1) dev:launch(dev:compile("__global__ void k() {}"):kernel "k", { grid = 1, block = 1 })'
        self.cover(self.suite(body, HEAD, "a.lua"))
        self.assertEqual(self.lcov.count("SF:"), 1)
        self.assertIn("left out: 1 module with no source file", self.summary)

    def test_refusals(self):
        for words, text in [(("--coverage", "c.info", "--device", "cuda", "-e", ""), "needs the emulator"),
                            (("--coverage", "no/c.info", "-e", ""), "no/c.info"),
                            (("--coverage", "c", "--json", "c", "-e", ""), "both name c"),
                            (("run", "--coverage", "k.cu"), "cannot end in .cu")]:
            self.assertIn(text, self.run_program(*words, status=2).stderr)


if __name__ == "__main__":
    unittest.main()
