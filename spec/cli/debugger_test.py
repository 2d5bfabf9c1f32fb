"""The prompt at a stop of a kernel, on a terminal and on a pipe, and --debug."""

import unittest

from support import Case, Terminal

CTRL_D = "\x04"

KERNELS = """
    __device__ __noinline__ float weigh(float value, int turn) {
        float weighted = value * (turn + 1);
        return weighted;
    }
    __global__ void sum(float *y, int n) {
        float total = 0;
        for (int turn = 0; turn < 2; turn++)
            total += weigh(threadIdx.x, turn);
        int place = threadIdx.x * n;
        y[place] = total;
        if (n == 0) __trap();
    }
"""

HEAD = ('local gpu = require "gpuharness" local dev = gpu.device() local y = dev:put(gpu.array("f32", 4), "y") '
        'local function run(n, threads) dev:launch(dev:load("k.cu", { options = { "-G" } }):kernel "sum", '
        '{ grid = 1, block = threads or 4 }, y, n):sync() end\n')

MAIN = """
    int main() {
        float *y;
        cudaMalloc(&y, 16);
        sum<<<1, 5>>>(y, 1);
        cudaDeviceSynchronize();
    }
"""


class Stops(Case):
    def setUp(self):
        super().setUp()
        self.write("k.cu", KERNELS)
        self.environment["NO_COLOR"] = "1"

    def session(self, text, body, *words, status=0):
        return self.run_program(*words, self.suite(body, HEAD), status=status, input=text).stdout

    def test_a_stepping_session_on_a_terminal(self):
        self.suite('function testSum() gpu.breakpoint "k.cu:8" run(1) gpu.assert_equal(y, { 0, 3, 106, 9 }) end', HEAD)
        terminal = Terminal(self, "test", ".")
        terminal.expect(r"k\.cu:8 in sum, block \(0,0,0\), thread \(0,0,0\)\r\n +8 \| total \+= weigh(.|\n)*stop> ")

        def enter(line):
            return terminal.enter(line, prompt="stop> ")

        self.assertIn("thread (2,0,0)", enter("focus { thread = 2 }"))
        self.assertRegex(enter("step()"), r"k\.cu:2 in weigh, .* thread \(2,0,0\)\n +2 \| float weighted =")
        self.assertEqual(enter("backtrace()"), "1  k.cu:2 in weigh\n2  k.cu:8 in sum\n")
        self.assertIn("k.cu:3", enter("next_l\t()"))
        self.assertEqual(enter("weighte\t"), "2.0\n")
        self.assertEqual(enter("stop:loc\t().turn"), "0\n")
        enter("weighted = 102")
        self.assertIn("finish()", enter("help()"))
        self.assertIn("stop:shared", enter("help(stop)").lower())
        self.assertIn("no variable nothing", enter('stop:get "nothing"'))
        self.assertIn("k.cu:8", enter("finish()"))
        self.assertIn(">   8 |         total +=", enter("list()"))
        self.assertIn("thread (0,0,0)", enter("continue()"))
        terminal.send(CTRL_D)
        terminal.expect("1 passed, 0 failed")
        self.assertEqual(terminal.wait(), 0)

    def test_stepping_to_the_end_goes_on_with_the_script(self):
        text = "repeat next_line() until stop.line == 11 print(y[1], total)\nstep() step()\n"
        console = self.session(text, 'gpu.breakpoint { line = 9, thread = 0 } run(1) print "after"')
        self.assertRegex(console, r"(?s)\n0\.0\t0\.0\n.*the thread has ended.*after")

    def test_a_breakpoint_in_the_repl(self):
        text = HEAD.replace("local ", "")
        text += 'gpu.breakpoint { line = 10, thread = 3 }\nrun(1)\ntotal = -1\ncontinue()\ny[4]\n'
        self.assertRegex(self.run_program(status=0, input=text).stdout, r"(?s)stopped at a breakpoint.*\n-1\.0\n")

    def test_an_open_watchpoint_that_is_never_hit_fails_only_if_it_has_a_function(self):
        for arguments, status in ("y, 3", 0), ("y, 3, print", 1):
            done = self.run_program(self.suite(f"gpu.watch({arguments}) run(1, 3)", HEAD, "a.lua"), status=status)
            self.assertIn('the watchpoint on element 3 of "y" was never hit', done.stdout + done.stderr)

    def test_debug_stops_at_the_faulty_instruction(self):
        console = self.session("stop.line, place, stop.finding.kind, y[3]\n", "function testA() run(2, 3) end",
                               "test", "--debug", status=1)
        self.assertRegex(console, r"(?s)oob_write.*k\.cu:10 in sum, .* thread \(2,0,0\).*\n10\t4\toob_write\t3\.0\n")
        self.assertNotIn("debugging", console)

    def test_debug_passes_what_is_expected_or_allowed(self):
        body = 'gpu.expect("oob_write", function() run(2) end) gpu.allow("oob_write", function() run(2) end)'
        self.assertEqual(self.session("", body, "--debug"), "")

    def test_memory_can_be_read_at_a_fault_and_after_it(self):
        console = self.session("stop.line, n\ny[1] + 100\ncontinue()\ny:get()[1] + 200\n",
                               "y[1] = 5 run(0, 1)", "--debug", status=1)
        self.assertRegex(console, r"(?s)trap.*\n11\t0\n100\.0\n.*debugging.*\n200\.0\n")

    def test_a_program(self):
        self.write("k.cu", KERNELS + MAIN)
        self.write("with.lua", """
            gpu.breakpoint({ line = 3, thread = 1 }, function(stop)
              stop:set("weighted", 10 * stop:get "weighted")
              print(stop:finish().line)
            end)
            gpu.breakpoint({ line = 11, thread = 1, optional = true }, function(stop) print(stop:get "y[1]") end)
        """)
        script = self.suite('dofile "with.lua" gpu.run { "k.cu", options = "-G" }',
                            "gpu = require 'gpuharness'\n", "a.lua")
        done = self.run_program("--debug", script, input="place, stop:source()\n", status=1)
        self.assertRegex(done.stdout, r"(?s)^8\n8\n.*oob_write.*\n4\ty\[place\] = total;\n30\.0\n")


if __name__ == "__main__":
    unittest.main()
