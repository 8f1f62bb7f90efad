"""What each call asks PyTorch. Where a name here is private, it has no public equal that is quick enough."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import torch
from torch import Tensor

F = TypeVar("F", bound=Callable[..., Any])

PLAIN_TENSORS = (torch.Tensor, torch.nn.Parameter)

count_dispatch_modes = torch._C._len_torch_dispatch_stack
increment_versions = torch._C._increment_version
is_autocasting = torch._C._is_any_autocast_enabled
is_compiling = torch.compiler.is_compiling
is_grad_enabled = torch.is_grad_enabled
is_jit_tracing = torch._C._is_tracing
is_transforming = torch._C._are_functorch_transforms_active
profiler = torch.autograd.profiler  # for its `_is_profiler_enabled`
record_function = torch._C._profiler._RecordFunctionFast
set_frame_compiler = torch._C._dynamo.eval_frame.set_eval_frame


def is_last_backward() -> bool:
    """Whether the backward pass under way runs eagerly, records nothing, and then frees what was saved for it."""
    if is_compiling() or count_dispatch_modes() or is_transforming() or is_grad_enabled():
        return False
    return not torch._C._autograd._get_current_graph_task_keep_graph()


def is_under(*transforms: str) -> bool:
    """Whether one of torch.func's transforms is at work: "Grad", "Jvp" or "Vmap"."""
    return any(each.key().name in transforms for each in torch._C._functorch.get_interpreter_stack() or ())


def unwrap_ended(tensor: Tensor) -> Tensor:
    """What was saved under transforms that have since ended still has their wrappers."""
    inner: Tensor = torch._C._functorch.unwrap_if_dead(tensor)
    return tensor if inner is tensor else unwrap_ended(inner)


def get_base(tensor: Tensor) -> Tensor:
    return tensor if tensor._base is None else tensor._base


def list_tensors(values: Iterable[Any]) -> list[Tensor]:
    """Those among `values`, and in the lists and tuples among them."""
    tensors = []
    for value in values:
        if isinstance(value, Tensor):
            tensors.append(value)
        elif isinstance(value, (list, tuple)):
            tensors += list_tensors(value)
    return tensors


def any_member_requires_grad(*values: Any) -> bool:
    return any(each.requires_grad for each in list_tensors(values))


def any_argument_requires_grad(*args: Any, **kwargs: Any) -> bool:
    for value in (*args, *kwargs.values()) if kwargs else args:
        if isinstance(value, Tensor) and value.requires_grad:
            return True
    return False


# Of its arguments. It misses tensors in lists. Older versions lack the quick one.
any_requires_grad = getattr(torch._C, "_any_requires_grad", any_argument_requires_grad)


def constant_when_compiled(function: F) -> F:
    """`torch.compiler.assume_constant_result`, without the seconds that it takes to import the compiler."""
    vars(function)["_dynamo_marked_constant"] = True
    # Dynamo keeps the result in a global of this name, which would replace the function, or a user's variable.
    function.__name__ = f"tilec_result_of_{function.__name__}"
    function.__code__ = function.__code__.replace(co_name=function.__name__)
    return function


def get_plain_apply(function: type[torch.autograd.Function]) -> Any:
    """The `apply` that is written in Python only adds functorch's transforms, and Dynamo would trace it wrongly."""
    return super(torch.autograd.Function, function).apply


def map_tensors(function: Callable[[Tensor], Any], value: Any) -> Any:
    if isinstance(value, Tensor):
        return function(value)
    if isinstance(value, list):
        return [map_tensors(function, each) for each in value]
    return tuple([map_tensors(function, each) for each in value]) if isinstance(value, tuple) else value
