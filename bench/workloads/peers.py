"""The hand-written kernels of other projects. docs/benchmarks.md says how to install each; none is needed."""

import importlib
import importlib.util
import os
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor

from workloads.case import Op, deferred

PACKAGES = {
    "deepgemm": "deep_gemm",
    "fa4": "flash_attn",
    "fla": "fla",
    "liger": "liger_kernel",
    "quack": "quack",
}


def is_installed(name: str) -> bool:
    if name == "fa3":
        return "FA3_LIBRARY" in os.environ
    return name not in PACKAGES or importlib.util.find_spec(PACKAGES[name]) is not None


def first(result: Any) -> Any:
    return result[0] if isinstance(result, tuple) else result


def heads_first(attend: Op) -> Op:
    """For a peer whose tensors are [batch, position, head, ...]."""
    return lambda *xs: first(attend(*(x.transpose(1, 2) for x in xs))).transpose(1, 2)


@cache
def flash3() -> Any:
    torch.ops.load_library(os.environ["FA3_LIBRARY"])
    return torch.ops.flash_attn_3


class Flash3(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(ctx: Any, q: Tensor, k: Tensor, v: Tensor, options: dict[str, Any]) -> Any:
        ctx.options = options | {"softmax_scale": q.shape[-1] ** -0.5}
        o, lse, *_ = flash3().fwd(q, k, v, num_splits=1, **ctx.options)
        ctx.save_for_backward(q, k, v, o, lse)
        return o

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        results = [torch.empty_like(x) for x in ctx.saved_tensors[:3]]
        flash3().bwd(grad, *ctx.saved_tensors, *results, **ctx.options)
        return *results, None


def train_flash3(q: Tensor, k: Tensor, v: Tensor, **options: Any) -> Any:
    return Flash3.apply(q, k, v, options)


flash4 = deferred("flash_attn.cute", "flash_attn_func")
flash4_packed = deferred("flash_attn.cute", "flash_attn_varlen_func")


def liger(module: str, name: str) -> Op:
    return lambda *args: getattr(importlib.import_module(f"liger_kernel.ops.{module}"), f"Liger{name}Function").apply(
        *args
    )


def liger_cross_entropy(logits: Tensor, target: Tensor, gradient: bool = False) -> Tensor:
    """Liger's kernel alone, since its wrapper waits for the GPU. The gradient overwrites the logits."""
    kernel = importlib.import_module("liger_kernel.ops.cross_entropy").liger_cross_entropy_kernel
    rows, columns = logits.shape
    loss = logits.new_empty(rows, dtype=torch.float32)
    pointers = logits, columns, target, 1, None, loss, None, 1, None, 0, None, 0
    options = columns, rows, rows, 0.0, -100, 0.0, 0.0, "none", None, False, False, False, 32768, False, False, gradient
    kernel[(rows,)](*pointers, *options, num_warps=32)
    return logits if gradient else loss


class QuackLayerNorm(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor) -> Any:
        y, rstd, mean = deferred("quack.rmsnorm", "layernorm_fwd")(x, weight, bias, 1e-5, True, True)
        ctx.save_for_backward(x, weight, rstd, mean)
        return y

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Any:
        x, weight, rstd, mean = ctx.saved_tensors
        return deferred("quack.rmsnorm", "layernorm_bwd")(x, weight, grad, rstd, mean)


def run_deepgemm(name: str, a: Any, b: Any) -> Any:
    """`a @ b.T`. An 8-bit operand comes with its scales."""
    c = first(a).new_empty(len(first(a)), len(first(b)), dtype=torch.bfloat16)
    deferred("deep_gemm", name)(a, b, c, compiled_dims="nk")
    return c


deepgemm = partial(run_deepgemm, "bf16_gemm_nt")
deepgemm_fp8 = partial(run_deepgemm, "fp8_gemm_nt")
