"""PyTorch's older constructors, such as torch.LongTensor and torch.cuda.FloatTensor, which no mode sees."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

from ._patches import Patches

_NAMES = {f"{kind}Tensor" for kind in "Double Float Half BFloat16 Long Int Short Char Byte Bool".split()}


class _TensorType(type):
    """Stands in for one of those classes, which cannot be subclassed or changed."""

    original: Any
    is_cuda: bool
    place: Callable[[Any, bool], None]

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        if args and isinstance(args[0], torch.Tensor):
            return cls.original(*args, **kwargs)  # an alias, which is where its source is
        if cls.is_cuda:
            kwargs.pop("device", None)
        tensor = cls.original(*args, **kwargs)
        cls.place(tensor, cls.is_cuda)
        return tensor

    def __instancecheck__(cls, value: Any) -> bool:
        return isinstance(value, cls.original) and value.is_cuda == cls.is_cuda

    def __getattr__(cls, name: str) -> Any:
        return getattr(cls.original, name)


def patch(patches: Patches, place: Callable[[Any, bool], None]) -> None:
    """`place` says of a new tensor whether it is on the device."""

    def initialize(tensor: Any, *args: Any, **_: Any) -> None:
        if type(tensor) is torch.Tensor and not (args and isinstance(args[0], torch.Tensor)):
            place(tensor, False)

    def set_default(original: Any, type_: Any) -> None:
        is_ours = isinstance(type_, _TensorType)
        original(type_.original if is_ours else type_)
        torch.set_default_device("cuda" if is_ours and type_.is_cuda else None)

    patches.set(torch.Tensor, "__init__", initialize)
    # All of these are deprecated, so a later PyTorch may lack them.
    if hasattr(torch, "set_default_tensor_type"):
        patches.wrap(torch, "set_default_tensor_type", set_default)
    for name in _NAMES & vars(torch).keys():
        shared = {"original": getattr(torch, name), "place": place}
        for module in (torch, torch.cuda):
            own = {"__module__": module.__name__, "is_cuda": module is torch.cuda}
            patches.set(module, name, _TensorType(name, (), shared | own))
