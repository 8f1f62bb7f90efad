"""Tells whether two functions compute the same, by running both on a few small random inputs.

Smooth formulas that agree at random points are the same formula. So a probe refuses every operation that is not
smooth, such as a clamp, a comparison or dropout, whose effect these inputs might not show.
"""

import inspect
import logging
import re
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from types import FunctionType
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from transformers import PreTrainedConfig

from tilec._patch.reach import SCALARS
from tilec._torch.state import list_tensors

# A path of attributes from a module, and the value that it had.
Setting = tuple[tuple[str, ...], Any]

SMOOTH = re.compile(
    "_?(add|addcmul|addmm|baddbmm|bmm|cat|clone|copy|cos|div|empty|exp|fill|flip|full|fused_rms_norm|index|index_put"
    "|index_select|index_add|arange|linalg_vector_norm|mean|mm|mul|neg|ones|pow|reciprocal|repeat|roll|rsqrt|rsub"
    "|gelu|native_layer_norm|scalar_tensor|select|sigmoid|silu|sin|slice|softmax|sqrt|stack|sub|sum"
    "|to_copy|unsafe_view|zeros?)(_like|_backward|_backward_data|_)?"
)


class Differs(Exception):
    """Says how what was probed differs from what tilec computes."""


def find_difference(probe: Callable[[], None]) -> str | None:
    """PyTorch's modes belong to a thread, so in a new one no autocast, default device or trace is in the way."""

    def run() -> str | None:
        try:
            probe()
        except Differs as difference:
            return str(difference)
        except Exception as error:
            return f"it fails on a probe ({type(error).__name__}: {error})"
        return None

    level = logging.root.manager.disable
    logging.disable(max(level, logging.WARNING))  # What the code says of a probe is not true of the model.
    try:
        with ThreadPoolExecutor(1) as thread, warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return thread.submit(run).result()
    finally:
        logging.disable(level)


