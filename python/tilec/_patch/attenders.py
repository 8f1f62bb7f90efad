"""Tells which modules use the attention interface, and whether all that they ask of it is plain attention."""

import copy
from collections.abc import Iterator
from functools import cache, partial
from inspect import signature
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AttentionInterface, PreTrainedModel

from tilec._patch.calls import get_original
from tilec._patch.configs import get_source
from tilec._patch.formulas import Attention
from tilec._patch.probes import Differs, StandIn, Trial, find_difference
from tilec._patch.reach import SCALARS, Reach, Scope
from tilec._patch.recognition import find_option, judge_function, list_options
from tilec._torch.state import constant_when_compiled

# The options that tilec's attention heeds.
HEEDED = "dropout", "scaling", "is_causal", "output_attentions"
PROBE = "tilec_probe"
TOKENS = 3


def list_globals(cls: Any) -> list[tuple[Scope, str, Any]]:
    return Reach(get_original(cls).forward, get_original(cls)).globals


@cache
def uses_interface(cls: Any, forward: Any) -> bool:
    return any(isinstance(value, AttentionInterface) for _, _, value in list_globals(cls))


def is_attender(module: nn.Module) -> bool:
    is_candidate = "config" in vars(module) and not isinstance(module, PreTrainedModel)
    return is_candidate and uses_interface(module.__class__, type(module).forward)


class Bare:
    """All that a function of plain attention needs of a module is the probe's to give."""

    def __getattr__(self, name: str) -> Any:
        raise Differs(f"it also uses '{name}'")


def make_check(formula: Attention, cap: float | None) -> Any:
    def check(function: Any, trial: Trial) -> None:
        def run(parts: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
            return function(StandIn(Bare(), parts | {"training": trial.training}, []), *args, **kwargs)

        formula.check(run, trial, cap)

    return check


# For each formula, its check without a soft cap and with one.
CHECKS = {
    each: (make_check(each, None), make_check(each, 0.8))
    for each in (Attention(2, False), Attention(2, True), Attention(1, False))
}


class EagerFunction:
    """A family's own attention, which says what its modules mean, and runs where the implementation is `eager`."""

    def __init__(self, scope: Scope, name: str, function: Any) -> None:
        self.scope, self.name, self.function = scope, name, function
        agreeing = (each for each, checks in CHECKS.items() if judge_function(function, checks[0]).obstacle is None)
        formula = next(agreeing, Attention(2, False))
        self.verdict, self.has_sinks = judge_function(function, CHECKS[formula][0]), formula.has_sinks
        self.has_cap = "softcap" in list_options(function)
        self.has_cap = self.has_cap and judge_function(function, CHECKS[formula][1]).obstacle is None
        self.options = list_options(function, *HEEDED, *["softcap"] * self.has_cap)


eager_functions: dict[type, EagerFunction] = {}


def find_eager_function(cls: type) -> EagerFunction | None:
    found = {name: (scope, name, value) for scope, name, value in list_globals(cls) if "eager" in name}
    return EagerFunction(*found.popitem()[1]) if len(found) == 1 else None


@constant_when_compiled
def note_eager_function(cls: type) -> bool:
    """For a module that has not been through `patch`, such as a pickle's."""
    if cls not in eager_functions:
        if (found := find_eager_function(cls)) is None:
            raise TypeError(f"error: tilec.patch cannot find the eager attention of {cls.__name__}; unpatch the model")
        eager_functions[cls] = found
    return True


class Untouchable(Tensor):  # type: ignore[misc]
    @classmethod
    def __torch_function__(cls, *args: Any, **kwargs: Any) -> Any:
        raise Differs("it looks at its mask")


def record_call(module: Any, query: Tensor, key: Tensor, value: Tensor, attention_mask: Any, **options: Any) -> Any:
    module.recorded_calls.append((attention_mask, options))
    return query.new_zeros(query.shape[0], query.shape[2], query.shape[1], value.shape[3]), None


AttentionInterface.register(PROBE, record_call)


class Imitation:
    """Of a submodule. Only shapes and plain settings matter here."""

    def __init__(self, child: nn.Module) -> None:
        vars(self).update({name: value for name, value in vars(child).items() if isinstance(value, SCALARS)})
        self.width = getattr(child, "out_features", None)

    def __call__(self, x: Tensor, *_: Any, **__: Any) -> Tensor:
        return x.new_zeros(*x.shape[:-1], self.width or x.shape[-1])


def list_calls(module: nn.Module, mask: Tensor | None, tables: Any) -> list[tuple[Any, dict[str, Any]]]:
    """Runs the module's code with no weights, and returns each mask and options that the interface gets."""
    cls = get_original(type(module))
    twin = object.__new__(cls)
    config = copy.copy(get_source(module.config))
    config._attn_implementation_internal = PROBE
    vars(twin).update(vars(module), config=config, recorded_calls=[])
    vars(twin).update({name: Imitation(child) for name, child in module.named_children()})
    for name, each in (*module.named_parameters(recurse=False), *module.named_buffers(recurse=False)):
        vars(twin)[name] = torch.zeros(each.shape)

    parameters = list(signature(cls.forward).parameters.values())[2:]
    named = [each for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
    options: dict[str, Any] = {each.name: None for each in named if each.default is each.empty}
    options |= {"attention_mask": mask, "position_ids": torch.arange(TOKENS)[None], "position_embeddings": tables}
    cls.forward(twin, torch.zeros(1, TOKENS, config.hidden_size), **options)
    return twin.recorded_calls  # type: ignore[no-any-return]


def propose_tables(module: nn.Module) -> Iterator[Any]:
    """For the rotation: as wide as a head, narrow for a module that rotates a part of it, or complex."""
    for width in (getattr(module, "head_dim", None) or getattr(module.config, "head_dim", None) or 1, 1, 2):
        yield tuple(torch.zeros(2, 1, TOKENS, width, device="cpu"))
    yield torch.zeros(1, TOKENS, 1, dtype=torch.complex64, device="cpu")


def find_obstacle(module: nn.Module) -> str | None:
    """It must do nothing with its mask but pass it on."""
    if (eager := find_eager_function(type(module))) is None:
        return "it has no one function for eager attention"
    eager_functions[type(module)] = eager

    def probe(tables: Any) -> None:
        mask = torch.zeros(1, 1, TOKENS, TOKENS).as_subclass(Untouchable)
        masked, unmasked = (list_calls(module, each, tables) for each in (mask, None))
        if not masked or len(masked) != len(unmasked):
            raise Differs("it goes around the attention interface")
        for (given, options), (nothing, other_options) in zip(masked, unmasked, strict=True):
            if given is not mask or nothing is not None or repr(options) != repr(other_options):
                raise Differs("it looks at its mask")
            if obstacle := find_option(options, eager.options):
                raise Differs(obstacle)

    if eager.verdict.obstacle:
        return eager.verdict.obstacle
    obstacles = []
    for tables in propose_tables(module):
        obstacles.append(find_difference(partial(probe, tables)))
        if obstacles[-1] is None:
            return None
    return obstacles[0]
