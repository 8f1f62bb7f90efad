"""Mixtures of experts."""

from collections.abc import Iterator

import torch
from torch import Tensor

from workloads.case import Case, device, op, randn


def grouped_gemm(experts: int, tokens: int, n: int, k: int) -> Case:
    def inputs() -> tuple[Tensor, ...]:
        ends = torch.randint(0, tokens // 16, (experts,), device=device()).sort().values.int() * 16
        ends[-1] = tokens
        return randn(tokens, k), randn(experts, n, k).mT, ends

    def reference(a: Tensor, b: Tensor, ends: Tensor) -> Tensor:
        parts = a.tensor_split(ends[:-1].tolist())
        return torch.cat([part.float() @ weight.float() for part, weight in zip(parts, b, strict=True)])

    return Case(
        f"moe/grouped-{experts}x{tokens}x{n}x{k}",
        inputs,
        reference,
        op("grouped_matmul"),
        {"cutlass": lambda a, b, ends: torch._grouped_mm(a, b, offs=ends)},
        flops=2 * tokens * n * k,
    )


def cases() -> Iterator[Case]:
    yield grouped_gemm(32, 32768, 2048, 4096)
