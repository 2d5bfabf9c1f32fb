"""The REPL and --debug, on a pipe and on a pseudo-terminal."""

import os
import signal

from support import DEVICE, Case, Terminal

CTRL_C, CTRL_D, UP = "\x03", "\x04", "\x1b[A"


class OnAPipe(Case):
    def session(self, text, *words, status=0):
        return self.run_program(*words, status=status, input=text).stdout

    def test_expressions_statements_and_several_lines(self):
        text = "1 + 1\nlocal x <const> = 5\nfunction f(a)\n  return a * x\nend\nf(2), nil, 'é'\n1 +\n2\r\nx"
        self.assertEqual(self.session(text), "2\n10\tnil\té\n3\n5\n")

    def test_tables_print_readably(self):
        self.assertEqual(self.session("t = { 1, 'a\\n', k = { [true] = 2 } } t.me = t\nt\n"),
                         '{ 1, "a\\n", k = { [true] = 2 }, me = {...} }\n')

    def test_an_error_keeps_the_session_and_fails_it(self):
        self.assertEqual(self.session("x = 1\nerror 'oops'\nx\n", status=1), "lua_error: stdin:2: oops\n1\n")
        self.assertIn("<eof>", self.session("if x then\n", status=1))

    def test_a_line_may_read_the_next(self):
        self.assertEqual(self.session("io.read():upper()\ndata\n2\n"), "DATA\n2\n")

    def test_exit(self):
        self.assertEqual(self.session("os.exit()\n1\n"), "")
        self.session("os.exit(3)\n", status=1)

    def test_input_outlives_a_worker(self):
        self.assertRegex(self.session("x = 1\nos.execute 'kill -9 $PPID'\nx\n", status=1),
                         r"crash: .*\n.*variables are gone\nnil\n$")

    def test_after_a_script(self):
        self.write("s.lua", "local kept = arg[1]\nglobal = 2")
        self.assertEqual(self.session("kept, global\n", "-i", "s.lua", "one"), "one\t2\n")
        self.write("s.lua", "local kept = 3\nerror 'stop'")
        self.assertRegex(self.session("kept\n", "-i", "s.lua", status=1), r"stop\n3\n$")

    def test_device_values_print_without_tripping_a_guard(self):
        printed = self.session("dev:put('f32', { 1.5, 2, 3 }, 'x')\ndev:alloc('i32', 9)\ns = dev:stream 'side'\n"
                               "g = s:gate()\ns\ng:open()\n", "--transfer-guard", "disallow").splitlines()
        self.assertRegex(printed[0], r"x.*(f32.*3|3.*f32).*1\.5")
        self.assertRegex(printed[2], r"side.*\b1\b")

    def test_a_finding_follows_its_line(self):
        self.assertRegex(self.session(DEVICE + "1\noverrun()\n2\n", status=1),
                         r"(?s)^1\noob_write.*defects.cu:2.*\n2\n$")

    def test_the_final_checks_count(self):
        self.assertIn("deadlock", self.session("s = dev:stream() g = s:gate() s:callback(print)\n", status=1))

    def test_debug_sees_the_failing_frames(self):
        self.suite("""
            local outer = "up"
            local function check(n) lu.assertEquals(n, 0) end
            function testA() local size = 7 check(size + #outer) end
            function testB() error() end
        """)
        console = self.session("n, size, outer\n", "test", "--debug", ".", status=1)
        self.assertIn("9\t7\tup\n", console)
        self.assertEqual(console.count("debugging"), 1)
        self.assertIn("0 passed, 2 failed", console)

    def test_debug_a_script_that_times_out(self):
        console = self.session("done\n", "--debug", "--timeout", "1", "-e", "local done = 'no' while done do end",
                               status=1)
        self.assertRegex(console, r"(?s)timeout: .*\nno\n")

    def test_debug_keeps_buffers_after_a_finding(self):
        self.suite("function testA() local out = dev:alloc('i32', 4) launch('iota', 32, 4, out) end", head=DEVICE)
        console = self.session("collectgarbage()\nout[4] * 1000\n", "test", "--debug", ".", status=1)
        self.assertRegex(console, r"(?s)oob_write.*\n3000\n.*FAIL.*oob_write")


