"""A bare kernel under autograd, torch.func and PyTorch's tracers, which all get it as a function with no effects."""

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from tilec import _native
from tilec._described import find_described
from tilec._errors import Error
from tilec._pure import PureCall, bind, find_prefix
from tilec._torch import refusals
from tilec._torch.state import (
    get_base,
    is_grad_enabled,
    is_jit_tracing,
    is_transforming,
    is_under,
    list_tensors,
    unwrap_ended,
)
from tilec._tracing import OPERATORS
from tilec._types import BY_NAME, ElementType

if TYPE_CHECKING:
    from tilec._kernel import Kernel


def allocate(call: PureCall, name: str, tensors: Sequence[Tensor]) -> Tensor:
    shape, held = call.describe(name, tensors, OPERATORS)
    return tensors[0].new_empty(shape, dtype=getattr(torch, held.foreign_name))


def launch(call: PureCall, tensors: Sequence[Tensor]) -> tuple[Tensor, ...]:
    given = dict(zip(call.inputs, tensors, strict=True))
    for name in call.outputs:
        if not call.is_allocated(name):
            given[name] = given[name].clone() if name in given else allocate(call, name, tensors)
    made = _native.call_plainly(call.kernel, (), given | call.options)
    rest = iter(made if isinstance(made, tuple) else [made])
    return tuple(given[name] if name in given else next(rest) for name in call.outputs)


def save(ctx: Any, call: PureCall, tensors: Sequence[Tensor], results: Sequence[Tensor]) -> None:
    ctx.call, ctx.outlines = call, [(each.shape, each.dtype) for each in results]
    ctx.save_for_backward(*tensors, *(results[call.outputs.index(name)] for name in call.list_saved()))
    ctx.set_materialize_grads(False)


def pull_back(ctx: Any, grads: Sequence[Tensor | None], needs: Sequence[bool]) -> list[Tensor | None]:
    call: PureCall = ctx.call
    saved = dict(zip((*call.inputs, *call.list_saved()), map(unwrap_ended, ctx.saved_tensors), strict=True))
    # The gradient of a sum has no rows to read by.
    cotangents = {name: each.contiguous() for name, each in zip(call.outputs, grads, strict=True) if each is not None}
    wanted = [name for name, need in zip(call.inputs, needs, strict=True) if need and cotangents]
    if not wanted:
        return [None] * len(needs)

    def zeros(name: str) -> Tensor:
        shape, dtype = ctx.outlines[call.outputs.index(name)]
        return saved[call.inputs[0]].new_zeros(shape, dtype=dtype)

    vjp, tensors = call.pull_back(saved, cotangents, wanted, zeros)
    if "deterministic" in vjp.kernel._by_name and torch.are_deterministic_algorithms_enabled():
        vjp.options.setdefault("deterministic", True)
    gradients = dict(zip(vjp.outputs, run(vjp, tensors), strict=True))
    return [gradients[call.name_gradient(name)] if name in wanted else None for name in call.inputs]


class Box:
    """torch.func would look into a tuple."""

    def __init__(self, call: PureCall) -> None:
        self.call = call


class Derived(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(box: Box, *tensors: Tensor) -> tuple[Tensor, ...]:
        return run_opaquely(box.call, tensors) if is_traced(tensors) else launch(box.call, tensors)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], results: tuple[Tensor, ...]) -> None:
        save(ctx, inputs[0].call, inputs[1:], results)
        ctx.save_for_forward(*inputs[1:])

    @staticmethod
    def backward(ctx: Any, *grads: Tensor | None) -> tuple[Tensor | None, ...]:
        refusals.refuse_batched_gradients(ctx.call.kernel.__name__, grads, None)
        return None, *pull_back(ctx, grads, ctx.needs_input_grad[1:])

    @staticmethod
    def jvp(ctx: Any, _: None, *given: Tensor | None) -> tuple[Tensor | None, ...]:
        call: PureCall = ctx.call
        refusals.refuse_batched_gradients(call.kernel.__name__, given, None)
        tensors = dict(zip(call.inputs, ctx.saved_tensors, strict=False))
        wanted = [name for name, (_, dtype) in zip(call.outputs, ctx.outlines, strict=True) if dtype.is_floating_point]
        tangents = {name: torch.zeros_like(tensors[name]) for name in wanted if name in tensors}
        tangents |= {name: each for name, each in zip(call.inputs, given, strict=True) if each is not None}
        jvp, operands = call.push_forward(tensors, tangents, wanted)
        results = dict(zip(jvp.outputs, run(jvp, operands), strict=True))
        return tuple(results.get(find_prefix(call.kernel) + name) for name in call.outputs)

    @staticmethod
    def vmap(info: Any, dims: tuple[int | None, ...], box: Box, *tensors: Tensor) -> tuple[Any, int]:
        members = []
        for name, tensor, dim in zip(box.call.inputs, tensors, dims[1:], strict=True):
            size = info.batch_size if name in box.call.outputs else 1
            members.append(tensor.expand(size, *tensor.shape) if dim is None else tensor.movedim(dim, 0))
        return tuple(box.call.run_batched(members, info.batch_size, run)), 0


