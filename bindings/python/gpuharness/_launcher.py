"""From the arguments of a compiled Triton kernel to a request for the core."""

from __future__ import annotations

import contextvars
import ctypes
import functools
import operator
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from triton.runtime.cache import get_cache_manager

from . import _native, _session, _tensors


class Candidate(NamedTuple):
    """The autotuner that is launching, the parameters that it found unwritten, and its config if that is on trial."""

    tuner: Any
    unwritten: frozenset[str]
    on_trial: Any = None

    def action_on(self, name: str) -> int:
        tuner = self.tuner
        if self.on_trial.pre_hook or tuner.user_defined_pre_hook or tuner.user_defined_post_hook:
            return _native.TUNER_RESETS
        if name in self.unwritten:
            return _native.TUNER_ZEROES_UNWRITTEN
        return _native.TUNER_RESETS if name in (*tuner.reset_to_zero, *tuner.restore_value) else _native.TUNER_IGNORES


candidate: contextvars.ContextVar[Candidate | None] = contextvars.ContextVar("candidate", default=None)

# Triton's names of types, to the core's and their sizes. The rest are single bytes.
_TYPES = {
    **{f"{sign}{bits}": (f"{sign}{bits}".encode(), bits // 8) for sign in "iu" for bits in (8, 16, 32, 64)},
    **{f"{lead}{bits}": (f"f{bits}".encode(), bits // 8) for lead in ("f", "fp") for bits in (16, 32, 64)},
    "bf16": (b"bf16", 2),
    "fp8e4nv": (b"f8e4m3", 1),
    "fp8e5": (b"f8e5m2", 1),
}
_BYTES = (b"u8", 1)
_MAX_I64 = 2**63 - 1  # ctypes would wrap what is larger
_MAX_FILE_NAME = 150  # to which Triton cuts a kernel's name
_ASSEMBLY_WITH_ADDRESS = re.compile(rb'inline_asm "[^"]*\[')


@functools.cache
def _casts_of(json_path: str) -> tuple[bool, bool]:
    """Whether the kernel makes pointers of integers, and integers of pointers."""
    code = Path(json_path).with_suffix(".ttgir").read_bytes()
    return b"tt.int_to_ptr" in code or bool(_ASSEMBLY_WITH_ADDRESS.search(code)), b"tt.ptr_to_int" in code


def _flatten(name: str, type_: Any, value: Any) -> Iterator[tuple[str, str, Any]]:
    if isinstance(type_, tuple):
        labels = [f".{field}" for field in getattr(value, "_fields", ())] or [f"[{i}]" for i in range(len(type_))]
        for label, item_type, item in zip(labels, type_, value, strict=True):
            yield from _flatten(name + label, item_type, item)
    elif type_ != "constexpr":
        yield name, type_, value


def _array_of(type_: Any, items: Any) -> Any:
    return (type_ * len(items))(*items)


class _Call:
    def __init__(self, follows_pointers: bool, gives_out_pointers: bool) -> None:
        self.has_pointers = follows_pointers or gives_out_pointers
        self.gives_out_pointers = gives_out_pointers
        self.arguments: list[_native.Argument] = []
        self.tensors: list[_native.Tensor] = []
        self.keep_alive: list[Any] = []

    def add_tensor(self, name: str, element: str, extent: _tensors.Extent) -> int:
        type_, size = _TYPES.get(element, _BYTES)
        tensor = _native.Tensor(extent.address, extent.size // size, type_, os.fsencode(name), extent.is_read_only)
        self.tensors.append(tensor)
        return len(self.tensors) - 1

    def convert(self, name: str, type_: str, value: Any) -> _native.Argument:
        if type_.startswith("tensordesc"):
            return self._descriptor(name, type_, value)
        if type_.startswith("*") and (value is None or isinstance(value, int)):
            self.has_pointers = True
            return _native.Argument(_native.INTEGER, b"u64", value or 0)
        if type_.startswith("*"):
            number = self.add_tensor(name, type_[1:].removeprefix("k"), _tensors.extent_of(value))
            if self.gives_out_pointers:
                _tensors.expose(value, f"{name} of an earlier launch")
            return _native.Argument(_native.TENSOR, None, number)
        if type_.startswith(("f", "bf")):
            return _native.Argument(_native.REAL, _TYPES[type_][0], real=float(value))
        return _native.Argument(_native.INTEGER, _TYPES.get(type_, _BYTES)[0], int(value))

    def _descriptor(self, name: str, type_: str, value: Any) -> _native.Argument:
        element = type_.partition("<")[2].partition("[")[0]
        return _native.Argument(
            _native.DESCRIPTOR,
            integer=self.add_tensor(name, element, _tensors.extent_of(value.base)),
            rank=len(value.shape),
            shape=_array_of(ctypes.c_uint64, value.shape),
            strides=_array_of(ctypes.c_uint64, value.strides),
            pads_with_nan=value.padding == "nan",
            rounds_to_tf32=getattr(value, "round_f32_to_tf32", False),
        )


class Launcher:
    """Triton makes one for a compiled kernel, and calls it for each launch."""

    def __init__(self, source: Any, metadata: Any) -> None:
        self._source, self._metadata = source, metadata

    def __call__(self, x: int, y: int, z: int, stream: int, function: Any, packed: Any, *rest: Any) -> None:
        __tracebackhide__ = True
        hook_argument, enter_hook, exit_hook, *values = rest
        if enter_hook:
            enter_hook(hook_argument)
        if x and y and z:
            self._launch((x, y, z), values)
        if exit_hook:
            exit_hook(hook_argument)

    def _launch(self, grid: tuple[int, int, int], values: list[Any]) -> None:
        __tracebackhide__ = True
        name = self._source.name
        path = get_cache_manager(self._metadata.hash).get_file(f"{name[:_MAX_FILE_NAME]}.json")
        if path is None:
            raise RuntimeError(f"{name} has been deleted from Triton's cache, from where the emulator loads it")
        call = _Call(*_casts_of(path))
        for (parameter, parameter_type), given in zip(self._source.signature.items(), values, strict=True):
            for label, type_, value in _flatten(str(parameter), parameter_type, given):
                try:
                    call.arguments.append(call.convert(label, type_, value))
                except (TypeError, ValueError) as error:
                    raise type(error)(f"argument {label} of {name}: {error}") from None
        for label, extent, owner in _tensors.reachable() if call.has_pointers else ():
            call.add_tensor(label, "u8", extent)
            call.keep_alive.append(owner)
        tuning = candidate.get()
        if tuning and tuning.on_trial:
            for tensor in call.tensors:
                tensor.tuner = tuning.action_on(os.fsdecode(tensor.name))
        config = tuning and (tuning.on_trial or getattr(tuning.tuner, "best_config", None))
        request = _native.Request(
            kernel=os.fsencode(path),
            where=os.fsencode(_tensors.caller()),
            config=os.fsencode(_describe(config)) if config else None,
            grid=_array_of(ctypes.c_int64, [max(-_MAX_I64, min(operator.index(size), _MAX_I64)) for size in grid]),
            arguments=_array_of(_native.Argument, call.arguments),
            argument_count=len(call.arguments),
            tensors=_array_of(_native.Tensor, call.tensors),
            tensor_count=len(call.tensors),
            has_pointers=call.has_pointers,
            is_trial=bool(tuning and tuning.on_trial),
        )
        _session.current().launch(request)


def _describe(config: Any) -> str:
    return ", ".join(f"{name}: {value}" for name, value in config.all_kwargs().items())
