"""Changes to other packages that are undone together."""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Callable
from typing import Any


class Patches(contextlib.ExitStack):
    def set(self, owner: Any, name: str, value: Any) -> None:
        if name in vars(owner):
            self.callback(setattr, owner, name, vars(owner)[name])
        else:
            self.callback(delattr, owner, name)
        setattr(owner, name, value)

    def set_variable(self, name: str, value: str) -> None:
        """In the environment."""
        if name in os.environ:
            self.callback(os.environ.__setitem__, name, os.environ[name])
        else:
            self.callback(os.environ.pop, name, None)
        os.environ[name] = value

    def wrap(self, owner: Any, name: str, wrapper: Callable[..., Any]) -> None:
        """Replaces a function or method by `wrapper`, whose first argument is the original."""
        original = getattr(owner, name)

        @functools.wraps(original)
        def replacement(*args: Any, **kwargs: Any) -> Any:
            __tracebackhide__ = True
            return wrapper(original, *args, **kwargs)

        self.set(owner, name, replacement)
