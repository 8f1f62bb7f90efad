"""Softmax attention: checks a call, and picks the kernel for it."""

import math
from functools import lru_cache
from numbers import Integral, Real
from typing import Any

import torch
from torch import Tensor

import tilec
from tilec._records import Parameter
from tilec._standard import standard
from tilec.ops._elementwise import choose_seed
from tilec.ops._operator import follow_autocast, is_autocasting, operator
from tilec.ops._shapes import by_rows, spread
from tilec.ops._types import as_int32

KERNELS = {
    name: standard(name, name) for name in ("attention", "attention_backward", "attention_decode", "attention_fp8")
}
MAX_HEAD_DIMENSION = 256
BLOCK = 128
# Up to this many queries, reading the keys takes longer than the arithmetic.
MAX_DECODED_QUERIES = 32


def write_parameter(parameter: Parameter) -> str:
    if parameter.kind in ("const", "scalar"):
        default = f" = {parameter.defaults[0]!r}" if parameter.defaults else ""
        return f"{parameter.name}: {'const' if parameter.kind == 'const' else parameter.type}{default}"
    annotation = f"{parameter.kind}[{', '.join((parameter.type, *parameter.shape))}]"
    return f"{parameter.name}: {annotation}{' | None = None' * parameter.optional}"


@lru_cache(maxsize=64)
def bind_score(name: str, score: str, slope: str | None) -> tilec.Program:
    """A kernel that passes its arguments on to the library's, with a user's expressions as functions."""
    header = f"from std.{name} import {name}\n"
    kept = [
        each
        for each in next(iter(tilec.compile(header))).parameters
        if each.kind not in ("type", "extent") and not each.name.startswith("score") and len(each.defaults) < 2
    ]
    functions = {"score": score} | ({"score_slope": slope} if slope else {})
    definitions = "".join(f"{key} = lambda s, b, h, i, j: ({text})\n" for key, text in functions.items())
    arguments = ", ".join(f"{key}={key}" for key in (*(each.name for each in kept), *functions))
    kernel = f"@kernel\ndef scored({', '.join(map(write_parameter, kept))}):\n    {name}({arguments})\n"
    return tilec.compile(definitions + header + kernel, name="<score>")


def launch(name: str, score: str | None, slope: str | None, *tensors: Tensor, **options: Any) -> None:
    kernel = KERNELS[name] if score is None else bind_score(name, score, slope).scored
    kernel(*tensors, **options)


def new_like(x: Tensor, width: int, dtype: torch.dtype | None = None) -> Tensor:
    """Keeps the heads of a position together if `x` does, so that the caller can merge them without a copy."""
    batch, heads, length, _ = x.shape
    steps = (width, heads * width) if x.stride(1) < x.stride(2) else (length * width, width)
    return x.new_empty_strided((batch, heads, length, width), (heads * length * width, *steps, 1), dtype=dtype)


def new_lse(q: Tensor, is_hidden: bool) -> Tensor:
    """Rows an odd count apart are aligned alike at every length, so one variant serves all."""
    batch, heads, length, _ = q.shape
    pitch = length // 2 * 2 + 1 if is_hidden else length
    return q.new_empty_strided((batch, heads, length), (heads * pitch, pitch, 1), dtype=torch.float32)


def name_bias(bias: Tensor | None) -> dict[str, Tensor | None]:
    """A bias that is the same for all heads and queries, as a padding mask is, has a faster path."""
    if bias is None or not bias.numel() or any(bias.stride(i) and bias.shape[i] > 1 for i in (1, 2)):
        return {"bias": bias}
    return {"key_bias": bias[:, 0, 0]}


def name_dropout(dropout: float, seed: Tensor | None) -> dict[str, Any]:
    return {"dropout": dropout, "seed": seed} if dropout else {}


