"""What each call of a patched module checks, since hooks, adapters and types may change after the patch."""

import warnings
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.modules import module as all_modules

from tilec._torch.state import PLAIN_TENSORS, constant_when_compiled
from tilec.ops._operator import is_autocast

Members = dict[str, Any]  # Of a patched class.
ORIGINAL = "_tilec_original"  # The one that has the class that it derives from.
PART = "_tilec_part"  # The one that names what it has taken over.

HALVES = (torch.bfloat16, torch.float16)
FLOATS = (*HALVES, torch.float32)
ODD_TENSORS = "it takes only plain tensors of 16 or 32 bits, on a CUDA device or the CPU"
REPLACED = "something has replaced its code, or changed a setting that decides what that computes"


@constant_when_compiled
def say_left_alone(what: str, why: str) -> bool:
    """Python shows each warning once. The decorator has torch.compile warn while it traces, and not break the graph."""
    warnings.warn(f"tilec.patch leaves alone {what}: {why}", stacklevel=1)
    return True


def get_original(cls: Any) -> Any:
    return getattr(cls, ORIGINAL, cls)


def make_twin(cls: Any, module: nn.Module) -> Any:
    """An object of another class, with the very same attributes."""
    twin = object.__new__(cls)
    object.__setattr__(twin, "__dict__", vars(module))
    return twin


def are_plain(*tensors: Tensor) -> bool:
    return all(type(x) in PLAIN_TENSORS and x.dtype in FLOATS and (x.is_cuda or x.is_cpu) for x in tensors)


def are_alike_halves(*tensors: Tensor) -> bool:
    """Whether they are of one 16-bit type, once autocast has converted them."""
    types = [torch.get_autocast_dtype(x.device.type) if is_autocast(x) else x.dtype for x in tensors]
    return types[0] in HALVES and all(each == types[0] for each in types)


def can_bypass(module: nn.Module) -> bool:
    """Whether calling `module` would run its class's `forward`, and nothing else."""
    return not (
        module._forward_hooks
        or module._forward_pre_hooks
        or module._backward_hooks
        or module._backward_pre_hooks
        or all_modules._global_forward_hooks
        or all_modules._global_forward_pre_hooks
        or all_modules._global_backward_hooks
        or all_modules._global_backward_pre_hooks
        or "forward" in module.__dict__
    )
