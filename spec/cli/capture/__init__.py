"""Builds the programs and libraries in this folder."""

import subprocess
from pathlib import Path

from support import TOOLKIT

SOURCES = Path(__file__).resolve().parent


def nvcc(*words):
    subprocess.run([Path(TOOLKIT or "/usr/local/cuda") / "bin/nvcc", "-arch=compute_80", *words], check=True)
