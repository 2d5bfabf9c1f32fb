"""Where in memory an argument lies, be it a tensor of PyTorch's or an array of NumPy's."""

from __future__ import annotations

import contextlib
import os
import sys
import threading
import weakref
from collections.abc import Iterator
from types import FrameType
from typing import Any, NamedTuple


class Extent(NamedTuple):
    """From a view's first element to the end of its last."""

    address: int
    size: int
    is_read_only: bool = False


def _is_array(value: Any) -> bool:
    numpy = sys.modules.get("numpy")
    return numpy is not None and isinstance(value, numpy.ndarray)


class Array:
    """A NumPy array with what Triton asks of a tensor. Hooks and heuristics see it as the array otherwise."""

    def __init__(self, array: Any, name: str) -> None:
        if not array.dtype.isnative:
            raise ValueError(f"{name} has the other byte order; pass {name}.astype({name}.dtype.newbyteorder())")
        if any(stride < 0 and size > 1 for size, stride in zip(array.shape, array.strides, strict=True)):
            raise ValueError(f"{name} has a negative stride, which no tensor has; pass {name}.copy()")
        self.array = array
        self.dtype = array.dtype

    def data_ptr(self) -> int:
        return int(self.array.ctypes.data)

    def zero_(self) -> None:
        self.array[...] = 0

    def clone(self) -> Any:
        return self.array.copy()

    def copy_(self, source: Any) -> None:
        self.array[...] = source

    def __getattr__(self, name: str) -> Any:
        return getattr(self.array, name)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return self.array.astype(dtype or self.dtype, copy=bool(copy))

    def __len__(self) -> int:
        return len(self.array)

    def __getitem__(self, key: Any) -> Any:
        return self.array[key]

    def __setitem__(self, key: Any, value: Any) -> None:
        self.array[key] = value


def for_triton(value: Any, name: str) -> Any:
    """The argument with each NumPy array in it wrapped."""
    if _is_array(value):
        return Array(value, name)
    if not isinstance(value, tuple):
        return value
    items = [for_triton(item, name) for item in value]
    if all(new is old for new, old in zip(items, value, strict=True)):
        return value
    return type(value)(*items) if hasattr(value, "_fields") else tuple(items)


def _span(shape: Any, strides: Any, element: int) -> int:
    return 0 if 0 in shape else element + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))


def extent_of(value: Any) -> Extent:
    if isinstance(value, Array):
        value = value.array
    if _is_array(value):
        return Extent(value.ctypes.data, _span(value.shape, value.strides, value.itemsize), not value.flags.writeable)
    torch = sys.modules.get("torch")
    if torch and isinstance(value, torch.Tensor):
        with torch._C.DisableTorchFunction():
            if value.device.type != "cpu":
                raise ValueError(f"it is on the device {value.device}, which the emulator cannot reach")
            size = _span(value.shape, value.stride(), 1) * value.element_size()
            # A storage that has been resized may no longer hold all of its views.
            held = value.untyped_storage().nbytes() - value.storage_offset() * value.element_size()
            return Extent(value.data_ptr(), max(min(size, held), 0))
    if hasattr(value, "base"):  # what triton.reinterpret makes
        return extent_of(value.base)
    raise TypeError(f"the size of a {type(value).__name__} is not known; pass a PyTorch tensor or a NumPy array")


def user_frames() -> Iterator[FrameType]:
    """The stack from the innermost frame out, without ours, Triton's and PyTorch's."""
    frame: FrameType | None = sys._getframe()
    while frame:
        if frame.f_globals.get("__name__", "").partition(".")[0] not in ("gpuharness", "triton", "torch"):
            yield frame
        frame = frame.f_back


def caller() -> str:
    for frame in user_frames():
        return f"{frame.f_code.co_filename.removeprefix(os.getcwd() + os.sep)}:{frame.f_lineno}"
    return "an unknown line"


# The views whose address has been asked for: by storage, each one's offset and size to its name.
_exposed: weakref.WeakKeyDictionary[Any, dict[tuple[int, int], str]] = weakref.WeakKeyDictionary()
_thread = threading.local()


@contextlib.contextmanager
def inside_triton() -> Iterator[None]:
    """Triton asks for each argument's address, only to see how it is aligned."""
    before, _thread.is_inside = getattr(_thread, "is_inside", False), True
    try:
        yield
    finally:
        _thread.is_inside = before


def start_of(storage: Any) -> int:
    """UntypedStorage's own method is patched to expose it."""
    return int(sys.modules["torch"]._C.StorageBase.data_ptr(storage))


def expose(value: Any, name: str) -> None:
    """Takes a tensor, or a whole storage."""
    if hasattr(value, "untyped_storage"):
        storage, extent = value.untyped_storage(), extent_of(value)
        _exposed.setdefault(storage, {}).setdefault((extent.address - start_of(storage), extent.size), name)
    elif hasattr(value, "untyped"):
        _exposed.setdefault(value, {}).setdefault((0, value.nbytes()), name)


def note_address_taken(tensor: Any) -> None:
    if not getattr(_thread, "is_inside", False):
        expose(tensor, f"data_ptr() at {caller()}")


def reachable() -> Iterator[tuple[str, Extent, Any]]:
    """What an integer may point to, each with its name and the object that keeps it alive."""
    for storage, views in list(_exposed.items()):
        for (offset, size), name in list(views.items()):
            if offset + size <= storage.nbytes():
                yield name, Extent(start_of(storage) + offset, size), storage
    # NumPy gives out an address unseen, so the callers' own arrays stand in.
    for frame in user_frames():
        for name, value in list(frame.f_locals.items()):
            for index, item in enumerate(value if type(value) in (list, tuple) else [value]):
                if _is_array(item) and not item.dtype.hasobject and min(item.strides, default=0) >= 0:
                    yield name if item is value else f"{name}[{index}]", extent_of(item), item
