"""Convolutions."""

import random
from collections.abc import Iterator
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from workloads.case import Case, in_f32, op, randn


def conv(
    batch: int, channels: int, size: int, taps: int = 3, stride: int = 1, filters: int = 0, backward: bool = False
) -> Case:
    def channels_last(*shape: int) -> Tensor:
        return randn(*shape).contiguous(memory_format=torch.channels_last)

    extras = f"-f{filters}" * bool(filters) + f"-stride{stride}" * (stride > 1) + "-bwd" * backward
    filters, settings = filters or channels, {"padding": taps // 2, "stride": stride}
    convolve = partial(F.conv2d, **settings)
    return Case(
        f"conv/{taps}x{taps}-{batch}x{channels}x{size}x{size}{extras}",
        lambda: (channels_last(batch, channels, size, size), channels_last(filters, channels, taps, taps)),
        in_f32(convolve),
        op("conv2d", **settings),
        {"cudnn": convolve},
        flops=2 * taps**2 * batch * (-(-size // stride)) ** 2 * channels * filters * (2 if backward else 1),
        backward=backward,
    )


def random_conv(seed: int) -> Case:
    draw = random.Random(seed)
    channels, filters = (draw.choice([64, 96, 128, 192, 256, 384, 512]) for _ in range(2))
    size, batch = draw.choice([14, 28, 32, 56, 64]), draw.choice([16, 32, 64, 128])
    return conv(batch, channels, size, draw.choice([1, 3, 3, 3, 5]), draw.choice([1, 1, 1, 2]), filters)


def cases() -> Iterator[Case]:
    yield conv(64, 256, 56)
    yield conv(64, 128, 56)
