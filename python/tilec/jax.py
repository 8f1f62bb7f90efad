"""The library's attention for JAX. Kernels themselves take JAX's arrays as they are, within `jit` too."""

import functools
from typing import Any

import jax

from tilec._jax import run_batchable, vary_alike
from tilec._pure import PureCall
from tilec._standard import standard

__all__ = ["attention"]

forward_kernel = standard("attention", "attention")
backward_kernel = standard("attention_backward", "attention_backward")

Options = tuple[tuple[str, Any], ...]


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def attend(options: Options, *operands: Any) -> Any:
    return run_batchable(PureCall(forward_kernel, ("q", "k", "v"), ("o",), dict(options)), operands)[0]


def attend_and_save(options: Options, *operands: Any) -> tuple[Any, tuple[Any, ...]]:
    o, lse = run_batchable(PureCall(forward_kernel, ("q", "k", "v"), ("o", "lse"), dict(options)), operands)
    return o, (*operands, o, lse)


def pull_back(options: Options, saved: tuple[Any, ...], do: Any) -> tuple[Any, ...]:
    call = PureCall(backward_kernel, ("q", "k", "v", "o", "lse", "do"), ("dq", "dk", "dv"), dict(options))
    return tuple(run_batchable(call, (*saved, do)))


attend.defvjp(attend_and_save, pull_back)


def attention(
    q: Any,
    k: Any,
    v: Any,
    causal: bool = False,
    *,
    at_end: bool = False,
    window: int | None = None,
    scale: float | None = None,
    cap: float | None = None,
) -> Any:
    """As `tilec.ops.attention`, for arrays of [batch, heads, positions, dimension] in 16-bit floats."""
    options: dict[str, Any] = {"causal": bool(causal), "at_end": bool(at_end)}
    for name, value in (("window", window), ("scale", scale), ("cap", cap)):
        if value is not None and not value > 0:
            raise ValueError(f"error: '{name}' must be positive, but is {value}")
        options[name] = value or 0
    return attend(tuple(options.items()), *vary_alike((q, k, v)))
