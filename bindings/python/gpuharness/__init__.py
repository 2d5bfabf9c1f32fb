"""Runs Triton's kernels on gpuharness's PTX emulator, which checks every access. See docs/pytest.md."""

from ._native import SetupError
from ._reports import Doubt, Error, Finding, Report
from ._session import Expectation, Session, allow, emulate, expect

__all__ = ["Doubt", "Error", "Expectation", "Finding", "Report", "Session", "SetupError", "allow", "emulate", "expect"]
