"""What the program does differently on GPUs, tried on the stand-in for the CUDA Runtime."""

from support import DEVICE, PROGRAM, Case, Terminal

HANG = "launch('wait_for', 1, dev:put('i32', { 0 }))"


class OnTheStandIn(Case):
    program = PROGRAM + "-standin"

    def setUp(self):
        super().setUp()
        self.environment.update(GPUHARNESS_DEVICE="auto", NO_COLOR="1")

    def test_jobs_take_the_gpus_in_turn_unless_one_is_named(self):
        self.suite("""
            local function meet(mine, other)
              io.write(require "gpuharness".device().ordinal)
              io.open(mine, "w"):close()
              repeat until os.remove(other)
            end
            function testA() meet("a", "b") end
            function testB() meet("b", "a") end
        """)
        for flags, ordinals in (([], "01"), (["--device", "cuda:1"], "11")):
            tests = self.results("--jobs", "2", *flags, ".", status=0).values()
            self.assertEqual(sorted((test["output"], test["device"]) for test in tests),
                             [(ordinal, "cuda:" + ordinal) for ordinal in ordinals])

    def test_a_timeout_names_the_kernel_in_flight(self):
        self.suite(f"function testA() {HANG} end function testB() greet() end", head=DEVICE)
        results = self.results("--timeout", "1", ".", status=1)
        self.assert_verdicts(results, {"testA": "timeout", "testB": "passed"})
        self.assertEqual(results["testA"]["failures"][0]["kernel"], "wait_for")

    def test_ctrl_c_abandons_a_wait_and_keeps_the_prompt(self):
        terminal = Terminal(self, "-i", self.write("s.lua", DEVICE))
        terminal.expect_first_prompt()
        terminal.send(HANG + " print(6 * 7) dev:sync()\r")
        terminal.expect("\n42")
        terminal.send("\x03")
        terminal.expect("interrupted.*\n(.*\n)*> ")
        self.assertRegex(terminal.enter("type(spin)"), "^function\n.*still busy")
