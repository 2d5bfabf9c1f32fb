"""A session: the time for which Triton's launches go to one emulator, and what becomes of their reports.

Sessions nest, and the innermost gets the launches of every thread. The outermost patches Triton and PyTorch.
"""

from __future__ import annotations

import contextlib
import dataclasses
import importlib.util
import os
import warnings
import weakref
from collections.abc import Iterator
from typing import Any

from . import _native
from ._device import Device, Settings
from ._reports import Doubt, Error, Finding, Pattern, Report

_open: list[Session] = []


def current() -> Session:
    if not _open:
        raise _native.SetupError("no emulator is running: use `pytest --gpuharness`, or `with gpuharness.emulate()`")
    return _open[-1]


class Expectation:
    """What `expect` yields. `findings` are the matches so far, and the fields of the first are attributes."""

    def __init__(self, pattern: Pattern) -> None:
        self.pattern = pattern
        self.findings: list[Report] = []

    def __getattr__(self, name: str) -> Any:
        if name in {field.name for field in dataclasses.fields(Report)} and self.findings:
            return getattr(self.findings[0], name)
        raise AttributeError(name)


# These reach into the sessions that are opened inside them.
_allowances: list[Pattern] = []
_expectations: list[Expectation] = []


class Session:
    """What `emulate` yields. It counts its `launches`, and the findings that were `allowed`."""

    def __init__(self, settings: Settings) -> None:
        self.device = Device(settings)
        self.launches = 0
        self.allowed = 0
        self.captures: list[str] = []
        # What Triton keeps for a device: each kernel's compiled forms, and each autotuner's choices.
        self.compiled: dict[int, Any] = {}
        self.tuned: weakref.WeakKeyDictionary[Any, Any] = weakref.WeakKeyDictionary()
        self._raised: list[Finding | Error] = []

    def begin_test(self) -> None:
        """Makes what follows independent of what came before, so that a test ends alike when it runs alone."""
        self.device.begin_test()
        self.tuned.clear()

    def launch(self, request: _native.Request) -> None:
        __tracebackhide__ = True
        reports, messages = self.device.launch(request)
        is_refused = any(_native.class_of(report.kind) == "error" for report in reports)
        self.launches += not is_refused
        captures = [message for message in messages if message.startswith("captured ")]
        self.captures += captures
        left = self._judge(reports)
        if left:
            left[-1] = dataclasses.replace(left[-1], text="\n  ".join([left[-1].text, *captures]))
            raised = (Error if _native.class_of(left[0].kind) == "error" else Finding)(left)
            self._raised.append(raised)
        for message in messages:
            if message not in captures:
                warnings.warn(message.removeprefix("warning: "), Doubt, stacklevel=1)
        if left:
            raise raised

    def _judge(self, reports: list[Report]) -> list[Report]:
        """Those of one launch's reports that are neither expected nor allowed."""
        left, is_expected = [], False
        for report in reports:
            waiting = [expectation for expectation in _expectations if expectation.pattern.matches(report)]
            for expectation in waiting:
                expectation.findings.append(report)
            if waiting:
                is_expected = True
            elif objection := self._apply_allowances(report):
                left.append(objection)
        if is_expected and not self.device.settings.strict:
            return [report for report in left if _native.class_of(report.kind) != "finding"]
        return left

    def _apply_allowances(self, report: Report) -> Report | None:
        if _native.class_of(report.kind) != "finding":
            return report
        note = ""
        for pattern in _allowances:
            if pattern.matches(report):
                varying = pattern.varying_field(report)
                if not varying:
                    self.allowed += 1
                    return None
                note = f"\n  allow({pattern}) names one {varying}, but this finding stands for several"
        return dataclasses.replace(report, text=report.text + note)

    def explain(self, failure: BaseException) -> None:
        """Adds the findings that were caught on the way to another failure, of which they are the likely cause."""
        caught = [error for error in self._take_swallowed() if error not in (failure, failure.__context__)]
        if caught:
            failure.__dict__.setdefault("__notes__", []).extend(f"caught earlier: {error}" for error in caught)

    def _take_swallowed(self) -> list[Finding | Error]:
        raised, self._raised = self._raised, []
        return [error for error in raised if _is_swallowed(error)]

    def raise_swallowed(self) -> None:
        """Raises again what was caught by code that did not name its class, as a fallback's `except Exception` does."""
        __tracebackhide__ = True
        for error in self._take_swallowed():
            last = error.findings[-1]
            note = "\n  this was raised at the launch, and then caught; use gpuharness.expect or gpuharness.allow"
            error.findings[-1] = dataclasses.replace(last, text=last.text + note)
            raise error


