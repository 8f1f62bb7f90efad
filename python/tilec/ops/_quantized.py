"""Products in 8 and 4 bits, and the quantisers that feed them."""

from typing import NoReturn

import torch
from torch import Tensor

from tilec._standard import standard
from tilec.ops._matmul import add_rows, matmul
from tilec.ops._operator import operator
from tilec.ops._shapes import as_rows

scaled_kernel = standard("scaled_matmul", "scaled_matmul")
block_scaled_kernel = standard("scaled_matmul", "block_scaled_matmul")
rows_kernel = standard("scaled_matmul", "quantize_rows")
blocks_kernel = standard("scaled_matmul", "quantize_blocks")
int4_kernel = standard("int4_matmul", "int4_matmul")
expand_int4_kernel = standard("_int4_weights", "expand_int4")
quantize_int4_kernel = standard("int4_matmul", "quantize_int4")
fp4_kernel = standard("fp4_matmul", "fp4_matmul")
expand_fp4_kernel = standard("fp4_matmul", "expand_fp4")
quantize_fp4_kernel = standard("fp4_matmul", "quantize_fp4")

# The weights that share a scale, and its type.
FP4_FORMATS = {"mxfp4": (32, torch.uint8), "nvfp4": (16, torch.float8_e4m3fn)}


def fits(scale: Tensor, shape: tuple[int, int]) -> bool:
    """Whether `scale` has one element or `shape`, which is a row or a column."""
    return bool(scale.numel() == 1 or scale.shape == shape or scale.shape == (shape[0] * shape[1],))


def refuse_gradient(function: str, argument: str) -> NoReturn:
    raise RuntimeError(
        f"error: '{function}' has no gradient for '{argument}', since quantised values have none; detach it, or "
        "train with 'matmul'"
    )


def scaled_backward(grad: Tensor, needs: tuple[bool, ...]) -> tuple[Tensor | None, ...]:
    for name, is_needed in zip(("a", "b", "a_scale", "b_scale"), needs, strict=False):
        if is_needed:
            refuse_gradient("scaled_matmul", name)
    return None, None, None, None, add_rows(grad)


@operator(backward=scaled_backward, derive=True)
def scaled_matmul(
    a: Tensor,
    b: Tensor,
    a_scale: Tensor,
    b_scale: Tensor,
    bias: Tensor | None = None,
    out_dtype: torch.dtype = torch.bfloat16,
    fast_accumulate: bool = False,
) -> Tensor:
    """`(a * a_scale) @ (b * b_scale) + bias`, for 8-bit matrices of [M, K] and [K, N] with float32 scales.

    Each scale is one number, or they have the shapes [M, 1] and [1, N]. Or else they are for blocks, and have the
    shapes [M, K / 128] and [K / 128, N / 128], rounded up. `fast_accumulate` leaves the sums of 8-bit floats in the
    tensor cores, which keep about 14 bits of them; blocks have no use for it.
    """
    if a.ndim != 2 or b.ndim != 2:
        raise ValueError(f"error: '{'b' if a.ndim == 2 else 'a'}' must be a matrix")
    rows, columns = a.shape[0], b.shape[1]
    if not fits(a_scale, (rows, 1)) or not fits(b_scale, (1, columns)):
        return block_scaled_kernel(a, b, a_scale, b_scale, None, bias, U=out_dtype)
    scales = a_scale.reshape(-1).expand(rows), b_scale.reshape(-1).expand(columns)
    return scaled_kernel(a, b, *scales, None, bias, "fast" if fast_accumulate else "full", U=out_dtype)


@operator(backward=lambda grad: refuse_gradient("quantize", "x"))
def quantize(x: Tensor, dtype: torch.dtype = torch.float8_e4m3fn, block: str = "row") -> tuple[Tensor, Tensor]:
    """A matrix of 8-bit floats or int8, and float32 scales that take it back to about `x`.

    There is a scale for each `block`: "row", "1x128" or "128x128".
    """
    if block == "row":
        scale = x.new_empty((*x.shape[:1], 1), dtype=torch.float32)
        return rows_kernel(x, None, scale.view(-1), Q=dtype), scale
    if block not in ("1x128", "128x128"):
        raise ValueError(f"error: 'block' must be 'row', '1x128' or '128x128', not {block!r}")
    q, scale = blocks_kernel(x, Q=dtype, rows=1 if block == "1x128" else 128)
    return q, scale


