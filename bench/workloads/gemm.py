"""Products of matrices, in 16, 8 and 4 bits."""

import random
from collections.abc import Iterator
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from workloads.case import Case, deferred, device, in_f32, matrix, op, randn, triton
from workloads.peers import deepgemm, deepgemm_fp8

TYPE_NAMES = {torch.bfloat16: "bf16", torch.float16: "f16", torch.float32: "f32", torch.float64: "f64"}


def gemm(m: int, n: int, k: int, order: str = "nn", dtype: torch.dtype = torch.bfloat16) -> Case:
    jit_peers = {}
    if dtype.itemsize == 2 and n % 8 == 0 and k % 8 == 0 and order[0] == "n":
        jit_peers = {"triton": triton("matmul"), "quack": deferred("quack.gemm_interface", "gemm", tuned=False)}
        if dtype == torch.bfloat16 and order == "nt":
            jit_peers["deepgemm"] = lambda a, b: deepgemm(a, b.T)
    return Case(
        f"gemm/{TYPE_NAMES[dtype]}-{m}x{n}x{k}-{order}",
        lambda: (matrix(m, k, order[0], dtype), matrix(k, n, order[1], dtype)),
        in_f32(torch.matmul),
        op("matmul"),
        {"cublas": torch.matmul},
        jit_peers,
        2 * m * n * k,
    )


def gemm_bias_gelu(m: int, n: int, k: int) -> Case:
    def unfused(a: Tensor, b: Tensor, bias: Tensor) -> Tensor:
        return F.gelu(torch.addmm(bias, a, b), approximate="tanh")

    return Case(
        f"gemm/bias-gelu-{m}x{n}x{k}",
        lambda: (randn(m, k), (randn(n, k) * k**-0.5).T, randn(n)),
        in_f32(unfused),
        op("matmul", activation="gelu_tanh"),
        {"cublaslt": lambda a, b, bias: torch._addmm_activation(bias, a, b, use_gelu=True), "eager": unfused},
        flops=2 * m * n * k,
    )


def gemm_fp8(m: int, n: int, k: int, fast: bool) -> Case:
    fp8 = torch.float8_e4m3fn
    return Case(
        f"quant/fp8-{m}x{n}x{k}{'-fast' if fast else ''}",
        lambda: (
            matrix(m, k, "n", fp8),
            matrix(k, n, "t", fp8),
            torch.rand(m, 1, device=device()) + 0.5,
            torch.rand(1, n, device=device()) + 0.5,
        ),
        in_f32(lambda a, b, row_scale, col_scale: a @ b * row_scale * col_scale),
        op("scaled_matmul", fast_accumulate=fast),
        {"torch": partial(torch._scaled_mm, out_dtype=torch.bfloat16, use_fast_accum=fast)},
        flops=2 * m * n * k,
        tolerance=1e-2 if fast else 3e-3,
    )


def gemm_int8(m: int, n: int, k: int) -> Case:
    def ints(*shape: int) -> Tensor:
        return torch.randint(-128, 128, shape, device=device(), dtype=torch.int8)

    return Case(
        f"quant/int8-{m}x{n}x{k}",
        lambda: (ints(m, k), ints(n, k).T),
        lambda a, b: a.double() @ b.double(),
        op("matmul"),
        {"cublas": torch._int_mm},
        flops=2 * m * n * k,
        tolerance=0,
    )


