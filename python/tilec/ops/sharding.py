"""Importing this lets the operators take `DTensor`s. `tilec.ops` does not, since `DTensor` is slow to import.

A rule names the dimensions of each tensor, as `einsum` does. Any capital letter may be split among the ranks, and a
result that lacks it is then a partial sum. An operator with no rule runs whole on each rank.
"""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, NamedTuple

from torch.distributed.tensor import DTensor, Partial, Replicate, Shard
from torch.distributed.tensor.experimental import register_sharding

from tilec.ops import (
    _attention,
    _cross_entropy,
    _elementwise,
    _gated_mlp,
    _matmul,
    _norms,
    _rotary,
    _softmax,
)
from tilec.ops._operator import by_token

LETTERS = "ABCDEFGHIJKLMNOP"


class Rule(NamedTuple):
    results: list[str | None]  # None stands for one that is empty.
    arguments: dict[str, str]  # Tensors that it does not name are whole.


def by_elements(x: Any, results: int, *names: str) -> Rule:
    return Rule([LETTERS[: x.ndim]] * results, dict.fromkeys(names, LETTERS[: x.ndim]))


def by_rows(x: Any, results: int, *names: str) -> Rule:
    rows = LETTERS[: x.ndim - 1] + "z"
    return Rule([rows] * results, dict.fromkeys(names, rows))


def of_norm_backward(a: Any) -> Rule:
    dx, arguments = by_rows(a.x, 1, "grad", "grad_total", "x")
    return Rule([*dx, "z" if a.wants_dweight else None, "z" if a.dbias_dtype else None], arguments)


def of_product(a: Any, is_linear: bool) -> Rule:
    k = "K" if is_linear and a.bias is None else "k"
    if a.a.ndim == 2:
        return Rule(["MN"], {"a": f"M{k}", "b": f"{k}N", "bias": "N"})
    left, right = ("B" if each.shape[0] > 1 else "b" for each in (a.a, a.b))
    return Rule([f"{min(left, right)}MN"], {"a": f"{left}M{k}", "b": f"{right}{k}N", "bias": "N"})


def name_heads(q: Any, k: Any) -> str:
    """A query's head must lie on the rank of its keys."""
    return "H" if q.shape[1] == k.shape[1] or k.shape[1] % q.mesh.size() == 0 else "h"


def of_attention(a: Any, is_backward: bool) -> Rule:
    # A score, a dropout's mask and a pool's pages go by the numbers of sequences and heads, which would change.
    is_numbered = a.score or a.dropout or a.q_starts is not None or getattr(a, "pages", None) is not None
    b, h = ("b", "h") if is_numbered else ("B", name_heads(a.q, a.k))
    names = ["q", "k", "v", "grad", "o", "lse", "dlse", "bias", "blocks", "q_scale", "k_scale", "v_scale"]
    arguments = dict.fromkeys(names, b + h) | {"slopes": h, "sinks": h, "bounds": b, "k_lengths": b}
    if not is_backward:
        return Rule([b + h, b + h if a.wants_lse else None], arguments)
    return Rule([*[b + h] * 3, b + h if a.wants_dbias else None, None if a.sinks is None else h], arguments)


RULES: dict[Any, Callable[[Any], Rule]] = {
    _elementwise.add_alike: lambda a: by_elements(a.x, 1, "x", "y"),
    _elementwise.swiglu_alike: lambda a: by_elements(a.gate, 1, "gate", "up"),
    _elementwise.swiglu_backward: lambda a: by_elements(a.gate, 2, "grad", "gate", "up"),
    _gated_mlp.apply_gate: lambda a: by_elements(a.gate, 1, "gate", "up"),
    _gated_mlp.gate_backward: lambda a: by_elements(a.gate, 3, "dhidden", "gate", "up"),
    _matmul.activation_backward: lambda a: by_elements(a.x, 1, "grad", "x"),
    _softmax.softmax_rows: lambda a: by_rows(a.x, 1, "x"),
    _softmax.softmax_backward: lambda a: by_rows(a.y, 1, "grad", "y"),
    _norms.norm: lambda a: by_rows(a.x, 1, "x"),
    _norms.add_and_norm: lambda a: by_rows(a.x, 2, "x", "residual"),
    _norms.norm_backward: of_norm_backward,
    _matmul.product: lambda a: of_product(a, True),
    _matmul.activated_product: lambda a: of_product(a, False),
    _attention.attention_forward: lambda a: of_attention(a, False),
    _attention.attention_backward: lambda a: of_attention(a, True),
    _rotary.turn: lambda a: Rule(["BsH"], {"x": "BsH"}) if a.positions is None else Rule(["bsH"], {"x": "bsH"}),
    _cross_entropy.cross_entropy_rows: lambda a: Rule(["R", "R"], {"logits": "R", "target": "R"}),
    _cross_entropy.cross_entropy_backward: lambda a: Rule(
        ["R"], dict.fromkeys(("grad", "logits", "target", "lse"), "R")
    ),
}


def place(dimensions: str | None, letter: str, is_result: bool) -> Any:
    if dimensions is not None and letter in dimensions:
        return Shard(dimensions.index(letter))
    return Partial() if is_result and dimensions is not None else Replicate()


def register(operator: Any) -> None:
    names, count = operator._signature.names, len(operator._signature.results)

    def list_choices(*args: Any, **kwargs: Any) -> list[tuple[list[Any], list[Any]]]:
        given = dict(zip(names, args, strict=False)) | kwargs
        tensors = [name for name, value in given.items() if hasattr(value, "placements")]
        rule = Rule([None] * count, {})
        if operator in RULES:
            rule = RULES[operator](SimpleNamespace(**dict.fromkeys(names) | given))
        choices = [([Replicate()] * count, [Replicate()] * len(tensors))]
        for letter in sorted(filter(str.isupper, set("".join(rule.arguments.values())))):
            results = [place(each, letter, True) for each in rule.results]
            choices.append((results, [place(rule.arguments.get(name), letter, False) for name in tensors]))
        return choices

    register_sharding(operator._registered)(list_choices)
    # PyTorch would remember a choice by the integer arguments alone, but types and flags decide it too.
    DTensor._op_dispatcher.sharding_propagator.op_to_schema_info[operator._registered].static_argnum = 0


for each in list(by_token.values()):
    if each._is_ours and not each._signature.written:
        register(each)