@operator(backward=lambda grad: refuse_gradient("quantize_int4", "weight"))
def quantize_int4(weight: Tensor) -> tuple[Tensor, Tensor]:
    """A `weight` of [N, K] packed for `int4_matmul`, and its scales of [K / 128, N], rounded up."""
    packed, scale = quantize_int4_kernel(weight)
    return packed, scale


@operator
def expand_int4(packed: Tensor, scale: Tensor, columns: int) -> Tensor:
    weight = scale.new_empty((packed.shape[0], columns))
    expand_int4_kernel(packed, scale, weight)
    return weight


def int4_backward(
    grad: Tensor, x: Tensor, packed: Tensor, scale: Tensor, needs: tuple[bool, ...]
) -> tuple[Tensor | None, ...]:
    if needs[2]:
        refuse_gradient("int4_matmul", "scale")
    of_x = matmul(grad, expand_int4(packed, scale, x.shape[-1])) if needs[0] else None
    return of_x, None, None, add_rows(grad) if needs[3] else None


@operator(backward=int4_backward, needed_for={"x": ()}, autocast=("x", "scale", "bias"), derive=True)
def int4_matmul(x: Tensor, packed: Tensor, scale: Tensor, bias: Tensor | None = None) -> Tensor:
    """`x @ weight.T + bias`, for a 16-bit `x` of [..., K] and what `quantize_int4` made of `weight`."""
    if x.ndim in (0, 2):
        return int4_kernel(x, packed, scale, None, bias)
    y = x.new_empty((*x.shape[:-1], *packed.shape[:1]))
    int4_kernel(as_rows(x), packed, scale, as_rows(y), bias)
    return y


@operator(backward=lambda grad: refuse_gradient("quantize_fp4", "weight"))
def quantize_fp4(weight: Tensor, format: str = "mxfp4") -> tuple[Tensor, Tensor, Tensor]:
    """A `weight` of [N, K] in "mxfp4" or "nvfp4": its codes, its blocks' scales, and a factor for the whole."""
    if format not in FP4_FORMATS:
        raise ValueError(f"error: 'format' must be 'mxfp4' or 'nvfp4', not {format!r}")
    block, dtype = FP4_FORMATS[format]
    if weight.ndim != 2 or weight.shape[1] % block:
        raise ValueError(f"error: 'weight' must be a matrix of blocks of {block}, but has shape {list(weight.shape)}")
    scale = weight.new_empty((weight.shape[0], weight.shape[1] // block), dtype=dtype)
    packed, factor = quantize_fp4_kernel(weight, scale=scale)
    return packed, scale, factor


@operator
def expand_fp4(packed: Tensor, scale: Tensor, factor: Tensor | None, dtype: torch.dtype) -> Tensor:
    weight = packed.new_empty((packed.shape[0], 2 * packed.shape[1]), dtype=dtype)
    expand_fp4_kernel(packed, scale, weight, factor)
    return weight


def fp4_backward(
    grad: Tensor, packed: Tensor, scale: Tensor, factor: Tensor | None, needs: tuple[bool, ...]
) -> tuple[Tensor | None, ...]:
    for name, is_needed in (("scale", needs[2]), ("factor", needs[3])):
        if is_needed:
            refuse_gradient("fp4_matmul", name)
    of_x = matmul(grad, expand_fp4(packed, scale, factor, grad.dtype)) if needs[0] else None
    return of_x, None, None, None, add_rows(grad) if needs[4] else None


@operator(backward=fp4_backward, autocast=("x", "bias"), derive=True)
def fp4_matmul(
    x: Tensor, packed: Tensor, scale: Tensor, factor: Tensor | None = None, bias: Tensor | None = None
) -> Tensor:
    """`x @ weight.T + bias`, for a 16-bit `x` of [..., K] and a `weight` in the form that `quantize_fp4` gives."""
    if x.ndim == 0:
        raise ValueError("error: 'x' must have at least one dimension")
    y = x.new_empty((*x.shape[:-1], *packed.shape[:1]))
    fp4_kernel(as_rows(x), packed, scale, as_rows(y), factor, bias)
    return y
