import itertools
from pathlib import Path

import torch

import tilec

KERNELS = Path(__file__).with_name("kernels.tile")
serials = itertools.count()


def load_fresh(**options):
    """The kernels of kernels.tile, with no variants yet."""
    return tilec.compile(KERNELS.read_text(), name=f"kernels-{next(serials)}.tile", **options)


def integers(*shape, device="cpu", dtype=torch.float32):
    """Small whole numbers, whose sums and products are exact."""
    return torch.randint(-3, 4, shape, device=device).to(dtype)


def with_gradients(function, *inputs):
    """The result, then each input's gradient, for a gradient of the result that is small whole numbers."""
    leaves = [each.detach().requires_grad_() for each in inputs]
    y = function(*leaves)
    return y, *torch.autograd.grad(y, leaves, (torch.arange(y.numel(), device=y.device) % 3).view(y.shape).to(y.dtype))


def forbid_recompiling(is_forbidden=True):
    return torch._dynamo.config.patch(error_on_recompile=is_forbidden)
