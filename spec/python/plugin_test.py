"""Whole runs of pytest. They hide PyTorch, which shows that NumPy is enough and saves importing it."""

import os
import re
import shlex
import signal
import subprocess
import sys
import xml.etree.ElementTree as ElementTree
from pathlib import Path

import pytest
from kernels import line_of

HERE = Path(__file__).parent

HIDE_TORCH = """
from importlib.machinery import PathFinder
find = PathFinder.find_spec
PathFinder.find_spec = classmethod(lambda _, name, *rest: None if name == "torch" else find(name, *rest))
"""

SUITE = """
import sys, unittest
import numpy as np, pytest, gpuharness
from kernels import copy, read_at, spin

def over_read(size=30):
    copy[(1,)](np.ones(size, "f4"), np.ones(32, "f4"), size)

def test_bug_over_read():
    over_read()

def test_bug_fault():
    read_at[(1,)](0, np.ones(1, "f4"))

def test_bug_swallowed():
    try:
        over_read()
    except Exception:
        pytest.skip("no GPU")

@pytest.mark.gpuharness_allow("oob_read", kernel="copy")
def test_allowed():
    over_read()

def test_clean():
    over_read(32)

def test_idle():
    assert "torch" not in sys.modules

class Old(unittest.TestCase):
    def test_bug_skipped(self):
        try:
            over_read()
        except Exception:
            self.skipTest("no GPU")

def test_bug_fallback():
    try:
        over_read()
    except Exception:
        pass
    assert False
"""


