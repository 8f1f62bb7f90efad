"""What takes the place of `CrossEntropyLoss` in a masked language model's own code."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from tilec import ops
from tilec._patch.calls import ODD_TENSORS, REPLACED, are_plain, say_left_alone
from tilec._patch.originals import CROSS_ENTROPY
from tilec._patch.probes import Differs, Trial
from tilec._patch.swaps import Swappable


class PytorchsLoss:
    def check(self, cls: Any, trial: Trial) -> None:
        if cls is not nn.CrossEntropyLoss:
            raise Differs("it is not PyTorch's")


def compute(logits: Tensor, target: Tensor) -> Tensor:
    are_classes = type(target) is Tensor and target.dtype == torch.int64 and target.shape == logits.shape[:1]
    if not CROSS_ENTROPY.are_in_place():
        say_left_alone("the loss", REPLACED)
    elif not are_plain(logits) or logits.ndim != 2 or not are_classes:
        say_left_alone("the loss", ODD_TENSORS)
    else:
        return ops.cross_entropy(logits, target, reduction="mean")
    return nn.CrossEntropyLoss()(logits, target)


def make_loss(theirs: Any, formula: PytorchsLoss) -> Callable[..., Any]:
    return lambda *args, **kwargs: theirs(*args, **kwargs) if args or kwargs else compute


MASKED_LOSS = Swappable("the loss", "^CrossEntropyLoss$", (PytorchsLoss(),), make_loss)
