"""Small kernels of many kinds. Their peers are PyTorch, eager and compiled."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from entry import Case, f32, i32, randn, register, shaped, uniform
from torch import Tensor

CASES: dict[str, Callable[[bool], Case]] = {}
case = partial(register, CASES, "everyday")


@case(shaped([(1, 9, 20, 72), (7, 7, 72)], [(64, 56, 56, 256), (7, 7, 256)]))
def depthwise_conv(x: Tensor, w: Tensor) -> Tensor:
    filters = w.permute(2, 0, 1)[:, None].contiguous(memory_format=torch.channels_last)
    return F.conv2d(x.permute(0, 3, 1, 2), filters, padding=3, groups=x.shape[3]).permute(0, 2, 3, 1)


@case(shaped([(1, 2, 40, 72), (2, 3, 3)], [(32, 128, 128, 128), (128, 3, 3)]))
def depthwise_conv_planar(x: Tensor, w: Tensor) -> Tensor:
    return F.conv2d(x, w[:, None], padding=1, groups=x.shape[1])


@case(shaped([(2, 1500), (32,)], [(1024, 65536), (32,)], dtype=f32), tolerance=1e-3)
def filter_rows(x: Tensor, taps: Tensor) -> Any:
    padded = F.pad(x, (0, 31))
    return sum(padded[:, k : k + x.shape[1]] * taps[k] for k in range(32))


@case(shaped([(300, 72)], [(262144, 512)]))
def column_sums(x: Tensor) -> Tensor:
    return x.sum(0, dtype=f32)


@case(shaped([(2, 256)], [(16384, 1024)], dtype=f32), tolerance=0)
def row_sorts(x: Tensor) -> Tensor:
    return x.sort().values


@case(shaped([(70, 50), (50, 136)], [(4096, 4096)] * 2, dtype=torch.float64), False, True, tolerance=1e-12)
def matmul_f64(a: Tensor, b: Tensor) -> Tensor:
    return a @ b


@case(lambda small: (randn(3, n := 200 if small else 16384, dtype=f32), uniform(0, 1, n)), tolerance=1e-4)
def forces(place: Tensor, mass: Tensor) -> Tensor:
    dx, dy, dz = (axis[None, :] - axis[:, None] for axis in place)
    weight = mass * (dx * dx + dy * dy + dz * dz + 0.01).rsqrt() ** 3
    return torch.stack([(weight * d).sum(1) for d in (dx, dy, dz)])


def make_quantized(small: bool) -> tuple[Tensor, ...]:
    m, n, k = (70, 136, 144) if small else (4096, 8192, 4096)
    return randn(m, k), torch.randint(-127, 128, [n, k], dtype=torch.int8), uniform(0.001, 0.01, n)


@case(make_quantized)
def widened_weights(x: Tensor, w: Tensor, scale: Tensor) -> Tensor:
    return x @ (w * scale[:, None]).to(x.dtype).T


@case(shaped([(70, 144), (144,), (144, 136)], [(4096, 4096), (4096,), (4096, 8192)]))
def scaled_operand(a: Tensor, scale: Tensor, b: Tensor) -> Tensor:
    return a * scale @ b


@case(shaped([(2, 5000)], [(256, 262144)], dtype=f32), tolerance=1e-4)
def running_sums(x: Tensor) -> Tensor:
    return x.cumsum(1)


@case(shaped([(2, 72, 136)], [(16, 2048, 4096)]), tolerance=0)
def transpose(x: Tensor) -> Tensor:
    return x.mT.contiguous()


def make_bags(small: bool) -> tuple[Tensor, ...]:
    rows, bags, length = (50, 3, 20) if small else (1_000_000, 16384, 48)
    return randn(rows, 128), torch.randint(rows, [bags, length])


@case(make_bags, traffic=16384 * 49 * 256)
def embedding_bags(table: Tensor, ids: Tensor) -> Tensor:
    return table[ids].sum(1)


@case(shaped([(1, 6, 40, 72)], [(128, 112, 112, 64)]), tolerance=0)
def max_pool(x: Tensor) -> Tensor:
    return F.max_pool2d(x.permute(0, 3, 1, 2), 3, 2, 1).permute(0, 2, 3, 1)


@case(shaped([(150, 128), (200, 128)], [(131072, 128), (4096, 128)]))
def nearest_centres(x: Tensor, centres: Tensor) -> Tensor:
    return (centres.float().square().sum(1) - 2 * (x @ centres.T)).amin(1) + x.float().square().sum(1)


@case(lambda small: (randn(*((2, 3, 1200) if small else (128, 256, 3136))) + 1,))
def channel_moments(x: Tensor) -> tuple[Tensor, Tensor]:
    variance, mean = torch.var_mean(x.float(), (0, 2), correction=0)
    return mean, variance


@case(shaped([(6, 32, 32)] * 2, [(65536, 32, 32)] * 2))
def small_products(a: Tensor, b: Tensor) -> Tensor:
    return a @ b


@case(shaped([(2, 5000)] * 2, [(2048, 128256)] * 2))
def divergence(student: Tensor, teacher: Tensor) -> Tensor:
    s, t = student.float().log_softmax(1), teacher.float().log_softmax(1)
    return (t.exp() * (t - s)).sum(1)


@case(shaped([(40, 1200), (1200,)], [(14336, 8192), (8192,)]))
def matrix_by_vector(w: Tensor, x: Tensor) -> Tensor:
    return w @ x


def make_scattered(small: bool) -> tuple[Tensor, ...]:
    rows, targets = (20, 7) if small else (262144, 32768)
    return randn(rows, 256, dtype=f32), torch.randint(targets, [rows]), randn(targets, 256, dtype=f32)


@case(make_scattered, updates=(2,), tolerance=1e-5)
def scatter_rows(x: Tensor, ids: Tensor, y: Tensor) -> Tensor:
    return y.index_add_(0, ids, x)


def make_sparse(small: bool) -> tuple[Tensor, ...]:
    rows = 20 if small else 262144
    starts = torch.arange(rows + 1) * 96 + F.pad(torch.randint(-40, 40, [rows - 1]), (1, 1))
    columns = torch.randint(rows, [rows * 96], dtype=i32)
    return starts.int(), columns, randn(rows * 96, dtype=f32), randn(rows, dtype=f32)


@case(make_sparse, False, tolerance=1e-4)
def sparse_rows(starts: Tensor, columns: Tensor, values: Tensor, x: Tensor) -> Tensor:
    return torch.sparse_csr_tensor(starts, columns, values, [len(x)] * 2, check_invariants=False) @ x
