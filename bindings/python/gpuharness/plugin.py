"""The pytest plugin. Without --gpuharness it only declares its flags and its marker."""

from __future__ import annotations

import argparse
import contextlib
import os
import tempfile
from collections.abc import Generator
from types import TracebackType
from typing import Any

import pytest

from . import _coverage
from ._device import Settings
from ._native import SetupError
from ._reports import Error, Finding
from ._session import Session, allow, open_session

_SETTINGS = ("arch", "seed", "strict", "capture")
_COUNTS_VARIABLE = "GPUHARNESS_PYTEST_COUNTS"
_NOTHING_CHECKED = "no launch was checked: the tests that ran launched no Triton kernel"


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("gpuharness", "checking Triton kernels with no GPU").addoption
    add("--gpuharness", action="store_true", help="run Triton's launches on the emulator, with its checks")
    add("--gpuharness-arch", metavar="sm_XY", help="the architecture, such as sm_90a (default: sm_80)")
    add("--gpuharness-seed", metavar="N", type=int, help="picks the schedules, and the autotuner's choice (default: 0)")
    add("--gpuharness-strict", action="store_true", default=None, help="doubts are findings")
    add("--gpuharness-capture", metavar="DIR", help="save each launch that has a finding as a Lua scenario")
    add("--gpuharness-coverage", metavar="FILE", help="write the coverage of the kernels' lines as LCOV")


def _folder_for_counts(path: str, stack: contextlib.ExitStack) -> str:
    """xdist's workers start before they can be told anything, so they inherit the folder."""
    if "PYTEST_XDIST_WORKER" in os.environ and _COUNTS_VARIABLE in os.environ:
        return os.environ[_COUNTS_VARIABLE]
    try:
        open(path, "w").close()
    except OSError as error:
        raise SetupError(f"cannot write coverage to {path}: {error.strerror}") from None
    folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="gpuharness-"))
    os.environ[_COUNTS_VARIABLE] = folder
    stack.callback(os.environ.pop, _COUNTS_VARIABLE, None)
    return folder


def _start(config: pytest.Config, options: argparse.Namespace) -> None:
    if not getattr(options, "gpuharness", False) or config.pluginmanager.has_plugin(_Run.NAME):
        return
    given = {name: value for name in _SETTINGS if (value := getattr(options, f"gpuharness_{name}")) is not None}
    if given.get("capture"):
        given["capture"] = os.path.abspath(given["capture"])
    stack = contextlib.ExitStack()
    config.add_cleanup(stack.close)
    coverage = None if options.gpuharness_coverage is None else os.path.abspath(options.gpuharness_coverage)
    try:
        if coverage:
            given["counts"] = _folder_for_counts(coverage, stack)
        session = stack.enter_context(open_session(Settings(**given)))
    except SetupError as error:
        raise pytest.UsageError(f"--gpuharness: {error}") from None
    config.pluginmanager.register(_Run(config, session, coverage), _Run.NAME)


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    # A conftest.py may import a library that looks for a GPU.
    _start(early_config, early_config.known_args_namespace)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "gpuharness_allow(kind, **fields): accept such findings, as gpuharness.allow")
    for name in (*_SETTINGS, "coverage"):
        if getattr(config.option, f"gpuharness_{name}") is not None and not config.option.gpuharness:
            raise pytest.UsageError(f"--gpuharness-{name} needs --gpuharness")
    _start(config, config.option)


def _drop_frames_of_triton(entry: TracebackType | None) -> None:
    """So that the traceback ends at the user's launch."""
    while entry and (following := entry.tb_next):
        if following.tb_frame.f_globals.get("__name__", "").startswith("triton."):
            entry.tb_next = following.tb_next
        else:
            entry = following


class _Run:
    """The hooks of a run with --gpuharness. With xdist each process has one, and the workers send their counts."""

    NAME = "gpuharness-run"

    def __init__(self, config: pytest.Config, session: Session, coverage: str | None) -> None:
        self._config, self._session, self._coverage = config, session, coverage
        self._functions: list[_coverage.Function] = []
        self._notes: list[str] = []
        self._errors: list[str] = []

    def _phase(self, item: pytest.Item) -> Generator[None, Any, Any]:
        __tracebackhide__ = True
        with contextlib.ExitStack() as stack:
            for marker in item.iter_markers("gpuharness_allow"):
                stack.enter_context(allow(*marker.args, **marker.kwargs))
            try:
                result = yield
            except (pytest.skip.Exception, pytest.xfail.Exception):
                self._session.raise_swallowed()
                raise
            except BaseException as error:
                self._session.explain(error)
                if isinstance(error, (Finding, Error)):
                    _drop_frames_of_triton(error.__traceback__)
                raise
        self._session.raise_swallowed()
        return result

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None, Any, Any]:
        __tracebackhide__ = True
        self._session.begin_test()
        return (yield from self._phase(item))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, Any, Any]:
        __tracebackhide__ = True
        return (yield from self._phase(item))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_teardown(self, item: pytest.Item) -> Generator[None, Any, Any]:
        __tracebackhide__ = True
        return (yield from self._phase(item))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        """For a unittest.TestCase, pytest puts what that recorded, be it a skip, in place of what we raised."""
        raised = call.excinfo
        report = yield
        if raised and isinstance(raised.value, (Finding, Error)) and call.excinfo is not raised and report.skipped:
            report.outcome, report.longrepr = "failed", str(raised.value)
            vars(report).pop("wasxfail", None)
        return report

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(self) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        """A module may launch as it is imported."""
        report = yield
        try:
            self._session.raise_swallowed()
        except Exception as error:
            if not report.failed:
                report.outcome, report.longrepr = "failed", str(error)
        return report

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        launches, allowed, captures = getattr(node, "workeroutput", {}).get("gpuharness", (0, 0, []))
        self._session.launches += launches
        self._session.allowed += allowed
        self._session.captures += captures
        self._functions += getattr(node, "workeroutput", {}).get("gpuharness_functions", [])

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        ours = self._session
        if self._coverage:
            self._functions += _coverage.list_functions()
        if hasattr(self._config, "workeroutput"):
            self._config.workeroutput["gpuharness_functions"] = self._functions
            self._config.workeroutput["gpuharness"] = (ours.launches, ours.allowed, ours.captures)
            return
        modes = ("collectonly", "setuponly", "setupplan", "showfixtures", "show_fixtures_per_test")
        if not ours.launches and not any(self._config.getoption(mode, False) for mode in modes):
            self._errors.append(_NOTHING_CHECKED)
        if self._coverage and ours.device.settings.counts:
            idle = _coverage.idle_lines(self._functions, self._config.rootpath)
            failures, self._notes = ours.device.write_coverage(ours.device.settings.counts, idle, self._coverage)
            self._errors += map(str, failures)
        if self._errors and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        ours, settings = self._session, self._session.device.settings
        for capture in ours.captures:
            terminalreporter.write_line(f"gpuharness: {capture}")
        parts = [f"{ours.launches} launch{'' if ours.launches == 1 else 'es'} checked on {ours.device.card.name}"]
        parts += [f"seed {settings.seed}", *["strict"] * settings.strict]
        if ours.allowed:
            parts.append(f"{ours.allowed} finding{'' if ours.allowed == 1 else 's'} allowed")
        terminalreporter.write_line(f"gpuharness: {'; '.join(parts)}")
        for note in self._notes:
            terminalreporter.write_line(note.rstrip())
        for error in self._errors:
            terminalreporter.write_line(f"ERROR: gpuharness: {error}", red=True)
