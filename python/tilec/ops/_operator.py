"""Turns kernels, and functions that call kernels, into PyTorch operators.

An operator is registered with PyTorch, which is how torch.compile, fake tensors and dispatch modes see it. But the
dispatcher costs several times what a launch does, so an eager call on plain tensors goes around it.
"""

from __future__ import annotations

import functools
import inspect
import itertools
import re
import zlib
from collections.abc import Callable
from types import CodeType
from typing import Any, TypeVar, overload

import torch
from torch.autograd import forward_ad

from tilec._kernel import Kernel
from tilec._records import Parameter
from tilec._types import BY_NAME, ElementType

Function = Callable[..., Any]
Names = tuple[str, ...]
NamesByDevice = Names | dict[str, Names]
F = TypeVar("F", bound=Function)

Tensor = torch.Tensor
PLAIN_TENSORS = (torch.Tensor, torch.nn.Parameter)
is_compiling = torch.compiler.is_compiling
is_grad_enabled = torch.is_grad_enabled
count_dispatch_modes = torch._C._len_torch_dispatch_stack
is_transforming = torch._C._are_functorch_transforms_active
is_jit_tracing = torch._C._is_tracing
is_autocasting = torch._C._is_any_autocast_enabled
AUTOCAST_TYPES = (torch.float32, torch.float16, torch.bfloat16)
AUTOCAST_DEVICES = ("cuda", "cpu")

# Ends a kernel's names in its schema, since PyTorch's own code chokes on some, such as `mode`.
SUFFIX = "_"

taken_names: set[str] = set()


def describe_code(code: CodeType) -> str:
    constants = [describe_code(each) if isinstance(each, CodeType) else each for each in code.co_consts]
    return repr((code.co_code, code.co_names, code.co_varnames, constants))


def choose_name(function: Function, backward: Function | None) -> str:
    """A name of its own, since registering one again would change what older operators compile to."""
    stem = re.sub(r"\W", "", function.__name__, flags=re.ASCII).lstrip("_") or "kernel"
    namespace = "tilec" if function.__module__.startswith("tilec.ops.") else "tilec_user"
    # torch.compile's cache on disk knows an operator by name alone, and would keep a gradient that has been edited.
    if inspect.isfunction(backward):
        stem += f"_{zlib.crc32(describe_code(backward.__code__).encode()):08x}"
    suffixes = itertools.chain([""], (f"_{number}" for number in itertools.count(2)))
    name = next(name for suffix in suffixes if (name := f"{namespace}::{stem}{suffix}") not in taken_names)
    taken_names.add(name)
    return name


def find_schema_type(parameter: Parameter, kernel: Kernel) -> str:
    if parameter.kind in ("Tensor", "Out", "InOut"):
        return "Tensor" if parameter.kind == "Tensor" else f"Tensor({parameter.name.lower()}_!)"
    if parameter.kind == "extent" or any(parameter.name in each.shape for each in kernel.parameters):
        return "SymInt"
    if parameter.kind == "type" or any(parameter.name == each.type for each in kernel.parameters):
        return "ScalarType"
    if parameter.kind == "scalar" and parameter.type in BY_NAME:
        return {"bo": "bool", "bf": "float"}.get(parameter.type[:2], "float" if parameter.type[0] == "f" else "SymInt")
    example = parameter.defaults[0] if parameter.kind == "const" and parameter.defaults else None
    return {str: "str", ElementType: "ScalarType"}.get(type(example), "Scalar")


def wrap_kernel(kernel: Kernel) -> tuple[Function, str]:
    """A function that takes all of a kernel's parameters but its outputs, and its schema."""
    outputs = [each for each in kernel.parameters if each.kind == "Out" and not each.optional]
    inputs = [each for each in kernel.parameters if each not in outputs]
    names = [each.name for each in inputs]
    in_place = kernel.parameters.index(outputs[0]) if outputs else len(inputs)
    in_place = min(in_place, sum(each.kind not in ("type", "extent") for each in inputs))

    def call(*args: Any, **kwargs: Any) -> Any:
        if len(args) <= in_place:
            return kernel(*args, **kwargs)
        if len(args) > len(names):
            raise TypeError(f"error: too many arguments: the operator '{kernel.__name__}' takes {', '.join(names)}")
        return kernel(**dict(zip(names, args, strict=False)), **kwargs)

    may_be_left_out = [each.optional or each.kind not in ("Tensor", "InOut") for each in inputs]
    required = [*may_be_left_out, True].index(True)
    kind, no_default = inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.empty
    signature = [inspect.Parameter(n, kind, default=no_default if i < required else None) for i, n in enumerate(names)]
    vars(call)["__signature__"] = inspect.Signature(signature)
    call.__name__ = call.__qualname__ = kernel.__name__
    call.__module__, call.__doc__ = "tilec", kernel.__doc__
    arguments = [
        f"{find_schema_type(each, kernel)} {each.name}{SUFFIX}"
        if i < required
        else f"{find_schema_type(each, kernel)}? {each.name}{SUFFIX}=None"
        for i, each in enumerate(inputs)
    ]
    results = ", ".join(["Tensor"] * len(outputs))
    return call, f"({', '.join(arguments)}) -> {results if len(outputs) == 1 else f'({results})'}"


