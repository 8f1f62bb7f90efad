"""Families differ in norms, biases and windows, so attention runs its own code, in which the rotation is tilec's."""

import functools
import inspect
import re
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from tilec._patch.calls import REPLACED, are_plain, say_left_alone
from tilec._patch.formulas import check_rotation
from tilec._patch.reach import Reach
from tilec._patch.recognition import Match, Verdict, judge_function, recall
from tilec.ops._rotate_half import rotate_half


def recognise(module: nn.Module) -> Match | str:
    """The formula is the global names of the functions that rotate."""
    cls = type(module)
    whole = recall((cls,), None, lambda: Verdict(Reach(cls.forward, cls)))
    named = {name: value for _, name, value in whole.reach.globals if re.search("rot|rope", name) and callable(value)}
    obstacles = {name: judge_function(function, check_rotation).obstacle for name, function in named.items()}
    if names := tuple(name for name, obstacle in obstacles.items() if obstacle is None):
        return Match(names, whole)
    return next(filter(None, obstacles.values()), "it calls no function that rotates")


def can_rotate(q: Tensor, k: Tensor, cos: Tensor, sin: Tensor) -> bool:
    if not are_plain(q, k, cos, sin) or cos.requires_grad or sin.requires_grad or q.dtype != k.dtype:
        return False
    # A wider table would widen the results, but under autocast attention narrows them again.
    keeps_type = q.dtype == cos.dtype or torch.is_autocast_enabled(q.device.type)
    return bool(keeps_type and q.ndim == 4 and cos.ndim == 3 and q.shape[2:] == k.shape[2:] == cos.shape[1:])


def make_rotation(theirs: Any) -> Callable[..., Any]:
    parameters = inspect.signature(theirs.forward if isinstance(theirs, nn.Module) else theirs).parameters
    names, defaults = tuple(parameters), {name: each.default for name, each in parameters.items()}

    def rotate(*args: Any, **kwargs: Any) -> Any:
        tensors = args[:4]
        if len(args) != 4 or kwargs:
            given = dict(zip(names, args, strict=False)) | kwargs
            tensors = tuple([given.pop(name) for name in names[:4] if name in given])
            if len(args) > len(names) or any(value is not defaults.get(name, ...) for name, value in given.items()):
                tensors = ()
        if len(tensors) == 4 and can_rotate(*tensors):
            q, k, cos, sin = tensors
            return rotate_half(q, k, cos.expand(q.shape[0], -1, -1), sin.expand(q.shape[0], -1, -1), False)
        say_left_alone("a rotary embedding", "its tables or tensors are of an unusual kind")
        return theirs(*args, **kwargs)

    return rotate


def make_methods(base: Any, names: tuple[str, ...], verdict: Verdict) -> dict[str, Any]:
    reach = verdict.reach

    def guard(name: str, ours: Any) -> Any:
        def method(self: nn.Module, *args: Any, **kwargs: Any) -> Any:
            if reach.is_unchanged():
                return ours(self, *args, **kwargs)
            say_left_alone("a rotary embedding", REPLACED)
            return getattr(base, name)(self, *args, **kwargs)

        return functools.wraps(getattr(base, name), assigned=("__doc__",), updated=())(method)

    methods = reach.rebind({name: make_rotation(value) for _, name, value in reach.globals if name in names})
    is_static = {name: isinstance(inspect.getattr_static(base, name), staticmethod) for name in methods}
    return {name: guard(name, ours) for name, ours in methods.items() if not is_static[name]}
