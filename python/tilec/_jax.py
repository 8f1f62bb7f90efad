"""Kernels within JAX's programs, as custom calls on XLA's stream and buffers."""

import functools
import hashlib
from collections.abc import Sequence
from typing import Any

import jax
import numpy

from tilec import _native
from tilec._kernel import Kernel
from tilec._pure import PureCall, bind
from tilec._types import as_constant, as_element_type

TARGET = "tilec"


@functools.cache
def register() -> None:
    if jax.__version_info__ < (0, 7):
        raise RuntimeError(f"error: to run a kernel within jit, tilec needs JAX 0.7; this is {jax.__version__}")
    for platform, handler in _native.xla_handlers.items():
        jax.ffi.register_ffi_target(TARGET, handler, platform=platform)


def describe_output(call: PureCall, name: str, arrays: Sequence[Any]) -> Any:
    shape, held = call.describe(name, arrays)
    dtype = jax.numpy.dtype(held.foreign_name)
    if jax.dtypes.canonicalize_dtype(dtype) != dtype:
        raise TypeError(f"error: an output holds {held}, for which JAX needs jax_enable_x64")
    return jax.ShapeDtypeStruct(shape, dtype)


def launch(call: PureCall, *arrays: Any) -> list[Any]:
    register()
    results = [describe_output(call, name, arrays) for name in call.outputs]
    buffers = []
    for name, array in zip((*call.inputs, *call.outputs), (*arrays, *results), strict=True):
        if (held := as_element_type(array.dtype)) is None:
            raise TypeError(f"error: '{name}' holds {array.dtype}, a type that tilec lacks")
        buffers.append((name, held.code))
    options = {name: value for name, value in call.options.items() if name != "tune"}
    # A program that JAX has kept on disk has the same key in the next process.
    digest = hashlib.sha256(repr((call.kernel._describe(), buffers, options)).encode()).digest()
    key = numpy.frombuffer(digest, numpy.int64)[0]
    _native.note_xla_call(int(key), call.kernel._open(), buffers, options)
    return vary_alike([*arrays, *jax.ffi.ffi_call(TARGET, results)(*arrays, key=key)])[len(arrays) :]


def run_batchable(call: PureCall, arrays: Sequence[Any]) -> list[Any]:
    function = jax.custom_batching.custom_vmap(functools.partial(launch, call))

    @function.def_vmap  # type: ignore[untyped-decorator]
    def run_batch(size: int, are_batched: list[bool], *given: Any) -> tuple[list[Any], list[bool]]:
        members = [each if is_batched else each[None] for each, is_batched in zip(given, are_batched, strict=True)]
        return call.run_batched(members, size, run_batchable), [True] * len(call.outputs)

    return list(function(*arrays))


def vary_alike(arrays: Sequence[Any]) -> list[Any]:
    """Tells `shard_map` that each differs between shards if any does. It then sums the gradients of shared ones."""
    own = [list_varying_axes(each) for each in arrays]
    return [
        jax.lax.pcast(each, tuple(missing), to="varying") if (missing := frozenset().union(*own) - axes) else each
        for each, axes in zip(arrays, own, strict=True)
    ]


def list_varying_axes(array: Any) -> frozenset[str]:
    held = jax.typeof(array)
    return frozenset(held.manual_axis_type.varying if hasattr(held, "manual_axis_type") else held.vma)


def run(call: PureCall, arrays: Sequence[Any]) -> list[Any]:
    function = jax.custom_vjp(lambda *given: run_batchable(call, given))

    def forward(*given: Any) -> tuple[list[Any], tuple[dict[str, Any], dict[str, tuple[()]]]]:
        saved = {name: each.value for name, each in zip(call.inputs, given, strict=True)}
        results = run(call, list(saved.values()))
        saved |= {name: results[call.outputs.index(name)] for name in call.list_saved()}
        # Only the shape of what is saved can carry names.
        return results, (saved, {name: () for name, each in zip(call.inputs, given, strict=True) if each.perturbed})

    def backward(kept: tuple[dict[str, Any], dict[str, tuple[()]]], cotangents: list[Any]) -> tuple[Any, ...]:
        (saved, wanted), named = kept, dict(zip(call.outputs, cotangents, strict=True))
        given = {name: each for name, each in named.items() if type(each) is not jax.custom_derivatives.SymbolicZero}
        vjp, operands = call.pull_back(
            saved, given, wanted, lambda name: jax.numpy.zeros(named[name].shape, named[name].dtype)
        )
        gradients = dict(zip(vjp.outputs, run(vjp, operands), strict=True))
        return tuple(gradients[call.name_gradient(name)] if name in wanted else None for name in call.inputs)

    function.defvjp(forward, backward, symbolic_zeros=True)
    return list(function(*vary_alike(arrays)))


def trace_call(kernel: Kernel, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    arrays, options = bind(kernel, args, kwargs)
    for name, value in options.items():
        if as_constant(value) is None:
            raise TypeError(f"error: '{name}' must be a number that JAX does not trace; make it static, or a tensor")
    for name in arrays:
        if kernel._by_name[name].is_list:
            raise TypeError(f"error: '{name}' is a list, which JAX's programs cannot pass to a kernel")
        if kernel._by_name[name].kind != "Tensor":
            raise ValueError(f"error: '{name}' is written, but the array is read-only")
    call, given = PureCall(kernel, (), (), options).pass_on(kernel, arrays, ())
    results = run(call, [jax.numpy.asarray(each) for each in given])
    return tuple(results) if len(results) > 1 else next(iter(results), None)