class OnlySmooth(TorchDispatchMode):  # type: ignore[misc]
    """`also` names further operations that one formula needs. "integers" stands for all that read no floats."""

    def __init__(self, also: str) -> None:
        super().__init__()
        self.also = also.split()

    def __torch_dispatch__(self, operation: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = operation.overloadpacket.__name__.removeprefix("new_")
        is_allowed = operation.is_view or SMOOTH.fullmatch(name) or name in self.also
        if "integers" in self.also and (tensors := list_tensors(args)):
            is_allowed = is_allowed or not any(each.is_floating_point() for each in tensors)
        if not is_allowed or (kwargs or {}).get("rounding_mode"):
            raise Differs(f"it also computes '{name}'")
        result = operation(*args, **kwargs or {})
        # It must cancel, as it does before a softmax. Then another number serves as well.
        if name == "max" and args[0].is_floating_point():
            return result[0] + torch.arange(result[0].numel()).view_as(result[0]) % 3, result[1] * 0
        return result


class Opaque:
    """An argument that may be passed on, but not looked at."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __getattr__(self, _: str) -> Any:
        raise Differs(f"it looks at '{self.name}'")

    def __bool__(self) -> bool:
        raise Differs(f"it looks at '{self.name}'")

    def __eq__(self, _: object) -> bool:
        return bool(self)


class Submodule:
    """Plays one of any class, so code that tells classes apart cannot be judged."""

    def __init__(self, name: str, function: Callable[..., Any]) -> None:
        self.role = name, function

    def __getattribute__(self, _: str) -> Any:
        raise Differs(f"it looks at '{object.__getattribute__(self, 'role')[0]}'")

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return object.__getattribute__(self, "role")[1](*args, **kwargs)


class StandIn:
    """Plays `self` for the code of a module, whose weights may be huge, sharded or nowhere yet.

    It has the `parts` that a probe chooses, and the module's methods. It also lends the module's plain settings, but
    notes each in `settings`, since the verdict stands only while they do.
    """

    def __init__(self, real: Any, parts: dict[str, Any], settings: list[Setting], path: tuple[str, ...] = ()) -> None:
        object.__setattr__(self, "role", (real, parts, settings, path))

    def __getattribute__(self, name: str) -> Any:
        real, parts, settings, path = object.__getattribute__(self, "role")
        if name in parts:
            return Submodule(name, parts[name]) if callable(parts[name]) else parts[name]
        if name == "__class__":
            return type(real)
        member = inspect.getattr_static(type(real), name, None)
        if not path and name not in vars(real) and isinstance(member, (FunctionType, staticmethod, property)):
            return member.__get__(self, type(real))
        value = getattr(real, name, None)
        if isinstance(value, PreTrainedConfig):
            return StandIn(value, {}, settings, (*path, name))
        if not all(isinstance(each, SCALARS) for each in (value if isinstance(value, tuple) else [value])):
            raise Differs(f"it also uses '{name}'")
        settings += [((*path, name), value)] * (((*path, name), value) not in settings)
        return getattr(real, name)

    def __setattr__(self, name: str, value: Any) -> None:
        raise Differs(f"it sets '{name}'")


def has_settings(module: Any, settings: Sequence[Setting]) -> bool:
    for path, wanted in settings:
        value = module
        for name in path:
            value = getattr(value, name, None)
        if type(value) is not type(wanted) or value != wanted:
            return False
    return True


class Trial:
    """One choice of all that code might branch on."""

    def __init__(self, dtype: torch.dtype, size: float, tokens: int, training: bool) -> None:
        self.dtype, self.size, self.tokens, self.training = dtype, size, tokens, training
        self.tolerance = 2e-6 if dtype == torch.float64 else 0.1  # Even with 64 bits, models do some steps in 32.
        self.generator = torch.Generator().manual_seed(0)

    def draw(self, *shape: int, size: float = 1.0) -> Tensor:
        return (size * torch.randn(shape, generator=self.generator, dtype=torch.float64)).to(self.dtype)

    def draw_function(self, inputs: int, outputs: int) -> Callable[[Tensor], Tensor]:
        """Plays a submodule. It is not linear, so nothing can be moved through it unseen."""
        weight, bias = self.draw(inputs, outputs, size=inputs**-0.5), self.draw(outputs, size=self.size)
        return lambda x: (y := x @ weight + bias) + self.size * torch.sigmoid(y / self.size)

    def compare(self, theirs: Callable[..., Any], ours: Callable[..., Any], *inputs: Tensor, also: str = "") -> None:
        """Raises Differs unless the results and the gradients agree, in type and in value."""
        with OnlySmooth(also):
            got_type, got = differentiate(theirs, inputs)
        wanted_type, wanted = differentiate(ours, inputs)
        if got_type is not wanted_type or len(got) != len(wanted):
            raise Differs("it returns something else")
        for a, b in zip(got, wanted, strict=True):
            is_alike = a.shape == b.shape and a.dtype == b.dtype
            if not is_alike or not (a - b).double().norm() <= self.tolerance * b.double().norm():
                raise Differs("it computes something else")


def differentiate(function: Callable[..., Any], inputs: Sequence[Tensor]) -> tuple[type, list[Tensor]]:
    """The type of the result, and its tensors followed by the gradients."""
    leaves = [each.detach().requires_grad_() for each in inputs]
    result = function(*leaves)
    results = list(result) if isinstance(result, tuple) else [result]
    seeds = [torch.arange(1.0, each.numel() + 1).sin().view(each.shape).to(each.dtype) for each in results]
    return type(result), [*results, *torch.autograd.grad(results, leaves, seeds)]


def list_trials() -> list[Trial]:
    exact = [(torch.float64, size, tokens) for size, tokens in ((1e-4, 3), (1.0, 5), (1e3, 2), (1.0, 1))]
    rough = [(dtype, 1.0, 5) for dtype in (torch.float32, torch.bfloat16, torch.float16)]
    return [Trial(*each, training) for each in exact + rough for training in (False, True)]
