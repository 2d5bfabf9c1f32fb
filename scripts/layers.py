"""Checks the product's sources against cmake/layers.txt, for `scripts/lint layers`.

Usage: layers.py BUILD_FOLDER. With GPUHARNESS_UPDATE=1 it rewrites the table in docs/architecture.md.
"""

import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path, PurePosixPath

ROOT = Path(__file__).resolve().parents[1]
PRODUCT = ("bindings", "runtime", "kernels")
SOURCE_SUFFIXES = {".c", ".h", ".cu", ".cuh", ".lua"}

# Folders whose headers are their own, with a pattern for those that others may include.
PRIVATE = {"runtime/core/": r"runtime/core/[^/]+", "runtime/emu/": None, "runtime/cuda/": r"runtime/cuda/card\.h"}
# Other projects' headers, and the only folders that may include them.
CONFINED = {
    r"(.*/)?(lua|lauxlib|lualib)\.h": ("bindings/lua/", "bindings/cli/"),
    r"(cuda|cuda_runtime\w*|cudaTypedefs|driver_types)\.h": ("runtime/cuda/", "bindings/cuda/"),
}
PROGRAM_MODULES = "bindings/cli/"
# Nothing of ours links with this folder. It defines the names of NVIDIA's runtime, which the CUDA backend calls.
FRONT = "bindings/cuda/front/"


class Layers:
    def __init__(self, text):
        lines = [line.split(": ", 1) for line in text.splitlines() if line and not line.startswith("#")]
        self.rows = [(places.split(), job) for places, job in lines]

    def depth(self, file):
        """How far below the top the file's layer is, or None."""
        path = PurePosixPath(file)
        for matches in (path.match, lambda place: str(path.parent) == place):
            for depth, (places, _) in enumerate(self.rows):
                if any(map(matches, places)):
                    return depth
        return None

    def is_upward(self, user, used):
        depths = self.depth(user), self.depth(used)
        return None not in depths and depths[1] < depths[0]

    def table(self):
        rows = [f"| {', '.join(f'`{place}`' for place in places)} | {job} |\n" for places, job in self.rows]
        return "| Layer | Job |\n|---|---|\n" + "".join(rows)


def sources_in(root):
    paths = [path for top in PRODUCT for path in (root / top).rglob("*") if path.suffix in SOURCE_SUFFIXES]
    return {str(path.relative_to(root)): path.read_text() for path in sorted(paths)}


def objects_in(build):
    """The object file of each source, leaving out the copies that tests and the installed program compile."""
    objects = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"])
        source, output = Path(entry["file"]).resolve(), Path(entry["directory"], words[words.index("-o") + 1]).resolve()
        if output.relative_to(build).parts[0] in PRODUCT and not source.is_relative_to(build):
            objects[str(source.relative_to(ROOT))] = output
    return objects


def symbols(path, which):
    words = ["nm", "--portability", "--extern-only", which, path]
    return [line.split()[0] for line in subprocess.check_output(words, text=True).splitlines()]


def bad_calls(layers, objects):
    linked = {source: path for source, path in objects.items() if not source.startswith(FRONT)}
    homes = {name: source for source, path in linked.items() for name in symbols(path, "--defined-only")}
    for source, path in objects.items():
        for name in symbols(path, "--undefined-only"):
            if name in homes and layers.is_upward(source, homes[name]):
                yield f"{source}: uses {name}, which {homes[name]} defines above it"


def bad_includes(layers, sources, source):
    for written in re.findall(r'^\s*#\s*include\s*["<](.+?)[">]', sources[source], re.MULTILINE):
        beside = os.path.normpath(PurePosixPath(source).parent / written)
        header = beside if beside in sources else written
        if layers.is_upward(source, header):
            yield f"{source}: includes {header}, which is above it"
        for folder, public in PRIVATE.items():
            is_public = public and re.fullmatch(public, header)
            if header.startswith(folder) and not source.startswith(folder) and not is_public:
                yield f"{source}: includes {header}, which is private to {folder}"
        for pattern, folders in CONFINED.items():
            if re.fullmatch(pattern, header) and not source.startswith(folders):
                yield f"{source}: includes {header}, which belongs in {' and '.join(folders)}"


def bad_requires(layers, sources, source):
    for module in re.findall(r'\brequire\s*\(?"([\w.]+)"', sources[source]):
        in_lua = PROGRAM_MODULES + module.replace(".", "/") + ".lua"
        for file in sources:
            if (file == in_lua or file.endswith(f"/{module}.d.lua")) and layers.is_upward(source, file):
                yield f"{source}: requires {module}, which is above it"


def problems(layers, sources, objects):
    for source in sources:
        if layers.depth(source) is None:
            yield f"{source}: is in no layer of cmake/layers.txt"
        if source.endswith(".c") and source not in objects:
            yield f"{source}: is not built, so its calls cannot be checked"
        yield from bad_includes(layers, sources, source)
        if source.startswith(PROGRAM_MODULES):
            yield from bad_requires(layers, sources, source)
    yield from bad_calls(layers, objects)


def stale_places(layers):
    for places, _ in layers.rows:
        yield from (f"cmake/layers.txt: there is no {place}" for place in places if not any(ROOT.glob(place)))


def stale_table(layers):
    page = ROOT / "docs/architecture.md"
    before, table, after = re.split(r"(\| Layer \| Job \|\n(?:\|.*\n)*)", page.read_text())
    if os.environ.get("GPUHARNESS_UPDATE"):
        page.write_text(before + layers.table() + after)
    elif table != layers.table():
        yield "docs/architecture.md: its table is not that of cmake/layers.txt; run again with GPUHARNESS_UPDATE=1"


def missed_plants(layers):
    """Runs the check on a small tree with one offence of each kind, and a downward call, which is none."""
    plants = {
        "bindings/lua/high.c": ("void low(void); void high(void) { low(); }", None),
        "runtime/base/low.c": ("void high(void); void low(void) { high(); }", "uses high"),
        "runtime/base/up.h": ('#include "runtime/backend.h"', "is above it"),
        "bindings/lua/core.h": ('#include "runtime/core/state/state.h"', "is private"),
        "runtime/triton/emu.h": ('#include "runtime/emu/lanes.h"', "is private"),
        "runtime/data/script.h": ("#include <lua.h>", "belongs in"),
        "runtime/ptx/driver.h": ("#include <cuda_runtime_api.h>", "belongs in"),
        "runtime/unlisted/file.h": ("", "in no layer"),
        "bindings/cli/commands/high.lua": ("", None),
        "bindings/cli/common/low.lua": ('require "commands.high"', "requires commands.high"),
    }
    sources = {source: text for source, (text, _) in plants.items()}
    with tempfile.TemporaryDirectory() as folder:
        objects = {source: Path(folder, Path(source).stem + ".o") for source in sources if source.endswith(".c")}
        for source, path in objects.items():
            subprocess.run(["cc", "-c", "-xc", "-", "-o", path], input=sources[source], text=True, check=True)
        found = list(problems(layers, sources, objects))
    for source, (_, expected) in plants.items():
        said = " ".join(problem for problem in found if problem.startswith(source))
        if expected not in said if expected else said:
            yield f"the check itself is broken: of the planted {source} it says {said or 'nothing'}"


def main(build):
    layers = Layers((ROOT / "cmake/layers.txt").read_text())
    found = [*missed_plants(layers), *stale_places(layers), *stale_table(layers),
             *problems(layers, sources_in(ROOT), objects_in(Path(build).resolve()))]
    sys.exit("\n".join(found) or 0)


if __name__ == "__main__":
    main(*sys.argv[1:])
