"""One emulator in the C library."""

from __future__ import annotations

import ctypes
import json
import os
import threading
from dataclasses import dataclass

from . import _native
from ._reports import Report


@dataclass(frozen=True)
class Settings:
    arch: str = "sm_80"
    seed: int = 0
    strict: bool = False
    capture: str | None = None
    counts: str | None = None  # the folder in which coverage gathers


@dataclass(frozen=True)
class Card:
    name: str
    major: int
    minor: int
    memory_bytes: int
    multiprocessors: int
    max_threads: int
    max_shared_bytes: int


class Device:
    """A fault loses the core's device, so this then opens another. No tensor lives there, so only code is lost."""

    def __init__(self, settings: Settings) -> None:
        if not 0 <= settings.seed < 2**63:
            raise _native.SetupError(f"the seed must be from 0 to 2^63 - 1, but is {settings.seed}")
        self.settings = settings
        self._library = _native.library()
        self._lock = threading.Lock()
        self._open()
        self.card = Card(**json.loads(self._library.gh_python_describe(self._client)))

    def _open(self) -> None:
        texts = (self.settings.arch, self.settings.capture, self.settings.counts)
        options = _native.Options(
            *(None if text is None else os.fsencode(text) for text in texts), self.settings.strict
        )
        self._client = self._library.gh_python_open(ctypes.byref(options))
        reports, _ = self._take_news()
        if reports:
            self.close()
            raise _native.SetupError(reports[0].message)
        self._library.gh_python_begin_test(self._client, self.settings.seed)

    def close(self) -> None:
        if self._client:
            self._library.gh_python_close(self._client)
        self._client = None

    def begin_test(self) -> None:
        with self._lock:
            if self._client:
                self._library.gh_python_begin_test(self._client, self.settings.seed)

    def _take_news(self) -> tuple[list[Report], list[str]]:
        news = json.loads(self._library.gh_python_take_news(self._client))
        return [Report.from_json(report) for report in news["reports"]], news["messages"]

    def launch(self, request: _native.Request) -> tuple[list[Report], list[str]]:
        """Runs it, and returns its reports and warnings."""
        with self._lock:
            if not self._client:
                self._open()
            self._run_interruptibly(request)
            reports, messages = self._take_news()
            if any(_native.class_of(report.kind) != "finding" for report in reports):
                self.close()
            return reports, messages

    def write_coverage(self, folder: str, idle: list[_native.IdleLine], path: str) -> tuple[list[Report], list[str]]:
        """Returns what went wrong, and the summary."""
        with self._lock:
            if not self._client:
                self._open()
            lines = (_native.IdleLine * len(idle))(*idle)
            self._library.gh_python_write_coverage(
                self._client, os.fsencode(folder), lines, len(idle), os.fsencode(path)
            )
            return self._take_news()

    def _run_interruptibly(self, request: _native.Request) -> None:
        """Python runs a signal's handler only between calls of C, so another thread makes the call while this waits."""
        done = threading.Event()

        def run() -> None:
            self._library.gh_python_launch(self._client, ctypes.byref(request))
            done.set()

        thread = threading.Thread(target=run, name="gpuharness")
        try:
            thread.start()
            done.wait()
        except BaseException as error:
            if thread not in threading.enumerate() and not done.is_set():
                raise
            self._library.gh_python_interrupt(True)
            done.wait()
            self._library.gh_python_interrupt(False)
            reports, _ = self._take_news()
            self.close()
            # Where the kernel was is what explains a hang.
            error.__dict__.setdefault("__notes__", []).extend(map(str, reports))
            raise
