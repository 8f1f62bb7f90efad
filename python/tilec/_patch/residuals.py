"""The `forward` of modules in which a norm follows a residual sum, so that one kernel can make both."""

from typing import Any

from torch import Tensor, nn

from tilec._patch.calls import Members
from tilec._patch.formulas import DecoderLayer, PostNorm
from tilec._patch.projections import project_ahead
from tilec._patch.recognition import Verdict


def add_and_normalize(norm: nn.Module, x: Tensor, residual: Tensor) -> tuple[Tensor, Tensor]:
    """`norm(x + residual)`, and that sum."""
    fused = getattr(type(norm), "_tilec_add_and_normalize", None)
    if fused is not None and (results := fused(norm, x, residual)) is not None:
        return results  # type: ignore[no-any-return]
    total = residual + x
    return norm(total), total


def make_decoder_layer(base: Any, formula: DecoderLayer, verdict: Verdict) -> Members:
    defaults, unused, multiplier = dict(formula.defaults), formula.unused, formula.multiplier

    def finish(self: nn.Module, name: str | None, x: Tensor) -> Tensor:
        x = x if name is None else getattr(self, name)(x)
        return x if multiplier is None else x * getattr(self, multiplier)

    def forward(self: nn.Module, hidden_states: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        if args or not verdict.stands(self):
            return base.forward(self, hidden_states, *args, **kwargs)
        options = {**defaults, **kwargs}
        for name in unused:
            options.pop(name, None)
        normalized = self.input_layernorm(hidden_states)
        attended, _ = project_ahead(self.self_attn, normalized)(hidden_states=normalized, **options)
        attended = finish(self, formula.after_attention, attended)
        normalized, total = add_and_normalize(getattr(self, formula.norm), attended, hidden_states)
        y = self.mlp(normalized)
        if formula.mlp_gives == "pair" or (formula.mlp_gives == "either" and isinstance(y, tuple)):
            y, _ = y
        return total + finish(self, formula.after_mlp, y)

    return {"forward": forward}


def make_post_norm(base: Any, formula: PostNorm, verdict: Verdict) -> Members:
    def forward(self: nn.Module, *args: Any, **kwargs: Any) -> Tensor:
        if kwargs or len(args) != 2 or not verdict.stands(self):
            return base.forward(self, *args, **kwargs)
        return add_and_normalize(getattr(self, formula.norm), self.dropout(self.dense(args[0])), args[1])[0]

    return {"forward": forward}
