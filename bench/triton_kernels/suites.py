"""Work that launches Triton's kernels. Each kernel that it launches is a row."""

import importlib
from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch.nn.functional as F
import triton_peers

from triton_kernels import plain

DEVICE = "cuda"
TOKENS, HIDDEN, WIDE, VOCABULARY = 8192, 4096, 11008, 32000


def randn(*shape: int) -> torch.Tensor:
    return torch.randn(shape, dtype=torch.bfloat16, device=DEVICE)


def differentiate(function: Callable[..., Any], inputs: Sequence[torch.Tensor]) -> None:
    leaves = [each.requires_grad_() for each in inputs]
    results = function(*leaves)
    results = [each for each in (results if isinstance(results, tuple) else [results]) if each is not None]
    torch.autograd.grad(results, leaves, [torch.randn_like(each) for each in results])


def run_liger(module: str, name: str, shapes: Sequence[tuple[int, ...]], *rest: object) -> None:
    function = getattr(importlib.import_module(f"liger_kernel.ops.{module}"), f"Liger{name}Function")
    differentiate(lambda *given: function.apply(*given, *rest), [randn(*shape) for shape in shapes])


def run_liger_rows() -> None:
    matrix, row = (TOKENS, HIDDEN), (HIDDEN,)
    run_liger("rms_norm", "RMSNorm", [matrix, row], 1e-6)
    run_liger("layer_norm", "LayerNorm", [matrix, row, row], 1e-6)
    run_liger("softmax", "Softmax", [matrix])


def run_liger_others() -> None:
    run_liger("swiglu", "SiLUMul", [(TOKENS // 2, WIDE)] * 2)
    run_liger("geglu", "GELUMul", [(TOKENS // 2, WIDE)] * 2)
    run_liger("rope", "Rope", [(2, 32, 4096, 128), (2, 8, 4096, 128)], randn(1, 4096, 128), randn(1, 4096, 128))
    run_liger(
        "cross_entropy", "CrossEntropy", [(2048, VOCABULARY)], torch.randint(VOCABULARY, (2048,), device=DEVICE), None
    )


def run_chunked() -> None:
    """With no gate: fla refuses that on Hopper, where Triton before 3.7.1 gets its gradient wrong."""
    from fla.ops import chunk_retention

    differentiate(lambda *given: chunk_retention(*given)[0], [randn(4, 2048, 16, 128) for _ in range(3)])


def run_recurrent() -> None:
    from fla.ops import fused_recurrent_gla

    q, k, v, decay = (randn(4, 2048, 8, 128) for _ in range(4))
    differentiate(lambda *given: fused_recurrent_gla(*given)[0], [q, k, v, F.logsigmoid(decay.float()) / 16])


def run_matmuls() -> None:
    a, b = randn(4096, 4096), randn(4096, 4096)
    plain.run_matmul(a, b)
    triton_peers.matmul(a, b)


def run_attention() -> None:
    plain.run_attention(*(randn(32, 4096, 128) for _ in range(3)))
    q, k, v = randn(3, 2, 4096, 16, 128)
    triton_peers.attention(q, k, v, causal=True)


def run_elementwise() -> None:
    x = randn(TOKENS, HIDDEN)
    plain.run_elementwise(x, randn(TOKENS, HIDDEN))
    triton_peers.softmax(x)


SUITES: dict[str, Callable[[], None]] = {
    "matmul": run_matmuls,
    "attention": run_attention,
    "plain": run_elementwise,
    "Liger's norms": run_liger_rows,
    "Liger": run_liger_others,
    "fla, chunked": run_chunked,
    "fla, recurrent": run_recurrent,
}


def rotate(x: torch.Tensor, cos: torch.Tensor, sin: torch.Tensor) -> torch.Tensor:
    return x * cos + torch.cat([-x[..., 64:], x[..., :64]], dim=-1) * sin


# What torch.compile makes one kernel of, and the shapes of its inputs.
COMPILED: dict[str, tuple[Callable[..., torch.Tensor], list[tuple[int, ...]]]] = {
    "bias and GELU": (lambda x, b: F.gelu(x + b), [(TOKENS, HIDDEN), (HIDDEN,)]),
    "add and RMS norm": (lambda x, r, w: F.rms_norm(x + r, [HIDDEN], w), [(TOKENS, HIDDEN)] * 2 + [(HIDDEN,)]),
    "layer norm": (lambda x, w: F.layer_norm(x, [HIDDEN], w), [(TOKENS, HIDDEN), (HIDDEN,)]),
    "log softmax": (lambda x: x.log_softmax(-1), [(2048, VOCABULARY)]),
    "rotary": (rotate, [(2, 4096, 32, 128), (4096, 1, 128), (4096, 1, 128)]),
}
