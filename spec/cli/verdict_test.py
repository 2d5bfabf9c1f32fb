"""What the runtime adds to a test's verdict when the test ends, and what it writes to the timeline."""

import json
import re

from support import DEVICE, LUAUNIT, Case

HEAD = LUAUNIT.strip() + "; " + DEVICE


class EndOfTest(Case):
    def test_what_nobody_saw_fails_its_own_test_alone(self):
        self.suite("""
            local stream = dev:stream()
            function test_1_idle_rule() gpu.inject { op = "copy" } end
            function test_2_idle_rule_closed() gpu.inject { op = "copy" }:close() end
            function test_3_optional_rule() gpu.inject { op = "copy", optional = true } end
            function test_4_callback() stream:callback(function() return false end) end
            function test_5_seen_callback() pcall(stream.sync, stream:callback(function() return false end)) end
            function test_6_held_work() stream:gate() stream:fill(dev:alloc("u8", 1), 0) end
            function test_7_idle_gate() stream:gate() end
            function test_8_allowance() gpu.allow "oob_write" end
            function test_9_overrun() overrun() end
            function test_a_fault() launch("give_up", 1) end
            function test_b_clean() assert(dev:put("u8", { 7 })[1] == 7) stream:sync() end
        """, head=HEAD)
        for checks in ("all", "none"):
            self.assert_verdicts(self.results("--checks", checks, ".", status=1), {
                "test_1_idle_rule": "not_found", "test_2_idle_rule_closed": "not_found",
                "test_3_optional_rule": "passed", "test_4_callback": "callback_failed",
                "test_5_seen_callback": "passed", "test_6_held_work": "deadlock", "test_7_idle_gate": "passed",
                "test_8_allowance": "passed", "test_9_overrun": "oob_write", "test_a_fault": "trap",
                "test_b_clean": "passed"})

    def test_a_top_levels_rule_lives_across_its_tests_and_must_fire(self):
        self.suite("""
            gpu.inject { op = "alloc", nth = 2 }
            function test_1() dev:alloc("u8", 1) end
            function test_2() gpu.expect("out_of_memory", function() dev:alloc("u8", 1) end) end
        """, head=HEAD)
        self.results(".", status=0)
        self.results("-p", "test_1", ".", status=1)
        self.assertIn("never fired", self.console)
        self.assertIn("never fired", self.run_program("-e", 'gpu.inject { op = "copy" }', status=1).stderr)

    def test_elements_of_another_type_are_a_warning(self):
        self.write("k.cu", """
            #include <cuda_bf16.h>
            #include <cuda_fp16.h>
            __global__ void mangled(int *a, const float *__restrict__ b, half c[], nv_bfloat162 *d, size_t *e, float **f) {}
            template <class T> __global__ void instance(T *a, float const *b, half *c, nv_bfloat16 *d, long *e, void *f) {}
            extern "C" __global__ void plain(int* a, float const* __restrict__ b, __half c[], nv_bfloat162 *d, size_t*e, char *f) {}
        """)
        self.write("a.lua", """
            local dev = require("gpuharness").device()
            local buffers = {}
            for type in arg[2]:gmatch "%S+" do table.insert(buffers, dev:alloc(type, 4)) end
            dev:launch(dev:load("k.cu"):kernel(arg[1]), { grid = 1, block = 1 }, table.unpack(buffers))
        """)
        for kernel in ("mangled", "instance<int>", "plain"):
            for types, warned in (("u32 f32 f16 bf16 i64 ptr", ""), ("u8 " * 6, ""), ("f32 f64 bf16 f16 i32 f16", "12345")):
                errors = self.run_program("a.lua", kernel, types, status=0).stderr
                self.assertEqual("".join(re.findall(r"argument (\d) .* but got elements of", errors)), warned, errors)

    def test_a_scalar_of_another_float_type_is_refused(self):
        self.write("k.cu", "#include <cuda_fp16.h>\n__global__ void k(half s) {}")
        code = "dev:launch(dev:load('k.cu'):kernel 'k', { grid = 1, block = 1 }, gpu.scalar('%s', 1))"
        self.assertIn("type bf16, but it holds f16", self.run_program("-e", code % "bf16", status=1).stderr)
        for right in ("f16", "u16"):
            self.run_program("-e", code % right, status=0)

    def test_a_finding_comes_before_the_mismatch_that_it_may_explain(self):
        self.suite("function test_a() overrun() gpu.assert_equal({ 1 }, { 2 }) end", head=DEVICE)
        self.assert_verdicts(self.results(".", status=1), {"test_a": "oob_write mismatch"})

    def test_injected_faults_repeat_from_the_seed(self):
        self.write("a.lua", """
            local gpu = require "gpuharness"
            gpu.inject { op = "copy", effect = "flip", probability = 0.5 }
            for _ = 1, 20 do print(table.concat(gpu.device():put(gpu.array("u8", 4)):get():totable(), " ")) end
        """)
        first, again, other = (self.run_program("--seed", seed, "a.lua", status=0).stdout for seed in "112")
        self.assertEqual(first, again)
        self.assertNotEqual(first, other)


class Timeline(Case):
    def test_tracks_arrows_and_marks(self):
        self.write("a.lua", DEVICE + """
            local a, b, x = dev:stream 'say "a"\\255', dev:stream "b", dev:alloc("u8", 4, "x")
            gpu.inject { op = "fill", effect = "delay", ms = 5 }
            b:wait(a:fill(x, 1)):poke(x, 4, "\\0"):callback(function() end)
        """)
        self.run_program("--trace", "trace.json", "a.lua", status=1)
        events = json.loads((self.folder / "trace.json").read_text())["traceEvents"]
        tracks = {event["tid"]: event["args"]["name"] for event in events if event["name"] == "thread_name"}
        slices = sorted((event for event in events if event["ph"] == "X"), key=lambda event: event["ts"])
        a, b = 'say "a"\\xFF (emu:0)', "b (emu:0)"
        on = {name: [event for event in slices if tracks[event["tid"]] == name] for name in (a, b)}
        self.assertEqual([event["name"] for event in on[a]], ["delay", "fill", "record"])
        self.assertEqual([event["name"] for event in on[b]], ["wait", "poke", "callback"])
        self.assertEqual({event["name"] for event in events if event["ph"] == "i"}, {"delay", "oob_write"})

        start, finish = (next(event for event in events if event["ph"] == phase) for phase in "sf")
        self.assertEqual((start["id"], tracks[start["tid"]], tracks[finish["tid"]]), (finish["id"], a, b))
        for end, enclosing in ((start, on[a][2]), (finish, on[b][0])):
            self.assertTrue(enclosing["ts"] <= end["ts"] <= enclosing["ts"] + enclosing["dur"], (end, enclosing))
