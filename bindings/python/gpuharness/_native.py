"""The C library, as bindings/python/native/client.h declares it."""

from __future__ import annotations

import ctypes
import functools
import os
from ctypes import POINTER, c_bool, c_char_p, c_double, c_int, c_int64, c_size_t, c_uint32, c_uint64, c_void_p
from pathlib import Path

INTEGER, REAL, TENSOR, DESCRIPTOR = range(4)
TUNER_RESETS, TUNER_IGNORES, TUNER_ZEROES_UNWRITTEN = range(3)


class SetupError(RuntimeError):
    """The emulator cannot be started as it was asked to."""


class Options(ctypes.Structure):
    _fields_ = [("arch", c_char_p), ("capture", c_char_p), ("counts", c_char_p), ("is_strict", c_bool)]


class Tensor(ctypes.Structure):
    _fields_ = [
        ("data", c_void_p),
        ("count", c_uint64),
        ("type", c_char_p),
        ("name", c_char_p),
        ("is_read_only", c_bool),
        ("tuner", c_int),
    ]


class Argument(ctypes.Structure):
    _fields_ = [
        ("kind", c_int),
        ("type", c_char_p),
        ("integer", c_int64),
        ("real", c_double),
        ("rank", c_uint32),
        ("shape", POINTER(c_uint64)),
        ("strides", POINTER(c_uint64)),
        ("pads_with_nan", c_bool),
        ("rounds_to_tf32", c_bool),
    ]


class Request(ctypes.Structure):
    _fields_ = [
        ("kernel", c_char_p),
        ("where", c_char_p),
        ("config", c_char_p),
        ("grid", c_int64 * 3),
        ("arguments", POINTER(Argument)),
        ("argument_count", c_size_t),
        ("tensors", POINTER(Tensor)),
        ("tensor_count", c_size_t),
        ("has_pointers", c_bool),
        ("is_trial", c_bool),
    ]


class IdleLine(ctypes.Structure):
    _fields_ = [("file", c_char_p), ("function", c_char_p), ("line", c_uint32)]


_FUNCTIONS: dict[str, tuple[type | None, list[type]]] = {
    "open": (c_void_p, [POINTER(Options)]),
    "close": (None, [c_void_p]),
    "begin_test": (None, [c_void_p, c_uint64]),
    "launch": (None, [c_void_p, POINTER(Request)]),
    "take_news": (c_char_p, [c_void_p]),
    "describe": (c_char_p, [c_void_p]),
    "write_coverage": (None, [c_void_p, c_char_p, POINTER(IdleLine), c_size_t, c_char_p]),
    "class_of": (c_char_p, [c_char_p]),
    "interrupt": (None, [c_bool]),
    "poison": (None, [c_void_p, c_size_t]),
    "is_poison": (c_bool, [c_void_p, c_size_t]),
}


@functools.cache
def library() -> ctypes.CDLL:
    path = os.environ.get("GPUHARNESS_LIBRARY") or Path(__file__).with_name("libgpuharness-python.so")
    try:
        loaded = ctypes.CDLL(os.path.abspath(path))
    except OSError as error:
        raise SetupError(
            f"cannot load the emulator: {error}. Install the wheel, or set GPUHARNESS_LIBRARY to "
            "lib/gpuharness/libgpuharness-python.so in a build folder"
        ) from None
    for name, (result, parameters) in _FUNCTIONS.items():
        function = getattr(loaded, f"gh_python_{name}")
        function.restype, function.argtypes = result, parameters
    return loaded


def class_of(kind: str) -> str | None:
    """Whether a kind of report is an "error", a "finding" or a "fault"; None if there is no such kind."""
    name: bytes | None = library().gh_python_class_of(kind.encode())
    return name.decode() if name else None