def write_call(call: PureCall) -> tuple[str, list[Any]]:
    """A text that means the same in any process, and the integers that it leaves open, which may be symbols."""
    integers = {name: each for name, each in call.options.items() if type(each) in (int, torch.SymInt)}
    integers = {name: each for name, each in integers.items() if isinstance(each, torch.SymInt) or each < 2**63}
    others = {
        name: [each.name] if isinstance(each, ElementType) else float(each) if type(each) is torch.SymFloat else each
        for name, each in call.options.items()
        if name not in integers
    }
    return json.dumps([call.kernel._describe(), call.inputs, call.outputs, others, [*integers]]), [*integers.values()]


def read_call(text: str, integers: Sequence[Any]) -> PureCall:
    described, inputs, outputs, others, names = json.loads(text)
    options = {name: BY_NAME[each[0]] if isinstance(each, list) else each for name, each in others.items()}
    options |= zip(names, integers, strict=True)
    return PureCall(find_described(described), tuple(inputs), tuple(outputs), options)


@torch.library.custom_op("tilec::call_kernel", mutates_args=())  # type: ignore[untyped-decorator]
def call_kernel(tensors: Sequence[Tensor], integers: Sequence[int], text: str) -> list[Tensor]:
    return [each.contiguous() for each in launch(read_call(text, integers), tensors)]


def make_results(tensors: Sequence[Tensor], integers: Sequence[Any], text: str) -> list[Tensor]:
    call = read_call(text, integers)
    return [allocate(call, name, tensors) for name in call.outputs]


def save_traced(ctx: Any, inputs: tuple[Any, ...], output: list[Tensor]) -> None:
    save(ctx, read_call(inputs[2], inputs[1]), inputs[0], output)
    ctx.of_integers = None if inputs[1] else []  # PyTorch takes an empty list for one of tensors.


def pull_back_traced(ctx: Any, grads: list[Tensor | None]) -> tuple[Any, ...]:
    return pull_back(ctx, grads, ctx.needs_input_grad[0]), ctx.of_integers, None


call_kernel.register_fake(make_results)
call_kernel.register_autograd(pull_back_traced, setup_context=save_traced)


def is_traced(tensors: Sequence[Tensor]) -> bool:
    return is_jit_tracing() or refusals.is_proxy_tracing() or not all(map(refusals.has_memory, tensors))


def run_opaquely(call: PureCall, tensors: Sequence[Tensor]) -> tuple[Tensor, ...]:
    text, integers = write_call(call)
    return tuple(call_kernel(list(tensors), integers, text))


def run(call: PureCall, tensors: Sequence[Tensor]) -> Sequence[Tensor]:
    """An operator can be traced and functionalized, but only a function of autograd has every other rule."""
    if (
        is_under("Grad", "Jvp", "Vmap")
        or refusals.have_tangents(tensors)
        or not (is_transforming() or is_traced(tensors))
    ):
        return Derived.apply(Box(call), *tensors)  # type: ignore[no-any-return]
    return run_opaquely(call, tensors)


def can_derive(kernel: "Kernel") -> bool:
    try:
        return bool(kernel.vjp)
    except (Error, TypeError):  # It has lists, or is compiled already.
        return False


def call_watched(kernel: "Kernel", args: Sequence[Any], kwargs: dict[str, Any], is_in_graph: bool = False) -> Any:
    """For a call with a tensor that requires grad, or under a mode or a transform."""
    tensors = list_tensors((*args, *kwargs.values()))
    is_followed = is_in_graph or is_transforming() or is_jit_tracing() or refusals.is_proxy_tracing()
    is_followed = is_followed or refusals.have_tangents(tensors)
    is_recorded = is_grad_enabled() and any(each.requires_grad for each in tensors)
    if not (is_followed or is_recorded) or not can_derive(kernel):
        return _native.call_plainly(kernel, tuple(args), kwargs)
    given, options = bind(kernel, args, kwargs)
    written = {name: each for name, each in given.items() if kernel._by_name[name].kind != "Tensor"}
    is_update = not is_followed and any(map(refusals.is_variable, written.values()))
    if is_update or len(given) != len(tensors) or not all(isinstance(each, Tensor) for each in given.values()):
        return _native.call_plainly(kernel, tuple(args), kwargs)

    call, operands = PureCall(kernel, (), (), options).pass_on(kernel, given, ())
    returned = [name for name in call.outputs if name not in written]
    if any(kernel._by_name[name].kind == "Out" for name in written):
        # What it does not store keeps its contents, and their gradient.
        known = call._replace(inputs=tuple(given))
        given |= {name: allocate(known, name, list(given.values())).zero_() for name in returned}
        call, operands = call.pass_on(kernel._derive("inplace"), given, ())
    # The gradient reads what was there before.
    changed = {id(get_base(each)) for each in written.values()}
    operands = [each.clone() if id(get_base(each)) in changed else each for each in operands]
    results = dict(zip(call.outputs, run(call, operands), strict=True))
    for name, tensor in written.items():
        tensor.copy_(results[name])
    outputs = tuple(results[name] for name in returned)
    return outputs if len(outputs) > 1 else next(iter(outputs), None)
