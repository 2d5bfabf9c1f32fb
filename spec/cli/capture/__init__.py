"""Builds the programs and libraries in this folder."""

import os
import shutil
import subprocess
from pathlib import Path

from support import TOOLKIT

SOURCES = Path(__file__).resolve().parent
# A folder where what nvcc builds is kept for the next run. scripts/test has one for its plain and its sanitized run.
KEPT = os.environ.get("KEPT_PROGRAMS")


def nvcc(*words):
    subprocess.run([Path(TOOLKIT or "/usr/local/cuda") / "bin/nvcc", "-arch=compute_80", *words], check=True)


def compile_object(source, output, *flags):
    kept = Path(KEPT or output.parent, "".join([source, *flags, ".o"]))
    if not kept.exists():
        nvcc(*flags, "-g", "-lineinfo", "-Xcompiler", "-fPIC", "-c", SOURCES / source, "-o", kept)
    shutil.copy(kept, output)
