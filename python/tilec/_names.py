"""The language's built-in names, and what stands for a name in Python."""

from __future__ import annotations

import sys
from dataclasses import dataclass
from typing import NoReturn

from tilec import _native
from tilec._types import TYPES

BUILT_IN = frozenset(_native.list_builtins())

# Their functions are not in the language, though they may share a name with one that is.
FOREIGN_LIBRARIES = sys.stdlib_module_names | {"cupy", "jax", "numpy", "scipy", "tilec", "torch", "triton"}

# What to write for a name that a Triton user will try on the package.
INSTEAD = {
    "jit": "'@tilec.kernel' on a kernel, and nothing on a helper",
    "autotune": "candidates as defaults, as in 'BM: const = tune(128, 64)'",
    "Config": "candidates as defaults, as in 'BM: const = tune(128, 64)'",
    "heuristics": "plain arithmetic before the 'grid' loop",
    "constexpr": "'const'",
    "next_power_of_2": "the size itself, since a tile may have any",
} | {each.foreign_name: f"'tilec.{each.name}'" for each in TYPES}


class Name:
    """Takes part in any expression of a kernel's signature. The compiler reads the text, and never sees the result."""

    def __init__(self, text: str = "", candidates: tuple[object, ...] = ()) -> None:
        self.text = text  # Empty for the result of an expression.
        self.candidates = candidates  # For the result of `tune`.

    def __repr__(self) -> str:
        return self.text or "<an expression of the tile language>"

    def _combine(self, /, *args: object, **kwargs: object) -> Name:
        return Name()

    def __call__(self, /, *args: object, **kwargs: object) -> Name | int:
        """`cdiv` also serves ordinary Python."""
        match self.text, args:
            case "cdiv", (int(dividend), int(divisor)) if divisor:
                return -(-dividend // divisor)
            case "tune", _:
                return Name(candidates=args)
        return Name()

    __getitem__ = __or__ = __ror__ = __neg__ = _combine
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = _combine
    __floordiv__ = __rfloordiv__ = __mod__ = __rmod__ = _combine
    __iter__ = None  # Else `__getitem__` would make it an endless sequence.


@dataclass(frozen=True)
class LibraryName:
    """A function of the standard library, as `tilec.std` gives it."""

    module: str
    name: str

    def __call__(self, /, *args: object, **kwargs: object) -> NoReturn:
        raise TypeError(f"only a kernel can call std.{self.module}.{self.name}; for Python, there is tilec.ops")
