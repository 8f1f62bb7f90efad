"""Turns kernels, and functions that call kernels, into PyTorch operators.

An operator is registered with PyTorch, which is how torch.compile, fake tensors and dispatch modes see it. But the
dispatcher costs several times what a launch does, so an eager call on plain tensors goes around it. Both ways lead
through `_differentiate` and `_run`.
"""

from __future__ import annotations

import functools
import inspect
import itertools
import re
import secrets
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypedDict, TypeVar, overload

import torch
from torch import Tensor
from torch.autograd import forward_ad

from tilec._kernel import Kernel
from tilec._torch import refusals, registration, transformed
from tilec._torch.calls import can_derive
from tilec._torch.fingerprint import Fingerprint
from tilec._torch.gradient import Gradient, Run
from tilec._torch.pickling import reduce_operator
from tilec._torch.signature import SUFFIX, Arguments, Function, Signature, infer_schema, wrap_kernel
from tilec._torch.state import (
    any_member_requires_grad,
    any_requires_grad,
    count_dispatch_modes,
    is_compiling,
    is_grad_enabled,
    is_jit_tracing,
    is_transforming,
    is_under,
    list_tensors,
    map_tensors,
)
from tilec._torch.state import is_autocasting as is_autocasting
from tilec._torch.writes import prepare_writes

if TYPE_CHECKING:
    from typing_extensions import Unpack

Names = tuple[str, ...]
F = TypeVar("F", bound=Function)

AUTOCAST_TYPES = (torch.float32, torch.float16, torch.bfloat16)
AUTOCAST_DEVICES = ("cuda", "cpu")
MISMATCH = re.compile(r"Expected a value of type '(.*?)' for argument '(\w+)' but instead found type '(.*?)'")

# Each operator of this process, by a number that is its own in all processes.
by_token: dict[int, Operator] = {}


class Options(TypedDict, total=False):
    """The keywords of `operator`."""

    backward: Function | None
    needed_for: dict[str, Names]
    derive: bool
    rehearse: int
    mutates: Names
    autocast: Names
    autocast_float32: Names | dict[str, Names]


def is_autocast(value: Any) -> bool:
    """Whether `value` is a tensor whose type autocast now decides."""
    if not is_autocasting() or not isinstance(value, Tensor) or value.dtype not in AUTOCAST_TYPES:
        return False
    return value.device.type in AUTOCAST_DEVICES and bool(torch.is_autocast_enabled(value.device.type))


def follow_autocast(value: Any) -> Any:
    return value.to(torch.get_autocast_dtype(value.device.type)) if is_autocast(value) else value


def separate(result: Any, args: Arguments) -> Any:
    """Copies each result that shares memory with an argument or another result, which PyTorch assumes none does."""
    others = list_tensors(args)

    def copy_if_shared(tensor: Tensor) -> Tensor:
        others.append(tensor.clone() if any(torch._C._is_alias_of(tensor, each) for each in others) else tensor)
        return others[-1]

    return map_tensors(copy_if_shared, result)


def hide_view(tensor: Tensor) -> Tensor:
    """Autograd would not let a view that an operator has made be changed in place."""
    return tensor.detach() if tensor._is_view() else tensor


def can_rehearse(tensor: Tensor) -> bool:
    return tensor.is_cuda and not torch.cuda.is_current_stream_capturing()