@pytest.fixture
def start(tmp_path):
    (tmp_path / "hidden").mkdir()
    (tmp_path / "hidden/sitecustomize.py").write_text(HIDE_TORCH)
    (tmp_path / "test_suite.py").write_text(SUITE)
    path = os.pathsep.join([str(tmp_path / "hidden"), str(HERE), os.environ["PYTHONPATH"]])
    environment = {**os.environ, "PYTHONPATH": path, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    del environment["PYTEST_CURRENT_TEST"]

    def start(*words, **variables):
        options = {"cwd": tmp_path, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return subprocess.Popen([sys.executable, *words], env=environment | variables, **options)

    return start


@pytest.fixture
def run(start):
    def run(*words, **variables):
        with start("-m", "pytest", "-p", "gpuharness.plugin", *words, **variables) as process:
            output, _ = process.communicate()
        return process.returncode, output

    return run


@pytest.mark.parametrize("workers", [[], ["-p", "xdist.plugin", "-n", "2"]])
def test_each_bug_fails_alone(run, tmp_path, workers):
    status, output = run(
        "--gpuharness",
        "--junitxml=junit.xml",
        "--gpuharness-capture",
        "saved",
        "--gpuharness-coverage=kernels.info",
        *workers,
    )
    assert status == 1, output
    cases = ElementTree.parse(tmp_path / "junit.xml").iter("testcase")
    failures = {case.get("name"): case.findtext("failure") for case in cases if len(case)}
    assert sorted(failures) == sorted(re.findall(r"test_bug_\w+", SUITE)), output
    assert "caught earlier: oob_read" in failures["test_bug_fallback"]
    assert re.search(r"(?s)test_suite.py:10.*oob_read.*kernels.py:\d+", failures["test_bug_over_read"])
    assert "jit.py" not in failures["test_bug_over_read"]
    assert "7 launches checked on PTX emulator (sm_80); seed 0; 1 finding allowed" in output
    captures = re.findall(r"^gpuharness: captured \w+ in (.*)", output, re.M)
    assert len(set(captures)) == 6 and all((tmp_path / path).is_file() for path in captures)
    record = (tmp_path / "kernels.info").read_text().partition(f"SF:{HERE / 'kernels.py'}\n")[2]
    assert f"DA:{line_of('the load')},{6 * 128}\n" in record, record  # launches and their threads
    functions = {name: int(runs) for runs, name in re.findall(r"^FNDA:(\d+),(.*)", record, re.M)}
    assert (functions["copy"], functions["gather"], functions.get("read")) == (6 * 128, 0, None), record


def test_a_run_that_checks_nothing_fails(run):
    status, output = run("--gpuharness", "-k", "idle", "--gpuharness-arch=sm_90a", "--gpuharness-strict")
    assert status == 1 and "1 passed" in output and "no launch was checked" in output
    assert "(sm_90); seed 0; strict" in output


def test_it_does_nothing_until_asked(run, tmp_path):
    (tmp_path / "test_suite.py").write_text("""
import sys, pytest, gpuharness
@pytest.mark.gpuharness_allow("oob_read")
def test_untouched():
    assert "triton" not in sys.modules
def test_needs_the_emulator():
    with gpuharness.expect("oob_read"):
        pass
""")
    status, output = run("--strict-markers")
    assert status == 0 and "1 passed, 1 skipped" in output and "gpuharness:" not in output


@pytest.mark.parametrize(
    "flags, variables, message",
    [
        (["--gpuharness-seed=0"], {}, "needs --gpuharness"),
        (["--gpuharness", "--gpuharness-arch=ampere"], {}, '"ampere" is not an architecture'),
        (["--gpuharness", "--gpuharness-coverage=absent/x"], {}, "cannot write coverage to"),
        (["--gpuharness"], {"GPUHARNESS_LIBRARY": "/absent"}, "cannot load the emulator"),
        (["--gpuharness"], {"TRITON_INTERPRET": "1"}, "TRITON_INTERPRET is set"),
    ],
)
def test_a_bad_setup_is_a_usage_error(run, flags, variables, message):
    status, output = run(*flags, **variables)
    assert status == 4 and message in output


@pytest.mark.parametrize("version, message", [("3.5.1", "3.5.1 is too old"), ("9.0.0", "9.0.0 has no triton.")])
def test_a_triton_that_does_not_fit(run, tmp_path, version, message):
    (tmp_path / "hidden/triton.py").write_text(f"__version__ = '{version}'")
    status, output = run("--gpuharness")
    assert status == 4 and message in output and "tested with Triton 3.6 to" in output


def test_ctrl_c_stops_a_kernel(start, tmp_path):
    (tmp_path / "test_suite.py").write_text("""
import threading, time, numpy as np
from kernels import spin
def test_forever():
    flag = np.zeros(1, "i4")
    def announce():
        while not flag[0]:
            time.sleep(0.001)
        print("running", flush=True)
    threading.Thread(target=announce, daemon=True).start()
    spin[(1,)](flag, num_warps=1)
""")
    with start("-m", "pytest", "-p", "gpuharness.plugin", "--gpuharness", "-s") as process:
        assert any("running" in line for line in process.stdout)
        process.send_signal(signal.SIGINT)
        assert "KeyboardInterrupt" in process.stdout.read()
    assert process.returncode == 2


def test_emulate_alone_leaves_nothing_behind(start):
    script = """
import numpy as np, triton, gpuharness
from kernels import copy
run = type(copy).run
for arch in ["sm_80", "sm_86"]:
    try:
        with gpuharness.emulate(arch=arch):
            print(copy[(1,)](np.ones(32, "f4"), np.ones(32, "f4"), 32).metadata.target.arch)
            copy[(1,)](np.ones(31, "f4"), np.ones(32, "f4"), 32)
    except gpuharness.Finding as finding:
        print(finding.kind)
print(type(copy).run is run, triton.runtime.driver._active, dict(copy.device_caches))
"""
    output, _ = start("-W", "ignore", "-c", script).communicate()
    assert output.split() == ["80", "oob_read", "86", "oob_read", "True", "None", "{}"]


def blocks_checked_by(request):
    page = (HERE.parents[1] / "docs/pytest.md").read_text()
    return re.findall(rf"(?s)::{request.name} -->\n```\w+\n(.*?)```", page)


def test_the_manual(run, tmp_path, request):
    self = request.node
    source, console = blocks_checked_by(self)
    command, *expected = console.splitlines()
    # Triton's cache alone would give the second of these the first one's name.
    for name in ["test_before.py", "test_copy.py"]:
        (tmp_path / name).write_text(source)
    status, output = run(
        "test_before.py",
        *shlex.split(command, comments=True)[2:],
        PYTHONPATH=os.environ["PYTHONPATH"],
        TRITON_DISABLE_LINE_INFO="1",  # which the plugin overrules, as it does the next
        TRITON_STORE_BINARY_ONLY="1",
    )
    assert status == 1
    missing = [line for line in expected if line != "..." and line.replace("1 launch", "2 launches") not in output]
    assert not missing, output
