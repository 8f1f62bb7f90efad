"""What takes the place of a family's function that rotates queries and keys."""

import inspect
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from tilec._patch.calls import are_plain, say_left_alone
from tilec._patch.formulas import ROTATIONS, Rotation
from tilec._patch.swaps import Swappable
from tilec.ops._rotate_half import rotate_half


def can_rotate(formula: Rotation, q: Tensor, k: Tensor, cos: Tensor, sin: Tensor) -> bool:
    if not are_plain(q, k, cos, sin) or cos.requires_grad or sin.requires_grad or q.dtype != k.dtype:
        return False
    if q.ndim != 4 or cos.ndim != 3 or q.shape[2:] != k.shape[2:] or cos.shape[1] != q.shape[2]:
        return False
    width = cos.shape[2] * (2 if formula.tables == "half" else 1)
    fits = width == q.shape[3] or (formula.is_partial and 0 < width < q.shape[3])
    # A wider table would widen the results, but under autocast attention narrows them again.
    keeps_type = formula.keeps_type or q.dtype == cos.dtype or torch.is_autocast_enabled(q.device.type)
    return bool(fits and keeps_type and width % 2 == 0)


def rotate(formula: Rotation, q: Tensor, k: Tensor, cos: Tensor, sin: Tensor) -> tuple[Tensor, Tensor]:
    cos, sin = (formula.widen(each).expand(q.shape[0], -1, -1) for each in (cos, sin))
    q, k, width = formula.arrange(q), formula.arrange(k), cos.shape[2]
    if width == q.shape[3]:
        return rotate_half(q, k, cos, sin, False)
    new_q, new_k = rotate_half(q[..., :width], k[..., :width], cos, sin, False)
    return torch.cat([new_q, q[..., width:]], -1), torch.cat([new_k, k[..., width:]], -1)


def make_rotation(theirs: Any, formula: Rotation) -> Callable[..., Any]:
    parameters = inspect.signature(theirs.forward if isinstance(theirs, nn.Module) else theirs).parameters
    names, defaults = tuple(parameters), {name: each.default for name, each in parameters.items()}

    def ours(*args: Any, **kwargs: Any) -> Any:
        tensors = args[:4]
        if len(args) != 4 or kwargs:
            given = dict(zip(names, args, strict=False)) | kwargs
            tensors = tuple([given.pop(name) for name in names[:4] if name in given])
            if len(args) > len(names) or any(value is not defaults.get(name, ...) for name, value in given.items()):
                tensors = ()
        if len(tensors) == 4 and can_rotate(formula, *tensors):
            return rotate(formula, *tensors)
        say_left_alone("a rotary embedding", "its tables or tensors are of an unusual kind")
        return theirs(*args, **kwargs)

    return ours


ROTARY = Swappable("a rotary embedding", "rot|rope", ROTATIONS, make_rotation)
