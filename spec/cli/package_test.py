"""Each way of getting the program, tried from outside the checkout as docs/installing.md describes it."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from manual import ROOT, blocks_checked_by
from support import BUILD, TOOLKIT, Case

TESTS = """
    enable_testing()
    gpuharness_discover_tests(SCRIPTS overrun.lua EXTRA_ARGS --device emu)
"""


class Outside(Case):
    def setUp(self):
        super().setUp()
        self.environment["CUDA_HOME"] = TOOLKIT

    def shell(self, *words, cwd="."):
        done = subprocess.run(words, cwd=self.folder / cwd, env=self.environment, encoding="utf-8", check=False,
                              stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        self.assertEqual(done.returncode, 0, f"{words}\n{done.stdout}")
        return done.stdout

    def commit_the_working_tree(self, repository):
        self.shell("git", "init", "--quiet", "--bare", "--initial-branch=main", repository)
        git = ["git", f"--git-dir={repository}", f"--work-tree={ROOT}", "-c", "user.name=test", "-c", "user.email=",
               "-c", "commit.gpgsign=false"]
        self.shell(*git, "add", "--all")
        self.shell(*git, "commit", "--quiet", "--no-verify", "--message=All")

    def assert_project_passes(self, how_to_get_it, *options):
        self.write("project/CMakeLists.txt", f"cmake_minimum_required(VERSION 3.22)\nproject(user C)\n{how_to_get_it}{TESTS}")
        for name in ("overrun.lua", "saxpy.cu"):
            shutil.copy(ROOT / "scripts/scenarios" / name, self.folder / "project")
        self.shell("cmake", "-S", "project", "-B", "built here", *options)
        self.shell("cmake", "--build", "built here", "--parallel", str(os.cpu_count()))
        self.assertRegex(self.shell("ctest", "--verbose", cwd="built here"), r"(?s)y \+ 1000.*0 tests failed out of 1\b")

    def assert_runs_examples(self, prefix):
        self.program = str(prefix / "bin/gpuharness")
        examples = prefix / "share/gpuharness/examples"
        self.assertIn("y + 1000", self.run_program(str(examples / "overrun.lua"), status=0).stdout)
        self.run_program(str(examples / "triton.lua"), status=0)
        self.assertIn("oob_write", self.run_program("run", str(ROOT / "spec/lua/programs/modes.cu"), "overrun", status=1).stderr)


class Packages(Outside):
    def pack(self, generator, pattern):
        self.shell("cpack", "--config", BUILD / "CPackConfig.cmake", "-G", generator, "-B", self.folder / "packed")
        package, = (self.folder / "packed").glob(pattern)
        return package

    def test_the_tarball_works_wherever_it_is_unpacked(self):
        prefix = self.folder / "dé jà"
        prefix.mkdir()
        self.shell("tar", "xf", self.pack("TGZ", "*.tar.gz"), "--strip-components=1", "-C", prefix)
        self.assert_runs_examples(prefix)
        self.assert_project_passes("find_package(gpuharness 0.1 REQUIRED)", f"-DCMAKE_PREFIX_PATH={prefix}")

    def test_the_deb_installs_and_leaves_no_trace(self):
        if not Path("/etc/debian_version").exists():
            self.skipTest("this is not Debian")
        package, root = self.pack("DEB", "*.deb"), self.folder / "root"
        self.assertRegex(self.shell("dpkg-deb", "--field", package, "Depends"), r"^libc6 \(>= [\d.]+\)$")
        self.write("root/var/lib/dpkg/status", "")
        dpkg = ["dpkg", f"--root={root}", "--log=/dev/null", "--force-not-root,depends,bad-path"]
        self.shell(*dpkg, "--install", package)
        self.assert_runs_examples(root / "usr")
        self.assertTrue((root / "usr/share/zsh/vendor-completions/_gpuharness").exists())
        self.shell(*dpkg, "--purge", "gpuharness")
        self.assertFalse((root / "usr").exists())


class Installed(Outside):
    def setUp(self):
        super().setUp()
        self.prefix = self.folder / "prefix"
        self.share = self.prefix / "share"
        self.shell("cmake", "--install", BUILD, "--prefix", self.prefix)
        self.help = "".join(self.run_program(*words, "--help", status=0).stdout for words in ([], ["inspect"]))

    def test_it_needs_nothing_from_the_checkout_and_has_no_header(self):
        self.assert_runs_examples(self.prefix)
        for path in self.prefix.rglob("*"):
            self.assertTrue(path.exists() and path.suffix != ".h", path)
            self.assertFalse(path.is_file() and f"{BUILD}/".encode() in path.read_bytes(), path)

    def test_the_editors_definitions(self):
        self.assertCountEqual(os.listdir(self.share / "gpuharness/luals"), os.listdir(ROOT / "bindings/lua/meta"))

    def test_each_archive_that_is_linked_in_has_its_notice(self):
        notices = (self.share / "doc/gpuharness/copyright").read_text()
        titles = " ".join(re.findall(r"^=+\n(.*)\n=+$", notices, re.M))
        archives = re.findall(r"_ARCHIVE:FILEPATH=.*/lib(.*)\.a$", (BUILD / "CMakeCache.txt").read_text(), re.M)
        self.assertIn("jansson", archives)
        for name in (*archives, "cudart", "lua-unit", "uthash", "xxhash"):
            self.assertIn({"z": "zlib", "tinfo": "ncurses", "backtrace": "libgcc"}.get(name, name), titles)
        self.assertNotIn("licence was not found", notices)

    def test_the_manual_page_and_the_completions_have_every_flag(self):
        page = self.shell("bash", "-c", 'zcat "$0" | groff -man -ww -Tascii -P-cbou', self.share / "man/man1/gpuharness.1.gz")
        self.assertNotIn("warning", page)
        fish = (self.share / "fish/vendor_completions.d/gpuharness.fish").read_text().replace("-l ", "--")
        zsh = (self.share / "zsh/site-functions/_gpuharness").read_text()
        for text in (page, fish, zsh):
            self.assertLessEqual(set(re.findall(r"--[a-z-]+", self.help)), set(re.findall(r"--[a-z-]+", text)))

    def test_completion_in_bash(self):
        script = '''source "$0"; compopt() { :; }; COMP_WORDS=(gpuharness "$@") COMP_CWORD=$#
                    _gpuharness gpuharness "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[*]}"'''
        for words, offered in ((["se"], "selftest"), (["pre"], "prefix"), (["--device", "e"], "emu"), (["--sha"], ""),
                               (["test", "--sha"], "--shard"), (["inspect", "--sc"], "--scenario")):
            completion = self.share / "bash-completion/completions/gpuharness"
            self.assertEqual(self.shell("bash", "-c", script, completion, *words), offered + "\n", words)


class Fetched(Outside):
    def test_fetch_content_builds_it_with_flags_of_its_own(self):
        repository = self.folder / "gpuharness.git"
        self.commit_the_working_tree(repository)
        (shown,) = blocks_checked_by(self)
        self.assert_project_passes("add_compile_options(--no-such-flag)\n" + shown, "-DGPUHARNESS_C_FLAGS=-O0",
                                   f"-DGPUHARNESS_URL={repository.as_uri()}")