class OnATerminal(Case):
    def open(self, *words):
        self.environment["NO_COLOR"] = "1"
        terminal = Terminal(self, *words)
        terminal.expect_first_prompt()
        return terminal

    def interrupt(self, terminal, code):
        terminal.send(f"print(6 * 7) {code}\r")
        terminal.expect("\n42")
        terminal.send(CTRL_C)

    def test_editing_and_history_across_sessions(self):
        terminal = self.open()
        self.assertEqual(terminal.enter("for i = 1, 2 do", prompt=">> "), "")
        self.assertEqual(terminal.enter("print(i) end"), "1\n2\n")
        self.assertEqual(terminal.enter("'é' .. 12\x7f3"), "é13\n")
        terminal.send(CTRL_D)
        self.assertEqual(terminal.wait(), 0)
        self.assertEqual(self.open().enter(UP), "é13\n")

    def test_completion(self):
        terminal = self.open()
        terminal.enter("thing = { alpha = 1, alpine = 2, beta = { gamma = 3 } }")
        self.assertEqual(terminal.enter("1 + thi\t.b\t.g\t"), "4\n")
        terminal.send("thing.a\t\t")
        terminal.expect("alpha +alpine")

    def test_completion_of_device_objects(self):
        terminal = self.open()
        terminal.enter("x = dev:pu\t('f32', { 1, 2, 3 })")
        self.assertEqual(terminal.enter("x.byt\t, dev.default_str\t == dev.default_stream"), "12\ttrue\n")

    def test_ctrl_c_drops_a_line_or_stops_a_loop(self):
        terminal = self.open()
        terminal.enter("x = 5")
        terminal.enter("if x then", prompt=">> ")
        terminal.send("half a line")
        terminal.expect("line")
        terminal.send(CTRL_C)
        terminal.expect("\n> ")
        self.interrupt(terminal, "while true do pcall(function() while true do end end) end")
        terminal.expect("interrupted.*\n(.*\n)*> ")
        self.assertEqual(terminal.enter("x"), "5\n")

    def test_ctrl_c_stops_an_emulated_kernel(self):
        terminal = self.open("-i", self.write("s.lua", DEVICE))
        self.interrupt(terminal, "spin()")
        terminal.expect("interrupted.*\n(.*\n)*> ")
        self.assertEqual(terminal.enter("greet()"), "hello from the device\n")

    def test_a_second_ctrl_c_restarts_the_worker(self):
        terminal = self.open()
        terminal.enter("x = 5")
        terminal.enter("x")
        terminal.send("setmetatable({}, { __gc = function() print(6 * 7) while true do end end }) collectgarbage()\r")
        terminal.expect("\n42")
        terminal.send(CTRL_C)
        terminal.expect("Ctrl-C again")
        terminal.send(CTRL_C)
        terminal.expect("variables are gone(.|\n)*> ")
        self.assertRegex(terminal.enter(UP * 2), "(^|\n)nil\n$")

    def test_a_fault_restarts_the_worker(self):
        terminal = self.open("-i", self.write("s.lua", DEVICE))
        self.assertRegex(terminal.enter("give_up()"), r"(?s)^trap: .*variables are gone")
        self.assertEqual(terminal.enter("give_up, dev:put('i32', { 4 })[1]"), "nil\t4\n")

    def test_debug(self):
        self.suite("function testA() local size = 7 error 'here' end")
        terminal = Terminal(self, "test", "--debug", ".")
        terminal.expect("here(.|\n)*debug> ")
        self.assertEqual(terminal.enter("si\t + 1", prompt="debug> "), "8\n")
        terminal.send(CTRL_D)
        terminal.expect("0 passed, 1 failed")
        self.assertEqual(terminal.wait(), 1)

    def test_a_terminating_signal_ends_the_session(self):
        terminal = self.open()
        os.kill(terminal.pid, signal.SIGTERM)
        self.assertEqual(terminal.wait(), 128 + signal.SIGTERM)
