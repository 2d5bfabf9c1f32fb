"""Runs the program that $GPUHARNESS names, in a scratch folder, as a user would."""

import json
import os
import pty
import re
import resource
import select
import subprocess
import tempfile
import textwrap
import time
import unittest
from pathlib import Path

HERE = Path(__file__).resolve().parent
PROGRAM = str(Path(os.environ.get("GPUHARNESS", HERE / "../../build/gpuharness")).resolve())
BUILD = Path(PROGRAM).parent
TOOLKIT = os.environ.get("CUDA_HOME_OF_BUILD", "")  # which an installed program does not know of

# Only a hang takes this many seconds.
PATIENCE = 60

LUAUNIT = 'local lu = require "luaunit"\n'

# One line, which defines overrun(), spin(), give_up() and greet() in any script or REPL.
DEVICE = " ".join(f"""
    gpu = require "gpuharness"; dev = gpu.device();
    defects = dev:load {json.dumps(str(HERE / "defects.cu"), ensure_ascii=False)};
    function launch(name, threads, ...) dev:launch(defects:kernel(name), {{ grid = 1, block = threads }}, ...) end;
    function overrun() launch("iota", 32, 8, dev:alloc("i32", 8, "out")) end;
    function spin() launch("spin", 1, dev:put("i32", {{ 0 }})) dev:sync() end;
    function give_up() launch("give_up", 1) dev:sync() end;
    function greet() launch("greet", 1) dev:sync() end
""".strip().split("\n")) + "\n"


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        if time.monotonic() > deadline:
            raise AssertionError("gave up waiting")
        time.sleep(0.005)


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


class Case(unittest.TestCase):
    program = PROGRAM

    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name).resolve()
        self.environment = {name: value for name, value in os.environ.items()
                            if name != "NO_COLOR" and not name.startswith("GITHUB_")}
        self.environment.update(GPUHARNESS_DEVICE="emu", TERM="xterm", XDG_STATE_HOME=str(self.folder / "state"))

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else textwrap.dedent(content).lstrip("\n").encode())
        return name

    def suite(self, body, head=LUAUNIT, name="a_spec.lua"):
        """Writes a file whose line 1 is `head`, and whose body starts on line 2."""
        return self.write(name, head + textwrap.dedent(body).lstrip("\n"))

    def run_program(self, *words, status, input="", cwd=".", **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
        done = subprocess.run([self.program, *words], input=input, encoding="utf-8", cwd=self.folder / cwd,
                              env=self.environment, timeout=PATIENCE, check=False, **options)
        self.assertEqual(done.returncode, status, f"\n{done.stdout}\n{done.stderr}")
        return done

    def start(self, *words):
        process = subprocess.Popen([self.program, *words], cwd=self.folder, env=self.environment, encoding="utf-8",
                                   stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        self.addCleanup(process.__exit__, None, None, None)
        self.addCleanup(process.kill)
        return process

    def run_capped(self, *words, status, **caps):
        """`caps` are limits of setrlimit, such as FSIZE=100."""
        def cap():
            for name, value in caps.items():
                resource.setrlimit(getattr(resource, f"RLIMIT_{name}"), (value, value))
        return self.run_program(*words, status=status, preexec_fn=cap)

    def report(self):
        return json.loads((self.folder / "report.json").read_text(encoding="utf-8"))

    def results(self, *words, status, cwd="."):
        """Runs `gpuharness test`, and gives the JSON report's tests by name. The console's text is in self.console."""
        done = self.run_program("test", "--json", str(self.folder / "report.json"), *words, status=status, cwd=cwd)
        self.console, self.errors = done.stdout, done.stderr
        return {test["name"]: test for test in self.report()["tests"]}

    def assert_verdicts(self, results, expected):
        """`expected` gives each test's status, or the kinds of its failures."""
        self.assertEqual({name: " ".join(failure["kind"] for failure in test["failures"]) or test["status"]
                          for name, test in results.items()}, expected, self.console)

    def read_number(self, name):
        """Waits for a file that a script writes."""
        path = self.folder / name
        wait_until(lambda: path.exists() and path.read_text().endswith("\n"))
        return int(path.read_text())


class Terminal:
    """The program on a pseudo-terminal of its own."""

    def __init__(self, case, *words):
        self.pid, self.master = pty.fork()
        if self.pid == 0:
            os.chdir(case.folder)
            os.execve(case.program, [case.program, *words], case.environment)
        self.unread, self.status = b"", None
        case.addCleanup(self.close)

    def send(self, text):
        os.write(self.master, text.encode())

    def read(self):
        if not select.select([self.master], [], [], PATIENCE)[0]:
            raise AssertionError(f"nothing came after {self.unread!r}")
        try:
            block = os.read(self.master, 1 << 16)
        except OSError:
            block = b""
        self.unread += block
        return block

    def expect(self, pattern):
        """Gives the text up to and including the next match."""
        while not (match := re.search(pattern.encode(), self.unread)):
            if not self.read():
                raise AssertionError(f"no {pattern!r} in {self.unread!r}")
        seen, self.unread = self.unread[:match.end()], self.unread[match.end():]
        return seen.decode()

    def expect_first_prompt(self):
        """A word on compiling may come and go before it."""
        self.expect("Ctrl-D leaves(.|\n)*> ")

    def enter(self, line, prompt="> "):
        """Types a line, and gives what was printed between it and the next prompt."""
        self.send(line + "\r")
        self.expect("\n")
        return self.expect(f"(^|\n){prompt}")[:-len(prompt)].replace("\r", "")

    def wait(self):
        while self.read():
            pass
        self.status = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])
        return self.status

    def close(self):
        if self.status is None:
            os.kill(self.pid, 9)
            os.waitpid(self.pid, 0)
        os.close(self.master)
