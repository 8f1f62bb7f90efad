"""Makes an operator known to PyTorch's dispatcher.

`torch.library.custom_op` would do, but that its autograd takes tangents, writes, and lists with a None for zeros.
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor
from torch._subclasses.functional_tensor import FunctionalTensorMode

from tilec._torch.signature import Arguments
from tilec._torch.writes import VIEWS, replace_views, run_on_views

if TYPE_CHECKING:
    from tilec.ops._operator import Operator

FINGERPRINT = "tilec_fingerprint"

libraries = {name: torch.library.Library(name, "FRAGMENT") for name in ("tilec", "tilec_user")}
taken_names: set[str] = set()


@torch.library.custom_op("tilec::refuse_gradient", mutates_args=())  # type: ignore[untyped-decorator]
def refuse_gradient(grad: Tensor, message: str, shape: Sequence[int], dtype: torch.dtype) -> Tensor:
    """Stands in a traced backward pass, which PyTorch also runs, on zeros, for the results that were not used."""
    if grad.any():
        raise RuntimeError(message)
    return grad.new_zeros(shape, dtype=dtype)


refuse_gradient.register_fake(lambda grad, message, shape, dtype: grad.new_empty(shape, dtype=dtype))


def choose_name(namespace: str, name: str) -> str:
    """A name of its own, since registering one again would change what older operators compile to."""
    stem = re.sub(r"\W", "", name, flags=re.ASCII).lstrip("_") or "kernel"
    suffixes = itertools.chain([""], (f"_{number}" for number in itertools.count(2)))
    chosen = next(each for suffix in suffixes if (each := f"{namespace}::{stem}{suffix}") not in taken_names)
    taken_names.add(chosen)
    return chosen


def extend_schema(schema: str, has_keywords: bool, writes: bool) -> str:
    """Adds the parameters that fingerprint.py and writes.py explain."""
    parameters, results = schema[1:].rsplit(") -> ", 1)
    added = ["*"] * (not has_keywords) + [f'str {FINGERPRINT}=""'] + [f"SymInt[]? {VIEWS}=None"] * writes
    return f"({', '.join(filter(None, [parameters, *added]))}) -> {results}"


def register(operator: Operator, qualified_name: str, schema: str) -> Any:
    """Returns what to call for the dispatcher to run `operator`."""
    (namespace, name), signature = qualified_name.split("::"), operator._signature
    library, written = libraries[namespace], signature.written
    schema = extend_schema(schema, signature.positional < len(signature.names), bool(written))
    library.define(name + schema, tags=(torch.Tag.pt2_compliant_tag,))
    overload = getattr(getattr(torch.ops, namespace), name).default

    def bind(args: Arguments, kwargs: dict[str, Any]) -> tuple[Arguments, dict[str, Any]]:
        added = {key: kwargs.pop(key) for key in (FINGERPRINT, VIEWS) if key in kwargs}
        return signature.bind(args, kwargs), added

    def receive(args: Arguments, kwargs: dict[str, Any], run: Callable[[Arguments], Any]) -> Any:
        kwargs.pop(FINGERPRINT, None)
        views, args = kwargs.pop(VIEWS, None), signature.bind(args, kwargs)
        return run_on_views(run, args, written, views) if views else run(args)

    def run(*args: Any, **kwargs: Any) -> Any:
        return receive(args, kwargs, operator._run_guarded)

    def run_fake(*args: Any, **kwargs: Any) -> Any:
        return receive(args, kwargs, lambda args: operator._run_guarded(args, is_fake=True))

    def differentiate(keys: Any, /, *args: Any, **kwargs: Any) -> Any:
        args, added = bind(args, kwargs)

        def run_below_autograd(args: Arguments) -> Any:
            positional, named = signature.unbind(args)
            with torch._C._AutoDispatchBelowAutograd():
                return overload.redispatch(keys & torch._C._after_autograd_keyset, *positional, **named, **added)

        return operator._differentiate(run_below_autograd, args)

    def functionalize(mode: Any, function: Any, types: Any, args: Arguments, kwargs: dict[str, Any]) -> Any:
        if not kwargs.get(VIEWS):
            args, added = bind(args, dict(kwargs))
            args, views = replace_views(mode, args, written)
            args, kwargs = signature.unbind(args)
            kwargs |= added | {VIEWS: views}
        return mode.__torch_dispatch__(function, types, args, kwargs)

    library.impl(name, torch._disable_dynamo(run), "CompositeExplicitAutograd")
    library.impl(name, differentiate, "Autograd", with_keyset=True)
    # On fake tensors a kernel only makes its outputs.
    torch.library.register_fake(overload, run_fake, lib=library)
    if written:
        torch.library.register_torch_dispatch(overload, FunctionalTensorMode, functionalize, lib=library)
    return overload
