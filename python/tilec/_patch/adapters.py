"""The `forward` of a linear layer to which `peft` has added LoRA."""

from typing import Any

import torch
from torch import Tensor, nn

from tilec._patch.calls import ODD_TENSORS, REPLACED, Members, are_plain, can_bypass, say_left_alone
from tilec._patch.formulas import Lora
from tilec._patch.mlps import find_obstacle_to_fusion
from tilec._patch.recognition import Verdict
from tilec.ops._adapter import adapted_linear
from tilec.ops._operator import follow_autocast


def list_active(module: Any) -> list[str]:
    is_off = module.disable_adapters or module.merged
    return [] if is_off else [name for name in module.active_adapters if name in module.lora_A]


def find_obstacle(module: Any, verdict: Verdict, active: list[str], x: Tensor) -> str | None:
    if not verdict.stands(module):
        return REPLACED
    name = active[0]
    if active[1:] or name in module.lora_variant:
        return "it has several at once, or a variant such as DoRA"
    if not are_plain(x):
        return ODD_TENSORS
    factors = module.lora_A[name], module.lora_B[name]
    for each in factors:
        if type(each) is not nn.Linear or each.bias is not None or not are_plain(each.weight) or not can_bypass(each):
            return "a factor is not a plain Linear with no bias and no hook"
    # Unlike bfloat16, float16 lacks the range of the float32 in which adapters are usually kept.
    if x.dtype == torch.float16 and any(each.weight.dtype != x.dtype for each in factors):
        return "it is wider than the float16 beside it"
    return find_obstacle_to_fusion(x, [module.base_layer], True)


def make_adapter(base: Any, _: Lora, verdict: Verdict) -> Members:
    def forward(self: Any, x: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        if not (active := list_active(self)):
            return base.forward(self, x, *args, **kwargs)
        if obstacle := "it is given more than its input" if args or kwargs else find_obstacle(self, verdict, active, x):
            say_left_alone("an adapter", obstacle)
            return base.forward(self, x, *args, **kwargs)
        name, linear, rows = active[0], self.base_layer, follow_autocast(x)
        down, up = self.lora_A[name].weight, self.lora_B[name].weight * self.scaling[name]
        weights = follow_autocast(linear.weight), follow_autocast(linear.bias), down.to(rows.dtype), up.to(rows.dtype)
        return adapted_linear(rows, self.lora_dropout[name](rows), *weights)

    return {"forward": forward}
