"""Runs attention's own code with its three projections made beforehand, by one operator."""

from functools import cache
from typing import Any

from torch import Tensor, nn

from tilec._patch.calls import are_plain, can_bypass, make_twin
from tilec._patch.mlps import find_obstacle_to_fusion
from tilec._torch.state import is_compiling, is_grad_enabled, is_jit_tracing, is_transforming
from tilec.ops._operator import follow_autocast
from tilec.ops._projections import project_rows
from tilec.ops._shapes import as_rows

NAMES = "q_proj", "k_proj", "v_proj"


class Foreseen(nn.Linear):  # type: ignore[misc]
    """Has its result for one input. Slots are a twin's own, unlike its other attributes."""

    __slots__ = ("foreseen",)

    def __call__(self, x: Tensor) -> Tensor:
        source, version, result = self.foreseen
        object.__setattr__(self, "foreseen", (None, 0, None))  # The caller may write to it.
        return result if x is source and x._version == version else self.forward(x)


@cache
def derive(cls: Any) -> Any:
    return type(cls.__name__, (cls,), {"__slots__": NAMES})


def project_ahead(attention: nn.Module, x: Tensor) -> nn.Module:
    """`attention`, or a twin that is ready for `x`."""
    if is_compiling() or is_jit_tracing() or is_transforming() or not (is_grad_enabled() and x.requires_grad):
        return attention
    linears: list[Any] = [getattr(attention, name, None) for name in NAMES]
    if not can_bypass(attention) or not are_plain(x) or find_obstacle_to_fusion(x, linears, True):
        return attention
    if any(each.weight.shape[1:] != x.shape[-1:] for each in linears):
        return attention
    operands = as_rows(x), *(each.weight for each in linears), *(each.bias for each in linears)
    twin = make_twin(derive(attention.__class__), attention)
    for name, linear, rows in zip(NAMES, linears, project_rows(*map(follow_autocast, operands)), strict=True):
        ready = make_twin(Foreseen, linear)
        object.__setattr__(ready, "foreseen", (x, x._version, rows.view(*x.shape[:-1], rows.shape[1])))
        object.__setattr__(twin, name, ready)
    return twin