@operator(derive=True)
def attention_backward(
    grad: Tensor,
    dlse: Tensor | None,
    o: Tensor,
    lse: Tensor,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    bias: Tensor | None,
    slopes: Tensor | None,
    sinks: Tensor | None,
    seed: Tensor | None,
    blocks: Tensor | None,
    q_starts: Tensor | None,
    k_starts: Tensor | None,
    bounds: Tensor | None,
    causal: bool,
    at_end: bool,
    window: int,
    scale: float,
    cap: float,
    dropout: float,
    score: str | None,
    score_slope: str | None,
    wants_dbias: bool,
) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
    dq, dk, dv = (new_like(x, x.shape[3]) for x in (q, k, v))
    dbias = bias.new_empty(bias.shape) if bias is not None and wants_dbias else None
    dsinks = None if sinks is None else sinks.new_empty(sinks.shape)
    options = {"causal": causal, "at_end": at_end, "window": window, "scale": scale, "cap": cap} | name_dropout(
        dropout, seed
    )
    options["deterministic"] = torch.are_deterministic_algorithms_enabled()
    tensors = {"dlse": dlse, "dbias": dbias, "slopes": slopes, "q_starts": q_starts, "k_starts": k_starts}
    tensors |= {"bounds": bounds, "sinks": sinks, "dsinks": dsinks, "blocks": blocks} | name_bias(bias)
    launch("attention_backward", score, score_slope, q, k, v, o, lse, grad, dq, dk, dv, **tensors, **options)
    return dq, dk, dv, q.new_empty(0) if dbias is None else dbias, q.new_empty(0) if dsinks is None else dsinks


def differentiate(
    grads: tuple[Tensor | None, Tensor | None],
    output: tuple[Tensor, Tensor],
    needs: tuple[bool, ...],
    q: Tensor,
    k: Tensor,
    v: Tensor,
    bias: Tensor | None,
    slopes: Tensor | None,
    sinks: Tensor | None,
    seed: Tensor | None,
    blocks: Tensor | None,
    q_starts: Tensor | None,
    k_starts: Tensor | None,
    bounds: Tensor | None,
    causal: bool,
    at_end: bool,
    window: int,
    scale: float,
    cap: float,
    dropout: float,
    score: str | None,
    score_slope: str | None,
) -> tuple[Tensor | None, ...]:
    grad = torch.zeros_like(output[0]) if grads[0] is None else grads[0]
    options = causal, at_end, window, scale, cap, dropout, score, score_slope, needs[3]
    tensors = by_rows(grad), grads[1], *output, q, k, v, bias, slopes, sinks, seed, blocks, q_starts, k_starts, bounds
    *results, dbias, dsinks = attention_backward(*tensors + options)
    return *results, dbias if needs[3] else None, None, dsinks if needs[5] else None


@operator(backward=differentiate, derive=True, rehearse=1)
def attention_forward(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    bias: Tensor | None,
    slopes: Tensor | None,
    sinks: Tensor | None,
    seed: Tensor | None,
    blocks: Tensor | None,
    q_starts: Tensor | None,
    k_starts: Tensor | None,
    bounds: Tensor | None,
    k_lengths: Tensor | None,
    pages: Tensor | None,
    q_scale: Tensor | None,
    k_scale: Tensor | None,
    v_scale: Tensor | None,
    causal: bool,
    at_end: bool,
    window: int,
    scale: float,
    cap: float,
    dropout: float,
    score: str | None,
    score_slope: str | None,
    fast: bool,
    wants_lse: bool,
    hides_lse: bool,
) -> tuple[Tensor, Tensor]:
    is_fp8, queries = q.dtype == torch.float8_e4m3fn, q.shape[2]
    may_decode = q_starts is None and bounds is None and seed is None and blocks is None
    o = new_like(q, v.shape[3], torch.bfloat16 if is_fp8 else None)
    lse = new_lse(q, hides_lse) if wants_lse else q.new_empty(0, dtype=torch.float32)
    options: dict[str, Any] = {"causal": causal, "at_end": at_end, "window": window, "scale": scale, "cap": cap}
    options |= {"lse": lse if wants_lse else None, "bias": bias, "slopes": slopes}
    if is_fp8:
        name = "attention_fp8"
        options |= {"q_scale": q_scale, "k_scale": k_scale, "v_scale": v_scale, "fast": fast}
    elif pages is not None or k_lengths is not None or (queries <= MAX_DECODED_QUERIES and may_decode):
        name, rows = "attention_decode", q.shape[1] // max(k.shape[1], 1) * queries
        options |= {"k_lengths": k_lengths, "pages": pages, "page": 0 if pages is None else int(k.shape[2])}
        options |= {"sinks": sinks, "BM": next((size for size in (16, 32, 64) if rows <= size), 128)}
    else:
        name = "attention"
        options |= {"q_starts": q_starts, "k_starts": k_starts, "bounds": bounds, "bias": None} | name_bias(bias)
        options |= {"sinks": sinks, "blocks": blocks} | name_dropout(dropout, seed)
    launch(name, score, None, q, k, v, o, **options)
    return o, lse


