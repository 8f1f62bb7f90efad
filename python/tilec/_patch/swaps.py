"""Lets a module run its own code, in which some of the functions that it calls are tilec's.

Families differ in norms, biases, gates and windows, but share their rotations and their delta rule.
"""

import functools
import inspect
import re
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

from torch import nn

from tilec._patch.calls import REPLACED, Members, say_left_alone
from tilec._patch.reach import Reach
from tilec._patch.recognition import Match, Verdict, judge_function, recall


class Swappable(NamedTuple):
    what: str
    pattern: str  # Nominates functions by their global names.
    formulas: Sequence[Any]
    make: Callable[[Any, Any], Any]  # From their function and its formula, ours.


class Swaps(NamedTuple):
    part: Swappable
    formulas: tuple[tuple[str, Any], ...]  # By the global name of the function.


@cache
def list_nominees(cls: Any, forward: Any, pattern: str) -> tuple[str, ...]:
    """Of the functions that the methods name themselves."""
    reach = Reach(forward, cls)
    helpers = {name for _, _, value in reach.globals for _, name, _ in Reach(value).globals}
    named = {name for _, name, value in reach.globals if re.search(pattern, name) and callable(value)}
    return tuple(sorted(named - helpers or named))


def recognise(module: nn.Module, part: Swappable) -> Match | str:
    cls: Any = type(module)
    whole = recall((cls,), None, lambda: Verdict(Reach(cls.forward, cls)))
    functions = {name: value for _, name, value in whole.reach.globals}
    found, obstacles = [], []
    for name in list_nominees(cls, cls.forward, part.pattern):
        for formula in part.formulas:
            obstacles.append(judge_function(functions[name], formula.check).obstacle if name in functions else REPLACED)
            if obstacles[-1] is None:
                found.append((name, formula))
                break
    return Match(Swaps(part, tuple(found)), whole) if found else str(obstacles[0])


def make_methods(base: Any, swaps: Swaps, verdict: Verdict) -> Members:
    reach, formulas = verdict.reach, dict(swaps.formulas)

    def guard(name: str, ours: Any) -> Any:
        def method(self: nn.Module, *args: Any, **kwargs: Any) -> Any:
            if reach.is_unchanged():
                return ours(self, *args, **kwargs)
            say_left_alone(swaps.part.what, REPLACED)
            return getattr(base, name)(self, *args, **kwargs)

        return functools.wraps(getattr(base, name), assigned=("__doc__",), updated=())(method)

    ours = {name: swaps.part.make(value, formulas[name]) for _, name, value in reach.globals if name in formulas}
    methods = reach.rebind(ours)
    is_static = {name: isinstance(inspect.getattr_static(base, name), staticmethod) for name in methods}
    return {name: guard(name, each) for name, each in methods.items() if not is_static[name]}