class Operator:
    """What `operator` returns."""

    __name__: str
    __qualname__: str
    _fingerprint: Fingerprint = None  # type: ignore[assignment]

    def __init__(self, target: Function, options: Options, schema: str | None = None, token: int | None = None) -> None:
        backward, mutates = options.get("backward"), options.get("mutates", ())
        autocast, autocast_float32 = options.get("autocast", ()), options.get("autocast_float32", ())
        is_kernel = isinstance(target, Kernel)
        if isinstance(target, Kernel):
            function, schema = wrap_kernel(target)
        else:
            function, schema = target, schema or infer_schema(target, mutates)
        functools.update_wrapper(self, function, updated=())
        self._recipe = target, options, schema, token or secrets.randbits(128)
        self._function, self._suffix = function, SUFFIX if is_kernel else ""
        self._signature = signature = Signature(function, schema, is_kernel)
        self._is_ours = (function.__module__ or "").startswith("tilec.ops.")
        self._may_alias = not is_kernel and not self._is_ours
        self._needs_grad = any_member_requires_grad if signature.tensor_lists else any_requires_grad
        self._has_keywords = signature.positional < len(signature.names)
        are_tensors = all(Tensor in each.classes for each in signature.results)
        self._returns_one = are_tensors and len(signature.results) == 1
        self._returns_several = are_tensors and len(signature.results) > 1

        mutates = tuple(signature.names[index] for index in signature.written)
        if mutates and backward:
            raise TypeError(f"'{self.__name__}' writes to {mutates}, so it cannot have a 'backward'")
        self._gradient = Gradient(signature, backward, options.get("needed_for", {})) if backward else None
        self._unrehearsed = options.get("rehearse", 0)
        self._derives = options.get("derive", isinstance(target, Kernel) and not backward and can_derive(target))

        if not isinstance(autocast_float32, dict):
            autocast_float32 = dict.fromkeys(AUTOCAST_DEVICES, autocast_float32)
        self._narrowed, self._widened = autocast, autocast_float32
        self._cast = (*autocast, *itertools.chain(*autocast_float32.values()))
        for name in self._cast:
            if name not in signature.names or name in mutates:
                raise TypeError(
                    f"'autocast' names '{name}', which is not an argument that '{self.__name__}' only reads"
                )

        name = registration.choose_name("tilec" if self._is_ours else "tilec_user", self.__name__)
        self._registered = registration.register(self, name, schema)
        self._fingerprint = Fingerprint(name.replace("::", "__"), target, options, self._is_ours)
        by_token[self._recipe[-1]] = self

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if self._cast and is_autocasting():
            names = self._signature.names
            args = (*map(self._convert, names, args), *args[len(names) :])
            kwargs = {name: self._convert(name, value) for name, value in kwargs.items()}
        may_derive = self._derives and (self._gradient is None or forward_ad._current_level >= 0)
        if may_derive and self._is_seen_through((*args, *kwargs.values())):
            return self._run_openly(*self._signature.bind(args, kwargs))
        if is_compiling() or count_dispatch_modes() or is_transforming() or is_jit_tracing():
            if (
                not is_compiling()
                and (is_under("Grad") or (self._derives and is_under("Vmap")))
                and not (self._signature.written or self._signature.tensor_lists)
            ):
                return transformed.call(
                    self._signature.bind(args, kwargs),
                    self,
                    self._gradient,
                    self._run_openly if self._derives else None,
                )
            kwargs = {name + self._suffix: value for name, value in kwargs.items()}
            return self._registered(*args, **kwargs, tilec_fingerprint=self._fingerprint.take())
        signature = self._signature
        if kwargs or self._has_keywords or len(args) != signature.positional:
            args = signature.bind(args, kwargs)
        if tuple(map(type, args)) not in signature.plain_calls:
            if (conformed := signature.conform(args)) is None:
                return self._dispatch(args)
            args = conformed
        if forward_ad._current_level >= 0 or self._needs_grad(*args) or is_autocasting():
            result = self._differentiate(self._run_guarded, args)
            if self._unrehearsed:
                self._rehearse(args, result)
            return result
        return self._run(prepare_writes(args, signature.written) if signature.written else args)

    def __repr__(self) -> str:
        return f"<tilec operator {self.__name__}>"

    def __deepcopy__(self, memo: object) -> Operator:
        return self

    def __reduce__(self) -> str | tuple[Any, ...]:
        return reduce_operator(self)

    def _reduce_by_value(self) -> tuple[Any, ...]:
        target, options, *rest = self._recipe
        # If `backward` leads back here, pickle would find the same dictionary still empty.
        return restore_operator, (target, dict(options), *rest)

    def _is_seen_through(self, values: Arguments) -> bool:
        """Whether a derivative is wanted that no `backward` gives. Autograd then follows the function itself."""
        if is_transforming() and not is_compiling():
            return is_under("Jvp") or (self._signature.is_kernel and self._gradient is None)
        if self._gradient is None and is_grad_enabled() and any_member_requires_grad(*values):
            return True
        return refusals.have_tangents(values)

    def _run_openly(self, *args: Any) -> Any:
        if not self._signature.is_kernel and not is_compiling() and is_under("Vmap"):
            args = transformed.batch_alike(args)
        positional, named = self._signature.unbind(args)
        return self._function(*positional, **named)

    def _convert(self, name: str, value: Any) -> Any:
        if name not in self._cast:
            return value
        if isinstance(value, (list, tuple)):
            return [self._convert(name, each) for each in value]
        if is_autocast(value) and name in self._widened.get(value.device.type, ()):
            return value.float()
        return follow_autocast(value) if name in self._narrowed else value

    def _dispatch(self, args: Arguments) -> Any:
        """For tensors of a subclass, and for arguments that must be converted."""
        self._signature.check_numbers(args)
        positional, named = self._signature.unbind(args)
        try:
            return self._registered(*positional, **named)
        except RuntimeError as error:
            if not (mismatch := MISMATCH.search(str(error))):
                raise
        wanted, name, found = mismatch.groups()
        wanted = "a tensor" if wanted in ("Tensor", "Optional[Tensor]") else f"of type {wanted}"
        raise TypeError(f"error: '{name.removesuffix(self._suffix)}' must be {wanted}, but is of type {found}")

    def _differentiate(self, run: Run, args: Arguments) -> Any:
        """Returns `run(args)`, and tells autograd how it depends on them."""
        if forward_ad._current_level >= 0:
            refusals.refuse_tangents(self.__name__, args)
        if not (is_grad_enabled() and self._needs_grad(*args)):
            return run(args)
        if is_transforming():
            raise NotImplementedError(f"error: torch.func cannot differentiate the operator '{self.__name__}'")
        if self._gradient:
            return self._gradient.record(run, args)
        written = list_tensors([args[index] for index in self._signature.written])
        sources, result = refusals.find_sources(self.__name__, args, written), run(args)
        advice = "" if self._is_ours or written else "; give tilec.ops.operator a 'backward'"
        message = f"error: the operator '{self.__name__}' has no gradient{advice}"
        refusals.withhold_gradient(message, sources, (written, result))
        return result

    def _rehearse(self, args: Arguments, result: Any) -> None:
        if self._gradient and any(each.requires_grad and can_rehearse(each) for each in list_tensors([result])):
            count, self._unrehearsed = self._unrehearsed, 0
            self._gradient.rehearse(args, result, count)

    def _run_guarded(self, args: Arguments, is_fake: bool = False) -> Any:
        """Autograd and autocast are off within an operator, as they are in a compiled graph."""
        if is_autocasting() or (is_grad_enabled() and self._needs_grad(*args)):
            with torch.no_grad(), torch._C._DisableAutocast():
                return self._run_guarded(args, is_fake)
        written = self._signature.written
        return self._run(prepare_writes(args, written) if written and not is_fake else args)

    def _run(self, args: Arguments) -> Any:
        if self._has_keywords:
            positional, named = self._signature.unbind(args)
            result = self._function(*positional, **named)
        else:
            result = self._function(*args)
        if self._may_alias:
            result = separate(result, args)
        if self._returns_one and type(result) is Tensor:
            return result.detach() if result._is_view() else result
        if self._returns_several and type(result) is tuple:
            return tuple(map(hide_view, result))
        return map_tensors(hide_view, self._signature.arrange(result))