def refuse(given: dict[str, Any], names: tuple[str, ...], reason: str) -> None:
    for name in names:
        if given[name] is not None:
            raise ValueError(f"error: '{name}' is not supported {reason}")


def check_operands(q: Tensor, k: Tensor, v: Tensor, is_packed: bool) -> None:
    layout = "[positions, heads, dimension]" if is_packed else "[batch, heads, positions, dimension]"
    for name, x in (("q", q), ("k", k), ("v", v)):
        if not isinstance(x, Tensor):
            raise TypeError(f"error: '{name}' must be a tensor, but is of type {type(x).__name__}")
        if x.dtype not in (torch.float16, torch.bfloat16, torch.float8_e4m3fn):
            raise TypeError(f"error: '{name}' must hold float16, bfloat16 or float8_e4m3fn, but holds {x.dtype}")
        if x.ndim != (3 if is_packed else 4):
            raise ValueError(f"error: '{name}' must be {layout}, but has the shape {list(x.shape)}")
        if not 0 < x.shape[-1] <= MAX_HEAD_DIMENSION:
            raise ValueError(f"error: the head dimension of '{name}' must be 1 to 256, but is {x.shape[-1]}")
    if q.shape[1] % max(k.shape[1], 1) or (q.shape[1] and not k.shape[1]):
        raise ValueError(f"error: the {q.shape[1]} heads of 'q' are not a multiple of the {k.shape[1]} of 'k'")


def check_combination(given: dict[str, Any], q: Tensor, k: Tensor) -> None:
    if (given["q_starts"] is None) != (given["k_starts"] is None):
        raise ValueError("error: 'q_starts' and 'k_starts' go together")
    if q.dtype == torch.float8_e4m3fn:
        refuse(given, ("q_starts", "bounds", "k_lengths", "pages", "sinks", "dropout", "blocks"), "with 8-bit floats")
    else:
        refuse(given, ("q_scale", "k_scale", "v_scale"), f"with {q.dtype}, only with 8-bit floats")
    if given["q_starts"] is not None:
        refuse(given, ("bias", "bounds", "k_lengths", "pages"), "with 'q_starts'")
    if given["bounds"] is not None:
        refuse(given, ("k_lengths", "pages"), "with 'bounds'")
    if given["blocks"] is not None:
        refuse(given, ("window", "q_starts", "bounds", "k_lengths", "pages"), "with 'blocks'")
    if given["dropout"] is not None:
        refuse(given, ("k_lengths", "pages"), "with 'dropout'")
    if given["pages"] is not None and (k.shape[2] % 16 or not k.shape[2]):
        raise ValueError(f"error: with 'pages', a page of 'k' must hold a multiple of 16 keys, not {k.shape[2]}")


def check_gradient(given: dict[str, Any], q: Tensor) -> None:
    refuse(given, ("k_lengths", "pages"), "when a gradient is required")
    if q.dtype == torch.float8_e4m3fn:
        raise ValueError("error: 'q' in 8-bit floats is not supported when a gradient is required")
    if given["slopes"] is not None and given["slopes"].requires_grad:
        raise ValueError("error: there is no gradient for 'slopes'; detach them, or learn a 'bias'")


def expect_positive(name: str, value: Any, kind: Any) -> Any:
    """The kernels take 0 for an option that is off."""
    if value is None:
        return 0
    if not isinstance(value, kind) or isinstance(value, bool):
        raise TypeError(f"error: '{name}' must be {'an int' if kind is Integral else 'a number'}, but is {value!r}")
    if not 0 < value < math.inf:
        raise ValueError(f"error: '{name}' must be positive and finite, but is {value}")
    return value


def attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    causal: bool = False,
    *,
    at_end: bool = False,
    window: int | None = None,
    scale: float | None = None,
    cap: float | None = None,
    bias: Tensor | None = None,
    slopes: Tensor | None = None,
    sinks: Tensor | None = None,
    blocks: Tensor | None = None,
    dropout: float = 0.0,
    seed: Tensor | int | None = None,
    score: str | None = None,
    score_slope: str | None = None,
    q_starts: Tensor | None = None,
    k_starts: Tensor | None = None,
    bounds: Tensor | None = None,
    k_lengths: Tensor | None = None,
    pages: Tensor | None = None,
    q_scale: Tensor | None = None,
    k_scale: Tensor | None = None,
    v_scale: Tensor | None = None,
    fast_accumulate: bool = False,
    return_lse: bool = False,
) -> Any:
    """`softmax(q @ k.mT * scale) @ v`, for tensors of [batch, heads, positions, dimension].

    Heads of `q` may share those of `k` and `v`. A query that sees no key gets zeros. docs/attention.md has the details.

    causal, window: a query sees no later key; it sees only keys less than `window` positions away.
    at_end: the last query stands at the last key, and not the first at the first.
    score, score_slope: an expression in s, b, h, i and j that replaces each score s; its derivative by s.
    cap, slopes, bias: then a score becomes `cap * tanh(s / cap) - slopes[h] * abs(i - j) + bias[b, h, i, j]`.
    sinks: for each head, one more score in every softmax, which has no value.
    blocks: for each 128 queries and 128 keys, whether any of those sees any of these. The others are skipped.
    dropout, seed: the probability that a weight is cleared; what fixes which are, as in `dropout`.
    q_starts, k_starts: the tensors are [positions, heads, dimension], and these say where each sequence starts.
    bounds: for each position of a batch that holds several sequences in a row, where its own starts and stops.
    k_lengths, pages: how many keys of each sequence exist; which pages of `k` and `v` hold them.
    q_scale, k_scale, v_scale, fast_accumulate: for 8-bit floats.
    return_lse: also returns the logarithm of each softmax's denominator.
    """
    given: dict[str, Any] = {
        "bias": bias,
        "slopes": slopes,
        "sinks": sinks,
        "blocks": blocks,
        "q_starts": q_starts,
        "k_starts": k_starts,
        "bounds": bounds,
    }
    given |= {"k_lengths": k_lengths, "pages": pages, "q_scale": q_scale, "k_scale": k_scale, "v_scale": v_scale}
    texts = {"score": score, "score_slope": score_slope}
    for names, kind, wanted in ((given, Tensor, "a tensor"), (texts, str, "an expression, as a string")):
        for name, value in names.items():
            if value is not None and not isinstance(value, kind):
                raise TypeError(f"error: '{name}' must be {wanted}, but is of type {type(value).__name__}")
    is_packed = q_starts is not None or k_starts is not None
    if is_autocasting():
        q, k, v = follow_autocast(q), follow_autocast(k), follow_autocast(v)
    check_operands(q, k, v, is_packed)
    if not isinstance(dropout, Real) or not 0 <= float(dropout) <= 1:
        raise ValueError(f"error: 'dropout' must be a probability, but is {dropout!r}")
    check_combination(given | {"window": window, "dropout": dropout or None}, q, k)
    trains = torch.is_grad_enabled() and any(x is not None and x.requires_grad for x in (q, k, v, bias, slopes, sinks))
    if trains:
        check_gradient(given | texts, q)

    if is_packed:
        q, k, v = (x.transpose(0, 1)[None] for x in (q, k, v))
    (batch, heads, queries, _), keys = q.shape, k.shape[2] * (1 if pages is None else pages.shape[-1])
    o, lse = attention_forward(
        q,
        k,
        v,
        spread("bias", bias, batch, heads, queries, keys),
        None if slopes is None else slopes.float(),
        None if sinks is None else sinks.float(),
        choose_seed(seed, q) if dropout else None,
        spread("blocks", blocks, batch, heads, -(-queries // BLOCK), -(-keys // BLOCK)),
        as_int32(q_starts),
        as_int32(k_starts),
        as_int32(bounds),
        as_int32(k_lengths),
        as_int32(pages),
        spread("q_scale", q_scale, batch, heads),
        spread("k_scale", k_scale, batch, k.shape[1]),
        spread("v_scale", v_scale, batch, k.shape[1]),
        bool(causal),
        bool(at_end),
        int(expect_positive("window", window, Integral)),
        float(expect_positive("scale", scale, Real)),
        float(expect_positive("cap", cap, Real)),
        float(dropout),
        score,
        score_slope,
        bool(fast_accumulate),
        trains or bool(return_lse),
        not return_lse,
    )
    if is_packed:
        o, lse = o.squeeze(0).transpose(0, 1), lse.squeeze(0)
    return (o, lse) if return_lse else o
