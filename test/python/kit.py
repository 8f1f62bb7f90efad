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
