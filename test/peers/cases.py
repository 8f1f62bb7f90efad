"""What a case of emit_triton.py is made of."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
RANDOM = np.random.default_rng(0)
E2M1 = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6, -0, -0.5, -1, -1.5, -2, -3, -4, -6])
PLAIN_TYPES = {"i8": np.int8, "i16": np.int16, "i32": np.int32, "i64": np.int64}
PLAIN_TYPES |= {"fp16": np.float16, "fp32": np.float32, "fp64": np.float64}
# The bits of the fraction, and the bias of the exponent.
SMALL_FLOATS = {"fp8e4nv": (3, 7), "fp8e4b8": (3, 8), "fp8e5": (2, 15), "fp8e5b16": (2, 16)}


@dataclass
class Buffer:
    """A tensor in Triton's type `element`, passed by a descriptor if it has a `box`."""

    element: str
    bits: Array
    box: tuple[int, ...] = ()


@dataclass
class Case:
    kernel: Any
    arguments: dict[str, Buffer | int]
    constants: dict[str, Any]
    expected: Array
    programs: int = 1
    options: dict[str, Any] = field(default_factory=dict)
    tolerance: float = 0
    # Says that tensors are under 2 GB, so that Triton uses AMD's buffer instructions and not its global ones.
    is_small: bool = True
    # Has Triton load straight to LDS on gfx942 too.
    loads_to_lds: bool = False


def encode(values: Array, element: str) -> Array:
    """The bits of values that `element` holds exactly. 8-bit floats must be zero or normal."""
    if element in PLAIN_TYPES:
        return values.astype(PLAIN_TYPES[element])
    words = values.astype(np.float32).view(np.uint32)
    if element == "bf16":
        return (words >> 16).astype(np.uint16)
    fraction, bias = SMALL_FLOATS[element]
    codes = (words >> 31 << 7) | (((words & 0x7FFFFFFF) >> (23 - fraction)) - ((127 - bias) << fraction))
    return np.where(values == 0, 0, codes).astype(np.uint8)


def make_buffer(values: Array, element: str) -> Buffer:
    return Buffer(element, encode(values, element))
