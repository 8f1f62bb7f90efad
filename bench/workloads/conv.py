"""Convolutions."""

from collections.abc import Iterator
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from workloads.case import Case, in_f32, op, randn


def conv(batch: int, channels: int, size: int) -> Case:
    def channels_last(*shape: int) -> Tensor:
        return randn(*shape).contiguous(memory_format=torch.channels_last)

    convolve = partial(F.conv2d, padding=1)
    return Case(
        f"conv/3x3-{batch}x{channels}x{size}x{size}",
        lambda: (channels_last(batch, channels, size, size), channels_last(channels, channels, 3, 3)),
        in_f32(convolve),
        op("conv2d", padding=1),
        {"cudnn": convolve},
        flops=18 * batch * size * size * channels * channels,
    )


def cases() -> Iterator[Case]:
    yield conv(64, 256, 56)
