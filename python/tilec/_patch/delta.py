"""What takes the place of a family's functions for the gated delta rule."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from tilec import ops
from tilec._patch.calls import ODD_TENSORS, are_alike_halves, are_plain, say_left_alone
from tilec._patch.formulas import DeltaRule
from tilec._patch.recognition import find_option, list_options
from tilec._patch.swaps import Swappable

HEEDED = "g", "beta", "initial_state", "output_final_state", "use_qk_l2norm_in_kernel"


def find_obstacle(args: tuple[Any, ...], options: dict[str, Any]) -> str | None:
    if len(args) != 3 or not options.get("use_qk_l2norm_in_kernel"):
        return "it is called in an unusual way"
    state = options.get("initial_state")
    tensors: list[Any] = [*args, options.get("g"), options.get("beta"), *([] if state is None else [state])]
    if not are_plain(*tensors):
        return ODD_TENSORS
    if not are_alike_halves(*args):
        return "it is not in one 16-bit type"
    if args[0].shape[3] > 128 or args[2].shape[3] > 256:
        return "its heads are too wide"
    has_state = state is not None or options.get("output_final_state")
    if has_state and torch.is_grad_enabled() and any(each.requires_grad for each in tensors):
        return "its cache would need a gradient; pass use_cache=False"
    return None


def scale_to(x: Tensor, length: float) -> Tensor:
    width = x.shape[3]
    weight = torch.full((width,), length * width**-0.5, dtype=torch.float32, device=x.device)
    return ops.rms_norm(x, weight, eps=DeltaRule.EPSILON / width, out_dtype=x.dtype)


def compute(q: Tensor, k: Tensor, v: Tensor, options: dict[str, Any]) -> tuple[Tensor, Tensor | None]:
    state, keeps_state = options.get("initial_state"), options.get("output_final_state")
    if state is not None:
        state = state.to(torch.float32, copy=True)
    elif keeps_state:
        state = v.new_zeros(v.shape[0], v.shape[2], k.shape[3], v.shape[3], dtype=torch.float32)
    operands = scale_to(q, q.shape[3] ** -0.5), scale_to(k, 1.0), v.contiguous(), options["g"], options["beta"]
    q, k, v, log_decay, beta = (each.transpose(1, 2) for each in operands)
    o = ops.gated_delta_rule(q, k, v, log_decay, beta, state)
    return o.transpose(1, 2).to(q.dtype).contiguous(), state if keeps_state else None


def make_rule(theirs: Any, formula: DeltaRule) -> Callable[..., Any]:
    others = list_options(theirs, *HEEDED)

    def ours(*args: Any, **kwargs: Any) -> Any:
        if obstacle := find_option(kwargs, others) or find_obstacle(args, kwargs):
            say_left_alone("a delta rule", obstacle)
            return theirs(*args, **kwargs)
        return compute(args[0], args[1], args[2], kwargs)

    return ours


DELTA_RULE = Swappable("a delta rule", "gated_delta_rule", (DeltaRule(),), make_rule)
