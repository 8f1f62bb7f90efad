"""The `forward` of a causal language model. It runs the model's own code, with a head that puts its product off."""

import functools
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn

from tilec._patch.calls import Members, are_plain, make_twin
from tilec._patch.logits import Project
from tilec._patch.loss import Loss
from tilec._patch.mlps import find_obstacle_to_fusion
from tilec._stand_ins import note_step
from tilec._torch.state import is_compiling, is_jit_tracing, is_transforming
from tilec.ops._operator import follow_autocast


class Head(nn.Linear):  # type: ignore[misc]
    saves_memory = False

    def forward(self, x: Tensor) -> Tensor:
        # With fewer tokens than features, the logits are smaller than the copy of the weight that stands for them.
        is_worth = are_plain(x) and x.shape[:-1].numel() > x.shape[-1]
        if not is_worth or not (x.requires_grad or self.weight.requires_grad):
            return super().forward(x)
        if find_obstacle_to_fusion(x, [make_twin(nn.Linear, self)], False):
            return super().forward(x)
        return Project.apply(follow_autocast(x), follow_autocast(self.weight), self.saves_memory)


class LeanHead(Head):
    saves_memory = True


@cache
def derive(original: Any) -> Any:
    def get_head(model: Any) -> Any:
        # `is_gradient_checkpointing` would ask every module.
        checkpoints = getattr(model.base_model, "gradient_checkpointing", False)
        return make_twin(LeanHead if checkpoints else Head, nn.Module.__getattr__(model, "lm_head"))

    return type(original.__name__, (original,), {"__module__": original.__module__, "lm_head": property(get_head)})


def may_put_off(model: nn.Module, options: dict[str, Any]) -> bool:
    if is_compiling() or is_jit_tracing() or is_transforming() or not (model.training and torch.is_grad_enabled()):
        return False
    if options.get("labels") is None or not isinstance(vars(model).get("_loss_function"), Loss):
        return False
    return type(model.lm_head) is nn.Linear


def make_model(base: Any) -> Members:
    @functools.wraps(base.forward)
    def forward(self: nn.Module, *args: Any, **kwargs: Any) -> Any:
        tokens = kwargs.get("input_ids", args[0] if args else None)
        if isinstance(tokens, Tensor) and not is_compiling():
            note_step(tuple(tokens.shape))
        model = make_twin(derive(self.__class__), self) if may_put_off(self, kwargs) else self
        return base.forward(model, *args, **kwargs)

    return {"forward": forward}
