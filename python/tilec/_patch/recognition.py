"""Tells which of a model's modules and functions compute what tilec's parts do, however their code is spelled."""

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

from torch import nn

from tilec._patch import formulas
from tilec._patch.probes import Setting, StandIn, Trial, find_difference, has_settings, list_trials
from tilec._patch.reach import Reach, list_words

FORMULAS: dict[str, tuple[Any, ...]] = {
    "norm": (formulas.Norm,),
    "gated norm": (formulas.GatedNorm,),
    "MLP": (formulas.GatedMlp, formulas.PlainMlp),
    "experts": (formulas.Experts,),
    "adapter": (formulas.Lora,),
    "residual sum": (formulas.DecoderLayer, formulas.PostNorm),
}
POST_NORM = {"dense", "dropout", "LayerNorm"}


class Verdict:
    """What a probe has found, and what that rests on."""

    def __init__(self, reach: Reach, obstacle: str | None = None, settings: tuple[Setting, ...] = ()) -> None:
        self.reach, self.obstacle, self.settings = reach, obstacle, settings

    def stands(self, module: Any = None) -> bool:
        return self.reach.is_unchanged(module) and has_settings(module, self.settings)


class Match(NamedTuple):
    formula: Any
    verdict: Verdict


# A model has many modules of few classes.
verdicts: dict[tuple[Any, ...], list[Verdict]] = {}


def recall(key: tuple[Any, ...], module: Any, make: Callable[[], Verdict]) -> Verdict:
    earlier = verdicts.setdefault(key, [])
    if not (standing := [each for each in earlier if each.stands(module)]):
        earlier.append(make())
    return standing[0] if standing else earlier[-1]


def judge(reach: Reach, check: Callable[[Trial, list[Setting]], None]) -> Verdict:
    settings: list[Setting] = []

    def probe() -> None:
        for trial in list_trials():
            check(trial, settings)

    obstacle = f"its code uses '{reach.state[0]}'" if reach.state else find_difference(probe)
    return Verdict(reach, obstacle, tuple(settings))


def find_part(module: nn.Module) -> str | None:
    """The key in FORMULAS of what `module` may be."""
    name, children = type(module).__name__, dict(module.named_children())
    if {"self_attn", "mlp", "input_layernorm"} <= children.keys() or children.keys() == POST_NORM:
        return "residual sum"
    if "lora_A" in children and isinstance(children.get("base_layer"), nn.Linear):
        return "adapter"
    if any("expert" in each for each in children):  # It only routes.
        return None
    if name.endswith("Experts") and "down_proj" not in children:
        return "experts"
    if name.endswith(("MLP", "Intermediate")) or "down_proj" in children:
        return "MLP"
    return "norm" if name.endswith("Norm") else "gated norm" if name.endswith("NormGated") else None


def judge_module(module: nn.Module, formula: Any) -> Verdict:
    cls = type(module)

    def check(trial: Trial, settings: list[Setting]) -> None:
        stand_in = type(cls.__name__, (StandIn,), {"forward": cls.forward})  # For code that asks `type(self)`.

        def run(parts: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
            return cls.forward(stand_in(module, parts | {"training": trial.training}, settings), *args, **kwargs)

        formula.check(run, trial)

    return recall((cls, type(formula), formula), module, lambda: judge(Reach(cls.forward, cls), check))


def recognise(module: nn.Module, part: str) -> Match | str:
    """Or else why not."""
    obstacles = []
    for formula in (each for kind in FORMULAS[part] for each in kind.propose(module)):
        verdict = judge_module(module, formula)
        if verdict.obstacle is None:
            return Match(formula, verdict)
        obstacles.append(verdict.obstacle)
    return obstacles[0] if obstacles else "it is made of other parts"


def judge_function(function: Any, check: Callable[[Any, Trial], None]) -> Verdict:
    run = function.forward if isinstance(function, nn.Module) else function
    return recall((function, check), None, lambda: judge(Reach(function), lambda trial, _: check(run, trial)))


def list_options(function: Any, *known: str) -> tuple[str, ...]:
    """The keywords that `function` may heed, apart from the `known` ones."""
    codes = [each.__code__ for each in Reach(function).functions if each.__code__.co_flags & inspect.CO_VARKEYWORDS]
    words = [word for code in codes for word in list_words(code) if word not in code.co_names]
    return tuple(sorted({*inspect.signature(function).parameters, *words}.difference(known)))


def find_option(options: dict[str, Any], heeded: tuple[str, ...]) -> str | None:
    """Why a call with `options` is not what was probed."""
    for name, value in options.items():
        if value is not None and name in heeded:
            return f"it is given '{name}'"
    return None
