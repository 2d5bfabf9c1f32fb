"""The Triton functions that no launch needed. They have no code to count in, and must still count as not run."""

from __future__ import annotations

import dis
import gc
import os
from pathlib import Path

from ._native import IdleLine

# The file, the name, the lines, and whether Triton has compiled it. xdist can carry this from its workers.
Function = tuple[str, str, tuple[int, ...], bool]


def list_functions() -> list[Function]:
    """Leaves out those defined within a call: an earlier copy may have run, and be gone."""
    from triton.runtime.jit import JITFunction

    found = []
    for jitted in gc.get_objects():
        if not issubclass(type(jitted), JITFunction) or "<locals>" in jitted.fn.__qualname__:
            continue
        code = jitted.fn.__code__
        if os.path.isfile(code.co_filename) and not (jitted.fn.__module__ or "").startswith("triton."):
            lines = sorted({code.co_firstlineno, *(line for _, line in dis.findlinestarts(code) if line)})
            found.append((os.path.realpath(code.co_filename), code.co_name, tuple(lines), jitted.hash is not None))
    return found


def idle_lines(functions: list[Function], root: Path) -> list[IdleLine]:
    """Of the project's own files, and of others that have a function in use."""
    used = {(file, lines) for file, _, lines, is_used in functions if is_used}
    files = {file for file, _ in used}
    root = root.resolve()

    def is_own(path: Path) -> bool:
        return path.is_relative_to(root) and not {"site-packages", "dist-packages"} & {*path.relative_to(root).parts}

    return [
        IdleLine(os.fsencode(file), name.encode() if line == lines[0] else None, line)
        for file, name, lines, _ in functions
        if (file, lines) not in used and (file in files or is_own(Path(file)))
        for line in lines
    ]
