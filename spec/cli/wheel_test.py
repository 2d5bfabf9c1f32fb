"""The wheel, installed as docs/installing.md describes: outside the checkout, in an environment that is not active."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from manual import ROOT, blocks_checked_by
from package_test import Outside
from support import BUILD, TOOLKIT

# Runs a command, after the `--`, in a mount namespace where the folders before it are empty.
HIDE = ["unshare", "--map-root-user", "--mount", "sh", "-ec",
        'while [ "$1" != -- ]; do mount -t tmpfs none "$1"; shift; done; shift; exec "$@"', "sh"]

TRITON_TEST = """
    import torch, triton, triton.language as tl

    @triton.jit
    def double(x, n, BLOCK: tl.constexpr):
        i = tl.arange(0, BLOCK)
        tl.store(x + i, 2 * tl.load(x + i, i < n), i < n)

    def test_right():
        x = torch.ones(30, device="cuda")
        double[(1,)](x, 30, 32)
        assert x.sum() == 60

    def test_one_too_many():
        double[(1,)](torch.ones(30, device="cuda"), 31, 32)
"""


class Wheel(Outside):
    def setUp(self):
        super().setUp()
        self.repository = self.folder / "gpuharness.git"
        self.commit_the_working_tree(self.repository)
        self.prefix = self.folder / "my env"
        self.program = str(self.prefix / "bin/gpuharness")
        # In a clone's own `build`, each compile has the command line that it has in ours, so ccache knows its result.
        self.environment.update(SKBUILD_BUILD_DIR="../../build", CC=os.environ.get("CC", "cc"),
                                TMPDIR=str(self.folder), CCACHE_BASEDIR=str(self.folder))
        if shutil.which("ccache"):
            self.environment["CMAKE_C_COMPILER_LAUNCHER"] = "ccache"

    def follow(self, commands, cwd="."):
        self.shell("bash", "-ec", 'source "$0/bin/activate"\n' + commands, self.prefix, cwd=cwd)

    def forget_this_machine(self):
        self.environment = {"PATH": "/usr/bin:/bin", "HOME": str(self.folder), "GPUHARNESS_DEVICE": "emu"}

    def run_without_toolkit(self, *words, status):
        places = [*Path("/usr/local").glob("cuda*"), Path("/opt/cuda"), Path(TOOLKIT)]
        toolkits = {place.resolve() for place in places if place.is_dir()}
        done = subprocess.run([*HIDE, *toolkits, ROOT, "--", self.program, *words], cwd=self.folder, check=False,
                              env=self.environment, encoding="utf-8", stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        self.assertEqual(done.returncode, status, done.stdout)
        return done.stdout

    def test_the_file_is_all_that_a_machine_with_no_toolkit_needs(self):
        can_hide = subprocess.run([*HIDE, self.folder, "--", "true"], check=False).returncode == 0
        if (not can_hide or Path("/usr/bin/nvcc").exists()) and not os.environ.get("CI"):
            self.skipTest("this machine's toolkit cannot be hidden")
        (commands,) = blocks_checked_by(self)
        self.shell("git", "clone", "--quiet", self.repository, "clone")
        self.shell(sys.executable, "-m", "venv", self.prefix)
        self.follow(commands, cwd="clone")
        shutil.rmtree(self.folder / "clone")
        self.forget_this_machine()

        examples = self.prefix / "share/gpuharness/examples"
        self.assertIn("y + 1000", self.run_without_toolkit(examples / "overrun.lua", status=0))
        shutil.copy(ROOT / "spec/lua/programs/modes.cu", self.folder)
        report = self.run_without_toolkit("run", "modes.cu", "overrun", status=1)
        self.assertRegex(report, r"oob_write.*allocated at modes\.cu:\d+")
        self.assertNotIn("assembl", report)

        # The compilers came from the extra, and from nowhere else.
        shutil.rmtree(*self.prefix.glob("lib/python3*/site-packages/nvidia"))
        self.assertIn("none was found", self.run_without_toolkit("run", "modes.cu", status=2))

        ours = os.listdir(BUILD / "lib/gpuharness")
        binaries = [self.program, *self.prefix.glob("**/gpuharness/lib*.so*")]
        self.assertEqual({Path(binary).name for binary in binaries}, {"gpuharness", *ours})
        for line in self.shell("objdump", "--private-headers", *binaries).splitlines():
            if "NEEDED" in line:
                self.assertIn(line.split()[1], [*ours, "libc.so.6", "libm.so.6", "ld-linux-x86-64.so.2"])

    def test_a_git_url_gives_the_program_and_the_plugin(self):
        (commands,) = blocks_checked_by(self)
        python = ROOT / "scripts/python"
        self.shell(python, "-m", "venv", self.prefix)
        self.environment["URL"] = self.repository.as_uri()
        self.follow(commands)
        self.assert_project_passes("find_package(gpuharness REQUIRED)", f"-DCMAKE_PREFIX_PATH={self.prefix}")

        # PyTorch, Triton and pytest are borrowed, to spare a second copy.
        (packages,) = self.prefix.glob("lib/python3*/site-packages")
        lender = self.shell(python, "-c", "import site; print(site.getsitepackages()[0])")
        (packages / "borrowed.pth").write_text(lender)
        self.forget_this_machine()
        self.program = str(self.prefix / "bin/python")
        self.write("test_double.py", TRITON_TEST)
        # -B, because pip does not know of the bytecode that pytest keeps beside every plugin.
        report = self.run_program("-B", "-m", "pytest", "--gpuharness", "test_double.py", status=1).stdout
        self.assertRegex(report, r"(?s)oob_read.*test_double\.py:6.*1 failed, 1 passed")

        self.follow("pip uninstall --yes gpuharness")
        self.assertEqual([path for path in self.prefix.rglob("*") if "gpuharness" in str(path.relative_to(self.prefix))
                          and path.is_file()], [])
