"""The `forward` of a patched MLP."""

from typing import Any

from torch import Tensor, nn

from tilec._patch.activations import is_plain_activation
from tilec._patch.calls import (
    ODD_TENSORS,
    PART,
    REPLACED,
    Members,
    are_alike_halves,
    are_plain,
    can_bypass,
    say_left_alone,
)
from tilec._patch.formulas import GatedMlp, PlainMlp
from tilec._patch.originals import LINEAR
from tilec._patch.recognition import Verdict
from tilec.ops._gated_mlp import gated, gated_mlp
from tilec.ops._operator import follow_autocast
from tilec.ops._plain_mlp import activated_linear


def find_obstacle(module: nn.Module, formula: GatedMlp | PlainMlp, verdict: Verdict, x: Tensor) -> str | None:
    if not verdict.stands(module):
        return REPLACED
    if not is_plain_activation(getattr(module, formula.activation), formula.kind):
        return f"its activation is not a plain {'SiLU' if formula.kind == 'silu' else 'GELU'}"
    return None if are_plain(x) else ODD_TENSORS


def find_obstacle_to_fusion(x: Tensor, linears: list[nn.Module], may_have_bias: bool) -> str | None:
    if not LINEAR.are_in_place():
        return REPLACED
    tensors = [x]
    for each in linears:
        if type(each) is not nn.Linear or not are_plain(each.weight):
            return "one is not a plain Linear"
        if not can_bypass(each):
            return "one has a hook"
        if each.bias is not None and not (may_have_bias and are_plain(each.bias)):
            return "one has a bias"
        tensors += [each.weight] if each.bias is None else [each.weight, each.bias]
    return None if are_alike_halves(*tensors) else "they are not of one 16-bit type"


def apply_gate(gate: Tensor, up: Tensor, activation: nn.Module, kind: str) -> Tensor:
    is_plain = are_plain(gate, up) and gate.dtype == up.dtype and gate.shape == up.shape
    return gated(gate, up, kind) if is_plain else activation(gate) * up


def make_gated_mlp(base: Any, formula: GatedMlp, verdict: Verdict) -> Members:
    def forward(self: nn.Module, x: Tensor) -> Tensor:
        if obstacle := find_obstacle(self, formula, verdict, x):
            say_left_alone("an MLP", obstacle)
            return base.forward(self, x)
        linears = [self.gate_up_proj] if formula.is_joined else [self.gate_proj, self.up_proj]
        if (obstacle := find_obstacle_to_fusion(x, [*linears, self.down_proj], False)) is None:
            weights = [follow_autocast(each.weight) for each in linears]
            w_gate, w_up = weights[0].chunk(2) if formula.is_joined else weights
            return gated_mlp(follow_autocast(x), w_gate, w_up, follow_autocast(self.down_proj.weight), formula.kind)
        if not any(getattr(each, PART, None) == "adapter" for each in (*linears, self.down_proj)):
            say_left_alone("the projections of an MLP", obstacle)
        gate, up = linears[0](x).chunk(2, -1) if formula.is_joined else (linears[0](x), linears[1](x))
        return self.down_proj(apply_gate(gate, up, getattr(self, formula.activation), formula.kind))

    return name_input(forward, base)


def make_plain_mlp(base: Any, formula: PlainMlp, verdict: Verdict) -> Members:
    def forward(self: nn.Module, x: Tensor) -> Tensor:
        obstacle = find_obstacle(self, formula, verdict, x)
        if obstacle := obstacle or find_obstacle_to_fusion(x, [getattr(self, formula.first)], True):
            say_left_alone("an MLP", obstacle)
            return base.forward(self, x)
        first = getattr(self, formula.first)
        y = activated_linear(
            follow_autocast(x), follow_autocast(first.weight), follow_autocast(first.bias), formula.kind
        )
        return y if formula.second is None else getattr(self, formula.second)(y)

    return name_input(forward, base)


def name_input(ours: Any, base: Any) -> Members:
    """Families name the input as they like, and some take more arguments, which no probe has given."""

    def forward(self: nn.Module, *args: Any, **kwargs: Any) -> Any:
        if len(args) == 1 and not kwargs:
            return ours(self, args[0])
        say_left_alone("an MLP", "it is given more than its input, or that by name")
        return base.forward(self, *args, **kwargs)

    return {"forward": forward}
