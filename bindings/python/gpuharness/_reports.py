"""The core's reports as Python objects, and the patterns by which `expect` and `allow` name them."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

from ._native import class_of


@dataclass(frozen=True)
class Report:
    """A finding, fault or error, with the fields that it has in Lua. What is not known is None."""

    kind: str
    message: str
    text: str = ""  # all of it, as users read it
    where: str | None = None
    kernel: str | None = None
    config: str | None = None
    file: str | None = None
    line: int | None = None
    callers: tuple[tuple[str | None, int], ...] = ()
    buffer: str | None = None
    space: str | None = None
    element: int | None = None
    byte_offset: int | None = None
    block: tuple[int, int, int] | None = None
    thread: tuple[int, int, int] | None = None
    count: int = 0
    varies: tuple[str, ...] = ()  # the fields in which the accesses that it stands for differ
    other: Report | None = None

    def __str__(self) -> str:
        return self.text

    @staticmethod
    def from_json(value: Mapping[str, Any]) -> Report:
        def convert(item: Any) -> Any:
            if isinstance(item, list):
                return tuple(map(convert, item))
            return Report.from_json(item) if isinstance(item, dict) else item

        return Report(**{key: convert(item) for key, item in value.items()})


class _Raised(Exception):
    """Prints all its reports, and has the fields of the first."""

    def __init__(self, reports: Sequence[Report]) -> None:
        super().__init__(reports)
        self.findings = list(reports)

    def __str__(self) -> str:
        return "\n".join(map(str, self.findings))

    def __getattr__(self, name: str) -> Any:
        if name in {field.name for field in fields(Report)}:
            return getattr(self.findings[0], name)
        raise AttributeError(name)


class Finding(_Raised, AssertionError):
    """A launch had findings or a fault. `findings` lists them, and the first one's fields are attributes."""

    __module__ = "gpuharness"


class Error(_Raised, RuntimeError):
    """The emulator refused a launch, for example as `invalid_launch` or `unsupported`."""

    __module__ = "gpuharness"


class Doubt(UserWarning):
    """Something that is often a bug and sometimes meant, or a check that had to give up."""

    __module__ = "gpuharness"


_FIELD_TYPES: dict[str, type | tuple[type, ...]] = {
    **dict.fromkeys(["kind", "message", "where", "kernel", "config", "buffer", "space"], str),
    **dict.fromkeys(["line", "element", "byte_offset", "count"], int),
    **dict.fromkeys(["block", "thread"], (tuple, list)),
    "file": (str, os.PathLike),
    "other": dict,
}
_OFFSET_IN_WORDS = re.compile(r"(^| )[+-] \d|just (past|before)|\d bytes? (past|before)")


def _path_matches(path: str | None, ending: str) -> bool:
    # Reports give a path below the working directory without that part.
    return path is not None and (os.path.abspath(path) == os.path.abspath(ending) or f"/{path}".endswith(f"/{ending}"))


class Pattern:
    """Some fields of a report. They match as docs/faults.md says of gpu.expect and gpu.allow."""

    def __init__(self, kind: str | None = None, **wanted: Any) -> None:
        self.fields = {key: value for key, value in {"kind": kind, **wanted}.items() if value is not None}
        if not self.fields:
            raise TypeError("name a kind or a field of the finding")
        for key, value in self.fields.items():
            if key not in _FIELD_TYPES:
                raise TypeError(f"a field must be one of {', '.join(sorted(_FIELD_TYPES))}, but is {key!r}")
            if not isinstance(value, _FIELD_TYPES[key]):
                raise TypeError(f"{key} cannot be {value!r}")
        if kind is not None and not class_of(kind):
            raise ValueError(f"{kind!r} is no kind of report, as 'oob_read' and 'data_race' are")
        self.other = Pattern(**self.fields["other"]) if "other" in self.fields else None

    def __str__(self) -> str:
        return ", ".join(f"{key}={value!r}" for key, value in self.fields.items())

    def matches(self, report: Report) -> bool:
        return all(self._field_matches(key, report) for key in self.fields)

    def _field_matches(self, key: str, report: Report) -> bool:
        if key in ("line", "file") and "line" in self.fields:
            file = self.fields.get("file")
            return any(
                line == self.fields["line"] and (file is None or _path_matches(path, os.fspath(file)))
                for path, line in [(report.file, report.line), *report.callers]
            )
        actual, wanted = getattr(report, key), self.fields[key]
        if actual is None:
            return False
        if key == "other":
            return self.other is not None and self.other.matches(actual)
        if key in ("message", "config"):
            return wanted in actual
        if key in ("file", "where"):
            return _path_matches(actual, os.fspath(wanted))
        if key in ("block", "thread"):
            return bool(actual[: len(wanted)] == tuple(wanted))
        return bool(wanted == actual or key == "buffer" and wanted in actual.split("/"))

    def varying_field(self, report: Report) -> str | None:
        """A field that this names, and in which the accesses that the report stands for differ."""
        for key in report.varies:
            if key in self.fields:
                return key
        if self.other and report.other:
            for key in report.varies + report.other.varies:
                if key in self.other.fields:
                    return f"other.{key}"
        names_offset = _OFFSET_IN_WORDS.search(self.fields.get("message", ""))
        return "offset" if names_offset and "element" in report.varies else None
