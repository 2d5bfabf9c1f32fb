"""Reads a page of the manual, and does what its reader would. Each fenced block is one of these:

    a file      Its first line is a comment that holds only the name. Something later on the page must use it.
    console     Each `$ command` is run by bash, with the `> lines` of a REPL as its input. It must print what follows
                and exit with 0, or with N if it ends in `# exits N`. `...` stands for any text, or alone for any lines.
    lua         It must pass under `gpuharness -e`.
    diff        It changes the file that its first line names as `--- NAME`. Unless a console block follows in the same
                section, the last command must now pass.
    any other   The line above it is `<!-- checked by PATH::TEST -->`, for a test that gets it from blocks_checked_by(),
                or `<!-- checked by PATH -->`, for a script that runs each of its commands.

`<!-- given PATH as NAME -->` copies a file or folder of the repository for the examples to use.
"""

import ast
import inspect
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from support import HERE, PATIENCE

ROOT = HERE.parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]

FENCE = re.compile(r"^(?P<indent> *)(?P<mark>```+|~~~+)(?P<language>.*)\n(?P<text>(?:.*\n)*?)(?P=indent)(?P=mark)$", re.M)
FILE_NAME = re.compile(r"(?://|--|#) ([\w./-]+\.\w+)\n")
CHECKER = re.compile(r"<!-- checked by (?P<path>[^\s:]+)(::(?P<test>\w+))? -->\s*\Z")
SECONDS = re.compile(r"\b\d+(\.\d+)? ?m?s\b")


@dataclass
class Block:
    place: str
    language: str
    text: str
    prose: str  # since the block before
    section: int


def blocks_of(page):
    source = page.read_text(encoding="utf-8")
    blocks, end, section = [], 0, 0
    for fence in FENCE.finditer(source):
        prose, end = source[end:fence.start()], fence.end()
        section += bool(re.search(r"^#+ ", prose, re.M))
        line = source.count("\n", 0, fence.start()) + 1
        text = re.sub(f"(?m)^{fence['indent']}", "", fence["text"])
        blocks.append(Block(f"{page.name}:{line}", fence["language"], text, prose, section))
    if re.search("```|~~~", prose_of(page)):
        raise AssertionError(f"{page.name} has a fence that is not closed, or is inside a quote")
    return blocks


def blocks_checked_by(case):
    """The text of each block that names the running test. Unpack it, so that one too many or too few is an error."""
    own = (str(Path(inspect.getfile(type(case))).resolve().relative_to(ROOT)), case.id().rpartition(".")[2])
    return [block.text for page in PAGES for block in blocks_of(page)
            if (checker := CHECKER.search(block.prose)) and (checker["path"], checker["test"]) == own]


def require_checked(block, path, test):
    assert (ROOT / path).exists(), f"there is no {path}"
    source = (ROOT / path).read_text()
    if test:
        assert any(isinstance(node, ast.FunctionDef) and node.name == test and "= blocks_checked_by(self)" in ast.unparse(node)
                   for node in ast.walk(ast.parse(source))), f"{path} has no {test} that reads this block"
        return
    for line in block.text.splitlines():
        command = line.partition("#")[0].strip()
        assert re.search(rf"(?m)^{re.escape(command)}( \|\| .*)?$", source), f"{path} does not run `{command}`"


def prose_of(page):
    return FENCE.sub("", page.read_text(encoding="utf-8"))


def anchors_of(page):
    """As GitHub makes them."""
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
            for heading in re.findall(r"^#+ (.*)", prose_of(page), re.M)}


def links_of(page):
    return re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose_of(page)))


def matches(shown, printed):
    pattern = "".join(r"(?:.*\n)*" if line.strip() == "..." else ".*".join(map(re.escape, line.split("..."))) + "\n"
                      for line in SECONDS.sub("TIME", shown).splitlines())
    return re.fullmatch(pattern, SECONDS.sub("TIME", printed).expandtabs())


class Reader:
    """Follows one page in `folder`, and raises AssertionError where it goes wrong."""

    def __init__(self, folder, environment):
        self.folder, self.environment = Path(folder), environment
        self.last_command = None

    def follow(self, page):
        blocks = blocks_of(page)
        for position, block in enumerate(blocks):
            try:
                self.take(block, blocks[position + 1:])
            except AssertionError as problem:
                raise AssertionError(f"{block.place}: {problem}") from None

    def take(self, block, later):
        for path, name in re.findall(r"<!-- given (\S+) as (\S+) -->", block.prose):
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (shutil.copytree if (ROOT / path).is_dir() else shutil.copy)(ROOT / path, self.folder / name)
        if checker := CHECKER.search(block.prose):
            require_checked(block, checker["path"], checker["test"])
        elif block.language == "console":
            self.replay(block.text)
        elif block.language == "diff":
            self.patch(block.text)
            if not any(other.language == "console" and other.section == block.section for other in later):
                self.run(["bash", "-c", self.last_command])
        elif name := FILE_NAME.match(block.text):
            assert any(Path(name[1]).name in other.text for other in later), f"nothing uses {name[1]}"
            (self.folder / name[1]).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name[1]).write_text(block.text, encoding="utf-8")
        else:
            assert block.language == "lua", "this block is neither run nor checked; see spec/cli/manual.py"
            self.run(["gpuharness", "-e", block.text])

    def run(self, words, status=0, typed=""):
        done = subprocess.run(words, cwd=self.folder, env=self.environment, input=typed, encoding="utf-8",
                              stdout=subprocess.PIPE, stderr=subprocess.STDOUT, timeout=PATIENCE, check=False)
        assert done.returncode == status, f"{words[-1]}\nexits with {done.returncode}, not {status}:\n{done.stdout}"
        return done.stdout

    def replay(self, transcript):
        before, *steps = re.split(r"^\$ ", transcript, flags=re.M)
        assert steps and not before, "a console block starts with a command"
        for step in steps:
            self.last_command, shown = re.fullmatch(r"((?:.*\\\n)*.*)\n((?s:.*))", step).groups()
            status = re.search(r"# exits (\d+)$", self.last_command)
            typed = "".join(re.findall(r"^> (.*\n)", shown, re.M))
            printed = self.run(["bash", "-c", self.last_command], int(status[1]) if status else 0, typed)
            assert matches(re.sub(r"(?m)^> .*\n", "", shown), printed), f"{self.last_command}\nprints:\n{printed}"

    def patch(self, diff):
        heading, *lines = diff.splitlines()
        assert heading.startswith("--- "), "a diff starts with --- and the file's name"
        path = self.folder / heading[4:]
        old, new = ("".join("\n" + line[1:] for line in lines if line[:1] != sign) + "\n" for sign in "+-")
        text = path.read_text(encoding="utf-8")
        assert text.count(old) == 1, f"the diff does not fit {path.name} in just one place"
        path.write_text(text.replace(old, new), encoding="utf-8")