def restore_operator(*recipe: Any) -> Operator:
    return by_token.get(recipe[-1]) or Operator(*recipe)


@overload
def operator(target: F, /, **options: Unpack[Options]) -> F: ...
@overload
def operator(**options: Unpack[Options]) -> Callable[[F], F]: ...
def operator(target: Function | None = None, /, **options: Unpack[Options]) -> Function:
    """Makes a PyTorch operator of a kernel, or of an annotated function that calls kernels.

    A kernel's operator takes its parameters but the outputs, which it returns. A function returns new tensors.

    backward(grad, ...): returns the gradients of the leading arguments. Its other parameters name what it needs: any
        of the operator's, `output`, and `needs`, which says for each argument whether its gradient is wanted. With
        several outputs, `grad` and `output` are tuples, `grad` has None for an output that was not used, and
        `output_0` and so on name one of them.
    needed_for: as in `{"a": ("b",)}`, the arguments that `backward` reads only for the gradients of certain others.
        If none of those is wanted, it gets a tensor with no memory.
    derive: whether autograd may follow the function into its kernels, for what `backward` does not give: forward
        mode, or with no `backward`, the gradient. It is the default for a kernel with no `backward`.
    rehearse: how many of the leading outputs usually get gradients. After the first call on a GPU, `backward` is then
        called with empty ones, and its kernels compile in the background and do not run.
    mutates: the arguments that a function writes.
    autocast: those that `torch.autocast` converts to its type.
    autocast_float32: those that it widens, on every device or as in `{"cuda": ("x",)}`.
    """
    for name in options.keys() - Options.__annotations__:
        raise TypeError(f"an operator has no option '{name}'; there are {', '.join(Options.__annotations__)}")
    if target is None:
        return functools.partial(operator, **options)
    if not isinstance(target, (Kernel, Operator)) and not inspect.isfunction(target):
        raise TypeError(f"an operator is made of a kernel or a function, not of {target!r}")
    return Operator(target, options)
