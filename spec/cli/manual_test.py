"""Every example in the README and docs/ runs as shown, and every link leads somewhere. manual.py has the rules."""

import os
import re
import sys
from pathlib import Path

from manual import PAGES, ROOT, Reader, anchors_of, blocks_checked_by, blocks_of, links_of, prose_of
from support import PROGRAM, Case


class ReaderCase(Case):
    def setUp(self):
        super().setUp()
        self.tools = self.folder / "bin"
        self.tools.mkdir()
        (self.tools / "gpuharness").symlink_to(PROGRAM)
        self.environment["PATH"] = f"{self.tools}{os.pathsep}{self.environment['PATH']}"

    def follow(self, page):
        Reader(self.folder, self.environment).follow(page)


class Pages(ReaderCase):
    """Has a test for each page."""

    def check(self, page):
        self.write("bin/python3", f'#!/bin/sh\nexec "{sys.executable}" "$@"\n')
        (self.tools / "python3").chmod(0o755)
        if page.name != "lua.md":  # whose examples reference_test.py runs
            self.follow(page)
        for link in links_of(page):
            if not re.match("https?://", link):
                name, _, anchor = link.partition("#")
                target = page.parent / name if name else page
                self.assertTrue(target.exists() and (not anchor or anchor in anchors_of(target)), f"no {link}")


for each in PAGES:
    setattr(Pages, f"test_{each.stem}", lambda self, page=each: self.check(page))


class Contents(Case):
    def test_the_readme_lists_every_page(self):
        listed = re.findall(r"^\| \[.*\]\((docs/[\w-]+\.md)\) \|", prose_of(ROOT / "README.md"), re.M)
        self.assertCountEqual(listed, [f"docs/{page.name}" for page in PAGES[1:]])

    def test_the_readmes_pytest_run_is_from_its_page(self):
        (shown,) = blocks_checked_by(self)
        run = "".join(block.text for block in blocks_of(ROOT / "docs/pytest.md") if block.language == "console")
        self.assertLessEqual(set(shown.splitlines()), set(run.splitlines()))

    def test_every_kind_is_explained(self):
        enumeration = re.search(r"enum gh_kind \{(.*?)GH_KIND_COUNT", (ROOT / "runtime/base/report.h").read_text(), re.S)
        errors, findings = ({name.lower() for name in re.findall(r"GH_(\w+),", part)}
                            for part in enumeration[1].split("// Findings"))
        runner = "".join(path.read_text() for path in (ROOT / "bindings/cli").rglob("*.lua"))
        errors.update(re.findall(r'(?:failures\.new|:fail)\((?:\w+ or )?"(\w+)"', runner), ["assertion", "timeout"])

        page = ROOT / "docs/findings.md"
        sections = set(re.findall(r"^### `(\w+)`", prose_of(page), re.M))
        self.assertEqual(sections | set(re.findall(r"^\| `(\w+)` \|", prose_of(page), re.M)), errors | findings)
        self.assertLessEqual(findings, sections)
        reports = "".join(block.text for block in blocks_of(page) if block.language == "console")
        self.assertEqual(set(re.findall(r"^  (\w+): ", reports, re.M)), sections)

    def test_every_flag_is_explained(self):
        for words, page in ((["--help"], "cli.md"), (["inspect", "--help"], "triton.md")):
            flags = set(re.findall(r"--[a-z-]+", self.run_program(*words, status=0).stdout)) - {"--help"}
            self.assertEqual(flags - set(re.findall(r"--[a-z-]+", prose_of(ROOT / "docs" / page))), set(), page)

    def test_the_tutorials_job_runs_the_commands_that_it_has_shown(self):
        blocks = blocks_of(ROOT / "docs/tutorial.md")
        (job,) = blocks_checked_by(self)
        commands = re.findall(r"run: ((?:python3|gpuharness) .*)", job)
        self.assertEqual(len(commands), 2)
        for command in commands:
            self.assertIn(f"$ {command}\n", "".join(block.text for block in blocks if block.language == "console"))


class WrongPages(ReaderCase):
    def test_each_is_refused(self):
        script = "```lua\n-- a.lua\nerror 'no'\n```\n```console\n$ gpuharness a.lua   # exits 1\n...\n```\n"
        for text, complaint in (
                ("```sh\nls\n```\n", "neither run nor checked"),
                ("- Then:\n  ```\n  ls\n  ```\n", "neither run nor checked"),
                ("```lua\nprint(1)\n", "not closed"),
                ("<!-- checked by spec/nothing -->\n```sh\nls\n```\n", "no spec/nothing"),
                ("<!-- checked by .ci/run -->\n```sh\nls\n```\n", "does not run `ls`"),
                ("<!-- checked by spec/cli/inspect_test.py::test_json -->\n```sh\nls\n```\n", "no test_json that reads"),
                ("```cuda\n// a.cu\n```\n", "nothing uses a.cu"),
                ("```lua\ndev:allocate()\n```\n", "exits with 1, not 0"),
                ("```console\n$ true   # exits 1\n```\n", "exits with 0, not 1"),
                ("```console\n$ echo 1; echo 2\n1\n```\n", "prints"),
                ("```console\n$ echo 1; echo 2\n...\n1\n```\n", "prints"),
                (script + "```diff\n--- a.lua\n-error 'yes'\n```\n", "does not fit"),
                (script + "```diff\n--- a.lua\n-error 'no'\n+error 'still'\n```\n", "still")):
            with self.subTest(text), self.assertRaisesRegex(AssertionError, complaint):
                self.follow(Path(self.folder, self.write("page.md", text)))