def _is_swallowed(error: Finding | Error) -> bool:
    catcher = error.__traceback__.tb_frame if error.__traceback__ else None
    if catcher and type(error).__name__ in catcher.f_code.co_names:
        return False
    if catcher and catcher.f_globals.get("__name__") == "unittest.case":  # which has failed the test
        return False
    # A GPU refuses a bad launch too, and a test may count on that.
    return isinstance(error, Finding) or error.kind == "unsupported"


@contextlib.contextmanager
def open_session(settings: Settings) -> Iterator[Session]:
    with contextlib.ExitStack() as stack:
        session = Session(settings)
        stack.callback(session.device.close)
        is_outermost = not _open
        _open.append(session)
        stack.callback(_open.remove, session)
        from . import _versions

        _versions.require_triton()
        from . import _triton

        if is_outermost and importlib.util.find_spec("torch"):
            from . import _torch

            stack.enter_context(_torch.patched())
        if is_outermost:
            stack.enter_context(_triton.patched())
        _triton.forget_device()
        stack.callback(_triton.forget_device)
        yield session


@contextlib.contextmanager
def emulate(
    arch: str | int | None = None,
    *,
    seed: int | None = None,
    strict: bool | None = None,
    capture: str | os.PathLike[str] | None = None,
) -> Iterator[Session]:
    """Runs Triton's launches on the emulator, and makes PyTorch's "cuda" the CPU. A finding raises `Finding`.

    The arguments are as the program's flags. What is left out is that of the enclosing session, if there is one.
    """
    __tracebackhide__ = True
    given: dict[str, Any] = {
        "arch": None if arch is None else str(arch),
        "seed": seed,
        "strict": strict,
        "capture": None if capture is None else os.path.abspath(capture),
    }
    outer = _open[-1] if _open else None
    inherited = outer.device.settings if outer else Settings()
    settings = dataclasses.replace(inherited, **{key: value for key, value in given.items() if value is not None})
    with open_session(settings) as session:
        try:
            yield session
        finally:
            if outer:
                outer.launches += session.launches
                outer.allowed += session.allowed
                outer.captures += session.captures
    session.raise_swallowed()


@contextlib.contextmanager
def allow(kind: str | None = None, **fields: Any) -> Iterator[None]:
    """Accepts the matching findings of the launches inside it. With no emulator running it does nothing."""
    pattern = Pattern(kind, **fields)
    if kind and _native.class_of(kind) != "finding":
        raise ValueError(f"{kind} ends a launch, so it cannot be allowed; use gpuharness.expect")
    _allowances.append(pattern)
    try:
        yield
    finally:
        _allowances.remove(pattern)


@contextlib.contextmanager
def expect(kind: str | None = None, **fields: Any) -> Iterator[Expectation]:
    """Fails unless a launch inside it has a matching report. Under pytest, with no emulator, it skips the test."""
    __tracebackhide__ = True
    expectation = Expectation(Pattern(kind, **fields))
    if not _open and "PYTEST_CURRENT_TEST" in os.environ:
        import pytest

        pytest.skip(f"only --gpuharness can detect {expectation.pattern}")
    current()
    _expectations.append(expectation)
    try:
        yield expectation
    finally:
        _expectations.remove(expectation)
    if not expectation.findings:
        message = f"expected a report with {expectation.pattern}, but there was none"
        raise Finding([Report("not_found", message, f"not_found: {message}")])
