"""More kinds of kernel. Their peers are PyTorch, eager and compiled."""

from collections.abc import Callable
from functools import partial

import torch
import torch.nn.functional as F
from entry import Case, bf16, f32, i32, randn, register, shaped, uniform
from torch import Tensor

CASES: dict[str, Callable[[bool], Case]] = {}
case = partial(register, CASES, "assorted")


@case(shaped([(70, 144), (136, 144), (136, 144)], [(4096, 4096), (8192, 4096), (8192, 4096)], scale=0.1))
def gated_matmul(x: Tensor, gate: Tensor, up: Tensor) -> Tensor:
    return F.silu(x @ gate.T) * (x @ up.T)


@case(shaped([(70, 50), (50, 136)], [(4096, 4096)] * 2, dtype=f32), False, tolerance=1e-5)
def matmul_f32(a: Tensor, b: Tensor) -> Tensor:
    return a @ b


@case(shaped([(70, 144), (136, 144)], [(8192, 4096), (6144, 4096)]))
def normed_matmul(x: Tensor, w: Tensor) -> Tensor:
    return F.rms_norm(x, x.shape[1:], eps=1e-6) @ w.T


@case(shaped([(300, 72), (300, 136)], [(131072, 512), (131072, 256)]))
def weight_gradient(x: Tensor, dy: Tensor) -> Tensor:
    return x.T @ dy


@case(shaped([(1, 3, 20, 72), (3, 3, 72, 40)], [(32, 64, 64, 256), (3, 3, 256, 256)]))
def conv_3x3(x: Tensor, w: Tensor) -> Tensor:
    filters = w.permute(3, 2, 0, 1).contiguous(memory_format=torch.channels_last)
    return F.conv2d(x.permute(0, 3, 1, 2), filters, padding=1).permute(0, 2, 3, 1)


@case(shaped([(2, 2, 64, 32)] * 3 + [(2, 64, 64)], [(4096, 8, 64, 32)] * 3 + [(8, 64, 64)]))
def window_attention(q: Tensor, k: Tensor, v: Tensor, bias: Tensor) -> Tensor:
    return F.scaled_dot_product_attention(q, k, v, bias[None])


@case(shaped([(40, 50), (70, 50)], [(2048, 256)] * 2, dtype=f32), tolerance=1e-5)
def manhattan(a: Tensor, b: Tensor) -> Tensor:
    return (a[:, None] - b[None]).abs().sum(2)


@case(shaped([(40, 50), (50, 70)], [(2048, 256), (256, 2048)], dtype=f32), tolerance=0)
def min_plus(a: Tensor, b: Tensor) -> Tensor:
    return (a[:, :, None] + b[None]).amin(1)


@case(lambda small: (x := randn(*((2, 20, 136) if small else (16, 2048, 4096))), uniform(0.99, 1, x.shape[2])))
def moving_average(x: Tensor, decay: Tensor) -> Tensor:
    powers = decay ** torch.arange(x.shape[1], device=x.device)[:, None]
    return ((x / powers).cumsum(1) * powers).to(x.dtype)


@case(shaped([(150, 72)], [(8192, 16384)]))
def column_softmax(x: Tensor) -> Tensor:
    return x.softmax(0)


@case(shaped([(2, 5000)], [(512, 151936)]), tolerance=0)
def row_argmax(x: Tensor) -> Tensor:
    return x.argmax(1)


@case(shaped([(20, 256)], [(16384, 7168)]))
def quantize_groups(x: Tensor) -> tuple[Tensor, Tensor]:
    groups = x.float().unflatten(1, (-1, 128))
    scales = groups.abs().amax(2) / 127
    return (groups / scales[..., None]).round().to(torch.int8).flatten(1), scales


@case(lambda small: (x := randn(*((3, 20, 64) if small else (16384, 32, 128))), uniform(0, 9, len(x), x.shape[2] // 2)))
def interleaved_rotary(x: Tensor, angles: Tensor) -> Tensor:
    even, odd, cos, sin = x[..., 0::2], x[..., 1::2], angles.cos()[:, None], angles.sin()[:, None]
    return torch.stack([even * cos - odd * sin, even * sin + odd * cos], -1).flatten(2).to(x.dtype)


@case(lambda small: (torch.randint(256, [2, 1500, 3] if small else [512, 65536, 3]).byte(), uniform(0, 1, 3)))
def normalize_images(x: Tensor, mean: Tensor) -> Tensor:
    return (x / 255 - mean).to(bf16).mT.contiguous()


@case(shaped([(2, 10, 70)], [(2048, 128, 128)]))
def upsample(x: Tensor) -> Tensor:
    return F.interpolate(x[None], scale_factor=2, mode="bilinear")[0]


@case(shaped([(40, 70)], [(8192, 8192)], dtype=f32), tolerance=1e-5)
def jacobi(u: Tensor) -> Tensor:
    u = F.pad(u, (1, 1, 1, 1))
    return 0.25 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:])


@case(
    lambda small: (torch.randint(256, [5000 if small else 1 << 25], dtype=i32), torch.zeros(256, dtype=i32)),
    False,
    updates=(1,),
    tolerance=0,
)
def count_values(x: Tensor, counts: Tensor) -> Tensor:
    return counts.add_(torch.histc(x if x.is_cuda else x.float(), 256, 0, 256).int())


@case(lambda small: tuple(uniform(0, 1, 5000 if small else 1 << 26) for _ in range(2)), tolerance=1e-4)
def inner_product(x: Tensor, y: Tensor) -> Tensor:
    return (x * y).sum()[None]


@case(shaped([(2, 1024)], [(65536, 1024)]))
def hadamard(x: Tensor) -> Tensor:
    index = torch.arange(32, device=x.device)
    common = index[:, None] & index
    signs = (1 - 2 * (torch.stack([common >> bit for bit in range(5)]).sum(0) & 1)).to(x.dtype)
    return (signs @ x.view(-1, 32, 32) @ (signs / 32)).flatten(1)


@case(shaped([(150, 4, 4)], [(1 << 20, 4, 4)], dtype=f32), False, tolerance=1e-4)
def sinkhorn(x: Tensor) -> Tensor:
    m = x.exp()
    for _ in range(20):
        m = m / m.sum(2, keepdim=True)
        m = m / m.sum(1, keepdim=True)
    return m


@case(shaped([(6, 256), (6, 256), (256,)], [(32768, 2048), (32768, 2048), (2048,)]))
def norm_gradient(x: Tensor, dy: Tensor, w: Tensor) -> tuple[Tensor, Tensor]:
    v, g = x.float(), dy.float()
    scale = (v.square().mean(1, keepdim=True) + 1e-6).rsqrt()
    unit, weighted = v * scale, g * w
    return (scale * (weighted - unit * (unit * weighted).mean(1, keepdim=True))).to(x.dtype), (g * unit).sum(0)


@case(shaped([(150,), (150, 136)], [(14336,), (14336, 4096)]))
def vector_by_matrix(x: Tensor, w: Tensor) -> Tensor:
    return x @ w


@case(shaped([(20, 64)], [(65536, 256)], dtype=f32), tolerance=1e-2)
def route(logits: Tensor) -> tuple[Tensor, ...]:
    return tuple(logits.topk(8))


@case(shaped([(2, 4, 10, 136)], [(1024, 4, 128, 128)]), tolerance=0)
def pixel_shuffle(x: Tensor) -> Tensor:
    return F.pixel_shuffle(x, 2)[:, 0]
