"""The language's built-in names, and what stands for a name in Python."""

from __future__ import annotations

import sys

from tilec._types import BY_NAME, TYPES

BUILT_IN = frozenset(
    BY_NAME.keys()
    | {"Tensor", "Out", "InOut", "Peers", "const", "tune", "grid", "int", "i4", "u4", "inf", "nan"}
    | {"range", "static_range", "tiles", "span", "reversed", "len", "processors", "rank", "world", "print"}
    | {"zeros", "full", "arange", "pad", "trim", "broadcast", "permute", "reshape", "flip", "cat", "stack", "gather"}
    | {"where", "maximum", "minimum", "clamp", "abs", "fma", "div", "cdiv", "mulhi", "floor", "ceil", "round", "isnan"}
    | {"exp", "exp2", "log", "log2", "log1p", "sqrt", "rsqrt", "sin", "cos", "tanh", "erf", "sigmoid", "dot"}
    | {"sum", "prod", "max", "min", "any", "all", "argmax", "argmin", "reduce", "cumsum", "cumprod", "scan", "sort"}
    | {"load", "store", "scratch", "signal", "wait"}
    | {f"atomic_{kind}" for kind in ("add", "max", "min", "and", "or", "xor", "xchg", "cas")}
)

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
