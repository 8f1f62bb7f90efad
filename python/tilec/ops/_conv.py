"""Convolutions. The kernels take their channels last, so the operators inside `conv2d` do too."""

import itertools
import math
from collections.abc import Sequence
from functools import lru_cache
from numbers import Integral
from typing import Any

from torch import Tensor

from tilec._standard import standard
from tilec._torch.state import is_transforming
from tilec.ops._operator import operator

conv_kernel = standard("conv", "conv2d")
weights_kernel = standard("conv", "conv2d_weights")
pad_kernel = standard("conv", "pad_images")

Pair = Sequence[int]


def has_memory(t: Tensor) -> bool:
    """Not while torch.compile traces, when choosing tiles by extents would only make it compile for each."""
    return is_transforming() or bool(t.untyped_storage().device.type != "meta")


def round_up(count: int, step: int) -> int:
    return -(-count // step) * step


@lru_cache(maxsize=1024)
def choose_box(images: int, rows: int, columns: int, pixels: int) -> dict[str, int]:
    """The box of so many pixels that wastes the fewest at the edges. Of those, the one whose taps overlap most."""
    sides = [1 << bits for bits in range(pixels.bit_length())]
    boxes = [(pixels // (p * q), p, q) for p in sides for q in sides if p * q <= pixels]

    def cost(box: tuple[int, ...]) -> tuple[int, ...]:
        return math.prod(map(round_up, (images, rows, columns), box)), box[0], box[1] + box[2], box[1]

    return dict(zip(("BB", "BP", "BQ"), min(boxes, key=cost), strict=True))


def choose_width(count: int, most: int) -> int:
    return min(most, max(16, 1 << (count - 1).bit_length()))


def pad(t: Tensor, *shape: int) -> Tensor:
    copy = t.new_empty((t.shape[0], *shape))
    pad_kernel(t, copy, BC=choose_width(shape[2], 64))
    return copy


def align(t: Tensor) -> Tensor:
    """`t`, or a copy, whose channels are contiguous and start at multiples of 16 bytes."""
    step = max(1, 16 // t.itemsize)
    strides = (stride for size, stride in zip(t.shape[:3], t.stride(), strict=False) if size > 1)
    if t.stride(3) == 1 and all(stride % step == 0 for stride in (t.storage_offset(), *strides)):
        return t
    return pad(t, *t.shape[1:3], round_up(t.shape[3], step))[..., : t.shape[3]]


def split_by_stride(x: Tensor, stride: Pair, chunk: int) -> Tensor:
    """The form in which the kernels take images. It is a view if they are dense, and their sizes divide."""
    if max(stride) == 1:
        return align(x)[:, :, None]
    shape = tuple(map(round_up, x.shape[1:], (*stride, chunk)))
    if shape != x.shape[1:] or not x.is_contiguous():
        x = pad(x, *shape)
    return x.view(len(x), shape[0] // stride[0], stride[0], shape[1] // stride[1], stride[1] * shape[2])


def place_taps(stride: Pair, padding: Pair, dilation: Pair) -> dict[str, int]:
    return dict(zip(("V", "top", "left", "down", "right"), (stride[1], *padding, *dilation), strict=True))


def launch(x: Tensor, w: Tensor, y: Tensor, bias: Tensor | None, stride: Pair, padding: Pair, dilation: Pair) -> None:
    channels, chunk = x.shape[3], choose_width(x.shape[3], 128 // x.itemsize)
    if chunk > 32 and 4 * round_up(channels, chunk // 2) <= 3 * round_up(channels, chunk):
        chunk //= 2
    # With few filters, larger boxes read them less often, if there are enough boxes for all SMs.
    is_narrow = y.shape[3] <= 128 and x.itemsize == 2 and math.prod(y.shape[:3]) >= 2**16
    settings = choose_box(*y.shape[:3], 256 if is_narrow else 128) | place_taps(stride, padding, dilation)
    conv_kernel(split_by_stride(x, stride, chunk), w, y, bias=bias, BC=chunk, **settings)


@operator(derive=True)
def find_input_gradient(grad: Tensor, w: Tensor, size: Pair, stride: Pair, padding: Pair, dilation: Pair) -> Tensor:
    """For each place in the stride, a convolution of `grad` with the taps that reach that place, backward."""
    dx = grad.new_empty((grad.shape[0], *size, w.shape[3]))
    if not has_memory(dx):
        return dx
    grad, w = align(grad), align(w).transpose(0, 3)
    for places in itertools.product(*map(range, stride)):
        part, taps, starts, gaps = dx[:, places[0] :: stride[0], places[1] :: stride[1]], [], [], []
        for place, count, step, pad, gap in zip(places, w.shape[1:3], stride, padding, dilation, strict=True):
            first = next((tap for tap in range(count) if (place + pad - tap * gap) % step == 0), count)
            taps.append(slice(first, None, step // math.gcd(step, gap)))
            starts.append((first * gap - place - pad) // step)
            gaps.append(-(gap // math.gcd(step, gap)))
        if (reaching := w[:, taps[0], taps[1]]).numel():
            launch(grad, reaching, part, None, (1, 1), starts, gaps)
        else:
            part.zero_()
    return dx


@operator(derive=True)
def find_weight_gradient(grad: Tensor, x: Tensor, size: Pair, stride: Pair, padding: Pair, dilation: Pair) -> Tensor:
    dw = grad.new_empty((grad.shape[3], *size, x.shape[3]))
    if has_memory(dw) and dw.numel():
        widths = {"BF": max(64, choose_width(grad.shape[3], 128)), "BC": choose_width(x.shape[3], 512 // x.itemsize)}
        box = choose_box(*grad.shape[:3], 128 // x.itemsize)
        weights_kernel(
            split_by_stride(x, stride, widths["BC"]),
            align(grad),
            dw,
            **widths,
            **box,
            **place_taps(stride, padding, dilation),
        )
    return dw


def convolve_backward(
    grad: Tensor, x: Tensor, w: Tensor, stride: Pair, padding: Pair, dilation: Pair, needs: tuple[bool, ...]
) -> tuple[Tensor | None, ...]:
    dx = find_input_gradient(grad, w, x.shape[1:3], stride, padding, dilation) if needs[0] else None
    dw = find_weight_gradient(grad, x, w.shape[1:3], stride, padding, dilation) if needs[1] else None
    if not needs[2]:
        return dx, dw
    # A bias is the one weight of a channel of ones.
    ones = grad.new_ones(()).expand(*grad.shape[:3], 1)
    return dx, dw, find_weight_gradient(grad, ones, (1, 1), (1, 1), (0, 0), (1, 1)).view(-1)


@operator(backward=convolve_backward, needed_for={"x": ("w",), "w": ("x",)}, autocast=("x", "w", "bias"), derive=True)
def convolve(x: Tensor, w: Tensor, bias: Tensor | None, stride: Pair, padding: Pair, dilation: Pair) -> Tensor:
    size = [(x.shape[i + 1] + 2 * padding[i] - dilation[i] * (w.shape[i + 1] - 1) - 1) // stride[i] + 1 for i in (0, 1)]
    if size[0] < 1 or size[1] < 1:
        raise ValueError("error: the filters of 'weight' reach farther than the padded images of 'x'")
    y = x.new_empty((x.shape[0], *size, w.shape[0]))
    if has_memory(y):
        if w.shape[1:3] == (1, 1) and not any(padding):  # One tap needs only the pixels that the stride meets.
            x, stride = x[:, :: stride[0], :: stride[1]], (1, 1)
        launch(x, align(w), y, bias, stride, padding, dilation)
    return y


def as_pair(name: str, value: int | Pair, least: int) -> Pair:
    pair: Any = tuple(value) if isinstance(value, (tuple, list)) else (value, value)
    if len(pair) != 2 or not all(isinstance(each, Integral) and int(each) >= least for each in pair):
        raise ValueError(f"error: '{name}' must be one or two integers of at least {least}, but is {value!r}")
    return int(pair[0]), int(pair[1])


def conv2d(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: int | Pair = 1,
    padding: int | Pair = 0,
    dilation: int | Pair = 1,
) -> Tensor:
    """As `torch.nn.functional.conv2d`, without groups. The result is channels-last, and such inputs are the fastest."""
    if x.ndim != 4 or weight.ndim != 4 or x.shape[1] != weight.shape[1] or 0 in weight.shape[2:]:
        raise ValueError(
            f"error: 'x' and 'weight' must have the shapes [B, C, H, W] and [F, C, R, S], with R and S above 0, but "
            f"have {list(x.shape)} and {list(weight.shape)}"
        )
    settings = as_pair("stride", stride, 1), as_pair("padding", padding, 0), as_pair("dilation", dilation, 1)
    return convolve(x.permute(0, 2, 3, 1), weight.permute(0, 2, 3, 1), bias, *settings).permute(0, 3, 1, 2)