class Gradient:
    """A user's `backward`, in the form that autograd takes. The names of its parameters say what to save."""

    def __init__(self, name: str, inputs: list[str], backward: Function | None) -> None:
        self.name, self.inputs, self.function = name, inputs, backward
        self.wanted = list(inspect.signature(backward).parameters)[1:] if backward else []
        self.picked = {each: int(each[7:]) for each in self.wanted if re.fullmatch(r"output_\d+", each)}
        for each in self.wanted:
            if each not in (*inputs, *self.picked, "output", "needs"):
                raise TypeError(f"'backward' takes '{each}', which is not 'output', 'needs' or one of {inputs}")
        self.kept = [(each, inputs.index(each)) for each in self.wanted if each in inputs]
        self.keeps_output = "output" in self.wanted and "output" not in inputs

    def save(self, ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        tensors, others = [], {}
        for name, index in self.kept:
            if isinstance(inputs[index], Tensor):
                tensors.append(inputs[index])
            else:
                others[name] = inputs[index]
        tensors += [output[index] for index in self.picked.values()]
        has_several = isinstance(output, tuple)
        if has_several:
            ctx.set_materialize_grads(False)
        if self.keeps_output:
            tensors += output if has_several else [output]
        ctx.rest = others, has_several
        ctx.save_for_backward(*tensors)

    def backward(self, ctx: Any, *grads: Any) -> tuple[Any, ...]:
        if self.function is None:
            raise RuntimeError(f"the operator '{self.name}' has no gradient; give tilec.ops.operator a 'backward'")
        saved, count, (others, has_several) = ctx.saved_tensors, len(ctx.needs_input_grad), ctx.rest
        names = [name for name, _ in self.kept if name not in others] + list(self.picked)
        values = others | dict(zip(names, saved, strict=False))
        if self.keeps_output:
            values["output"] = saved[len(names) :] if has_several else saved[-1]
        if "needs" in self.wanted and "needs" not in values:
            values["needs"] = (*ctx.needs_input_grad, *[False] * (len(self.inputs) - count))
        result = self.function(grads if has_several else grads[0], **values)
        results = tuple(result) if isinstance(result, (tuple, list)) else (result,)
        return (*results, *[None] * count)[:count]


def make_differentiable(function: Function, gradient: Gradient) -> Any:
    def forward(ctx: Any, *args: Any) -> Any:
        output = function(*args)
        gradient.save(ctx, args, output)
        return output

    members = {"forward": staticmethod(forward), "backward": staticmethod(gradient.backward)}
    subclass = type(function.__name__, (torch.autograd.Function,), members)
    # The `apply` that is written in Python only adds functorch's transforms, which never come this way.
    return super(torch.autograd.Function, subclass).apply


def make_binder(function: Function) -> Callable[[tuple[Any, ...], dict[str, Any]], tuple[Any, ...]]:
    """Gives a call's arguments all by position, with the defaults filled in."""
    signature = inspect.signature(function)
    parameters = signature.parameters.values()
    if any(each.kind is not each.POSITIONAL_OR_KEYWORD for each in parameters):
        raise TypeError(f"every parameter of the operator '{function.__name__}' must go by position or by name")
    defaults = tuple(each.default for each in parameters)
    required = sum(each.default is each.empty for each in parameters)

    def bind(args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, ...]:
        if not kwargs and required <= len(args) <= len(defaults):
            return args + defaults[len(args) :]
        bound = signature.bind(*args, **kwargs)
        bound.apply_defaults()
        return bound.args

    return bind


def is_autocast(value: Any) -> bool:
    """Whether `value` is a tensor whose type autocast now decides."""
    if not isinstance(value, Tensor) or value.dtype not in AUTOCAST_TYPES or value.device.type not in AUTOCAST_DEVICES:
        return False
    return torch.is_autocast_enabled(value.device.type)


def follow_autocast(value: Any) -> Any:
    return value.to(torch.get_autocast_dtype(value.device.type)) if is_autocast(value) else value


def make_operator(
    target: Function, backward: Function | None, mutates: Names, autocast: Names, autocast_float32: NamesByDevice
) -> Function:
    function, schema, suffix = target, None, ""
    if isinstance(target, Kernel):
        function, schema, suffix = *wrap_kernel(target), SUFFIX
        mutates = tuple(p.name for p in target.parameters if p.kind == "InOut" or (p.kind == "Out" and p.optional))
    if mutates and backward:
        raise TypeError(f"'{function.__name__}' writes to {mutates}, so it cannot have a 'backward'")
    names, bind = list(inspect.signature(function).parameters), make_binder(function)
    widened = (
        autocast_float32 if isinstance(autocast_float32, dict) else dict.fromkeys(AUTOCAST_DEVICES, autocast_float32)
    )
    cast = (*autocast, *itertools.chain(*widened.values()))
    for name in cast:
        if name not in names or name in mutates:
            raise TypeError(
                f"'autocast' names '{name}', which is not an argument that '{function.__name__}' only reads"
            )
    written = [names.index(name) for name in mutates]

    def convert(name: str, value: Any) -> Any:
        if is_autocast(value) and name in widened.get(value.device.type, ()):
            return value.float()
        return follow_autocast(value) if name in autocast else value

    mutated = [name + suffix for name in mutates]
    registered = torch.library.custom_op(choose_name(function, backward), function, mutates_args=mutated, schema=schema)
    # On fake tensors a kernel only makes its outputs.
    registered.register_fake(function)
    gradient = Gradient(function.__name__, names, backward)
    if backward:
        registered.register_autograd(gradient.backward, setup_context=gradient.save)
    differentiable = make_differentiable(function, gradient)

    def dispatch(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return registered(*args, **{name + suffix: value for name, value in kwargs.items()})

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        if cast and is_autocasting():
            args = (*map(convert, names, args), *args[len(names) :])
            kwargs = {name: convert(name, value) for name, value in kwargs.items()}
        if is_compiling() or count_dispatch_modes() or is_transforming() or is_jit_tracing():
            return dispatch(args, kwargs)
        needs_grad = False
        for value in (*args, *kwargs.values()) if kwargs else args:
            if type(value) in PLAIN_TENSORS:
                needs_grad = needs_grad or value.requires_grad
            elif isinstance(value, Tensor):
                return dispatch(args, kwargs)
        if (needs_grad and is_grad_enabled()) or forward_ad._current_level >= 0:
            return dispatch(args, kwargs) if written else differentiable(*bind(args, kwargs))
        result = function(*args, **kwargs)
        if written:
            bound = bind(args, kwargs)
            for index in written:
                if isinstance(bound[index], Tensor):
                    torch.autograd.graph.increment_version(bound[index])
        return result

    return call


@overload
def operator(
    target: F,
    /,
    *,
    backward: Function | None = None,
    mutates: Names = (),
    autocast: Names = (),
    autocast_float32: NamesByDevice = (),
) -> F: ...
@overload
def operator(
    *, backward: Function | None = None, mutates: Names = (), autocast: Names = (), autocast_float32: NamesByDevice = ()
) -> Callable[[F], F]: ...
def operator(
    target: Function | None = None,
    /,
    *,
    backward: Function | None = None,
    mutates: Names = (),
    autocast: Names = (),
    autocast_float32: NamesByDevice = (),
) -> Function:
    """Makes a PyTorch operator of a kernel, or of an annotated function that calls kernels.

    A kernel's operator takes its parameters but the outputs, which it returns. A function returns new tensors, and
    `mutates` names the arguments that it writes. `autocast` names those that `torch.autocast` converts to its type, and
    `autocast_float32` those that it widens, on every device or as in `{"cuda": ("x",)}`.

    `backward(grad, ...)` returns the gradients of the leading arguments. Its other parameters name what it needs: any
    of the operator's, `output`, and `needs`, which says for each argument whether its gradient is wanted. With several
    outputs, `grad` and `output` are tuples, and `grad` has None for an output that was not used.
    """
    if target is None:
        return functools.partial(
            operator, backward=backward, mutates=mutates, autocast=autocast, autocast_float32=autocast_float32
        )
    if not isinstance(target, Kernel) and not inspect.isfunction(target):
        raise TypeError(f"an operator is made of a kernel or a function, not of {target!r}")
    return make_operator(target, backward, mutates, autocast, autocast_float32)
