"""Tells `FlopCounterMode` what the operators' products cost.

As for PyTorch's own, only products count, and attention counts hidden keys too.
"""

import logging
import math
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from torch import Tensor

from tilec.ops import (
    _adapter,
    _attention,
    _conv,
    _experts,
    _gated_mlp,
    _head,
    _matmul,
    _moe,
    _plain_mlp,
    _projections,
    _quantized,
)

# Its import complains where Triton is not installed.
logger = logging.getLogger("torch.utils.flop_counter")
was_disabled, logger.disabled = logger.disabled, True
from torch.utils.flop_counter import register_flop_formula  # noqa: E402

logger.disabled = was_disabled


def count_scores(q: Tensor, k: Tensor, pages: Tensor | None = None) -> int:
    return math.prod(q.shape[:3]) * int(k.shape[2]) * (1 if pages is None else int(pages.shape[-1]))


def count_head(a: Any, products: int) -> Any:
    return products * a.x.shape[0] * a.weight.numel()


# From the arguments and the `result`, the count of multiplications.
FORMULAS: dict[Any, Callable[[Any], Any]] = {
    _matmul.product: lambda a: a.result.numel() * a.a.shape[-1],
    _matmul.activated_product: lambda a: a.result.numel() * a.a.shape[-1],
    _quantized.scaled_matmul: lambda a: a.result.numel() * a.a.shape[-1],
    _quantized.int4_matmul: lambda a: a.result.numel() * a.x.shape[-1],
    _quantized.fp4_matmul: lambda a: a.result.numel() * a.x.shape[-1],
    _moe.grouped_matmul: lambda a: a.result.numel() * a.a.shape[-1],
    _moe.grouped_outer: lambda a: a.a.numel() * a.c.shape[-1],
    _experts.gather_and_project: lambda a: a.result.numel() * a.x.shape[-1],
    _experts.project_and_combine: lambda a: a.hidden.numel() * a.weight.shape[-1],
    _conv.convolve: lambda a: a.result.numel() * math.prod(a.w.shape[1:]),
    _conv.find_input_gradient: lambda a: a.grad.numel() * math.prod(a.w.shape[1:]),
    _conv.find_weight_gradient: lambda a: a.grad.numel() * math.prod(a.result.shape[1:]),
    _gated_mlp.gated_mlp_rows: lambda a: a.x.shape[0] * (2 * a.w_gate.numel() + a.w_down.numel()),
    _gated_mlp.expand_backward: lambda a: 2 * a.dgate.shape[0] * a.w_gate.numel(),
    _plain_mlp.activated_rows: lambda a: a.x.shape[0] * a.weight.numel(),
    _projections.project_rows: lambda a: a.x.shape[0] * (a.w_q.numel() + a.w_k.numel() + a.w_v.numel()),
    _projections.project_back: lambda a: a.dq.shape[0] * (a.w_q.numel() + a.w_k.numel() + a.w_v.numel()),
    _adapter.adapted_rows: lambda a: a.x.shape[0] * (a.weight.numel() + a.down.numel() + a.up.numel()),
    _adapter.adapted_product: lambda a: a.a.shape[0] * (a.b.numel() + a.up.numel()),
    _head.head_losses: lambda a: count_head(a, 1 + a.wants_dx),
    _head.weight_gradient: lambda a: count_head(a, 2),
    _head.reduced_head_loss: lambda a: count_head(a, 2 + a.wants_dx),
    _attention.attention_forward: lambda a: count_scores(a.q, a.k, a.pages) * (a.q.shape[3] + a.v.shape[3]),
    _attention.attention_backward: lambda a: count_scores(a.q, a.k) * (3 * a.q.shape[3] + 2 * a.v.shape[3]),
}


def register(operator: Any, formula: Callable[[Any], Any]) -> None:
    def count(*args: Any, out_val: Any = None, **kwargs: Any) -> Any:
        named = dict(zip(operator._signature.names, args, strict=False))
        return 2 * formula(SimpleNamespace(**named, **kwargs, result=out_val))

    register_flop_formula(operator._registered.overloadpacket, get_raw=True)(count)


for each in FORMULAS.items():
    register(*each)