def gemm_fp8_blocks(m: int, n: int, k: int) -> Case:
    def inputs() -> tuple[Tensor, ...]:
        fp8, steps = torch.float8_e4m3fn, -(-k // 128)
        a_scale, b_scale = (torch.rand(rows, steps, device=device()) + 0.5 for rows in (m, -(-n // 128)))
        return matrix(m, k, "n", fp8), matrix(k, n, "t", fp8), a_scale.T.contiguous().T, b_scale.T

    def reference(a: Tensor, b: Tensor, a_scale: Tensor, b_scale: Tensor) -> Tensor:
        b_scale = b_scale.repeat_interleave(128, 0).repeat_interleave(128, 1)
        return (a * a_scale.repeat_interleave(128, 1)[:, :k]) @ (b * b_scale[:k, :n])

    return Case(
        f"quant/fp8-blocks-{m}x{n}x{k}",
        inputs,
        in_f32(reference),
        op("scaled_matmul"),
        {"cublas": partial(torch._scaled_mm, out_dtype=torch.bfloat16)},
        {"deepgemm": lambda a, b, a_scale, b_scale: deepgemm_fp8((a, a_scale), (b.T, b_scale.T))},
        flops=2 * m * n * k,
        tolerance=3e-3,
    )


def gemm_int4(m: int, n: int, k: int) -> Case:
    """The peer multiplies by the same weights in bf16."""

    def inputs() -> tuple[Tensor, ...]:
        levels = torch.randint(-7, 8, (n, k), device=device())
        levels[:, ::128] = 7
        steps = 2.0 ** torch.randint(-6, -2, (n, -(-k // 128)), device=device())
        weight = (levels * steps.repeat_interleave(128, 1)[:, :k]).bfloat16()
        return randn(m, k), weight, *op("quantize_int4")(weight)

    def dense(x: Tensor, weight: Tensor, *packed: Tensor) -> Tensor:
        return x @ weight.T

    return Case(
        f"quant/int4-{m}x{n}x{k}",
        inputs,
        in_f32(dense),
        lambda x, weight, *packed: op("int4_matmul")(x, *packed),
        {"cublas": dense},
        flops=2 * m * n * k,
        moved_bytes=n * k / 2,
    )


def gemm_fp4(m: int, n: int, k: int, kind: str) -> Case:
    """The peer multiplies by the same weights in bf16."""

    def inputs() -> tuple[Tensor, ...]:
        levels = torch.tensor([0, 0.5, -1, 1.5, -2, 3, -4, 6], device=device()).bfloat16()
        weight = levels[torch.randint(8, (n, k), device=device())]
        weight[:, ::16] = 6
        return randn(m, k), weight, *op("quantize_fp4")(weight, kind)

    def dense(x: Tensor, weight: Tensor, *packed: Tensor) -> Tensor:
        return x @ weight.T

    return Case(
        f"quant/{kind}-{m}x{n}x{k}",
        inputs,
        lambda x, weight, *_: dense(x.float(), weight.float()),
        lambda x, weight, *packed: op("fp4_matmul")(x, *packed),
        {"cublas": dense},
        flops=2 * m * n * k,
        moved_bytes=n * k / 2,
    )


def random_gemm(seed: int, multiple: int = 8) -> Case:
    """Extents are log-uniform from 128 to 8192."""
    draw = random.Random(seed)
    m, n, k = (round(2 ** draw.uniform(7, 13) / multiple) * multiple for _ in range(3))
    return gemm(m, n, k, draw.choice(["nn", "nt", "tn"]))


def cases() -> Iterator[Case]:
    for size in (1024, 2048, 4096, 8192):
        yield gemm(size, size, size)
    yield gemm(4096, 4096, 4096, dtype=torch.float16)
    yield gemm(8192, 14336, 4096, "nt")
    yield gemm(8192, 4096, 14336, "nt")
    yield gemm(4096, 4096, 8192, "tn")
    yield gemm(512, 8192, 4096)
    yield gemm(64, 8192, 4096)
    yield gemm(16, 4096, 14336, "nt")
    yield gemm(128, 7168, 16384, "nt")
    yield gemm(1536, 1536, 32768)
    yield gemm(4000, 4104, 4072)
    yield gemm(4095, 4097, 4093)
    yield gemm_bias_gelu(8192, 4096, 1024)
    for fast in (False, True):
        yield gemm_fp8(8192, 8192, 8192, fast)
    yield gemm_int8(8192, 8192, 8192)
    for shape in ((8192, 8192, 8192), (4096, 7168, 2048), (128, 7168, 16384)):
        yield gemm_fp8_blocks(*shape)
    yield gemm_int4(16, 4096, 14336)
    for kind in ("mxfp4", "nvfp4"):
        yield gemm_fp4(16, 4096, 14336, kind)
    yield gemm_fp4(4096, 4096, 14336, "mxfp4")
