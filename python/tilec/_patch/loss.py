"""The loss of a causal language model, with no copy of the logits in float32."""

import weakref
from typing import Any

import torch
from torch import Tensor
from transformers.loss.loss_utils import LOSS_MAPPING, ForCausalLMLoss

from tilec._patch.calls import ODD_TENSORS, REPLACED, are_plain, say_left_alone
from tilec.ops._cross_entropy import cross_entropy_rows


def causal_lm_loss(
    logits: Tensor,
    labels: Tensor,
    vocab_size: int,
    num_items_in_batch: Tensor | int | None = None,
    ignore_index: int = -100,
    shift_labels: Tensor | None = None,
    **kwargs: Any,
) -> Tensor:
    if not are_plain(logits):
        say_left_alone("the loss", ODD_TENSORS)
        return ForCausalLMLoss(logits, labels, vocab_size, num_items_in_batch, ignore_index, shift_labels, **kwargs)
    if shift_labels is None:
        shift_labels = torch.nn.functional.pad(labels[..., 1:], (0, 1), value=ignore_index)
    target = shift_labels.reshape(-1).to(logits.device)
    losses, _ = cross_entropy_rows(logits.reshape(-1, vocab_size), target, ignore_index, torch.float32)
    count = (target != ignore_index).sum() if num_items_in_batch is None else num_items_in_batch
    return losses.sum() / (count.to(logits.device) if isinstance(count, Tensor) else count)


class Loss:
    """The `loss_function` of a patched model. It looks up what the model would have used, as that does in each call."""

    def __init__(self, model: Any) -> None:
        # A cycle would keep the weights alive until the next collection.
        self.model = (lambda: None) if model is None else weakref.ref(model)

    def __reduce__(self) -> tuple[Any, ...]:
        return Loss, (self.model(),)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        theirs = LOSS_MAPPING.get(getattr(self.model(), "loss_type", None), LOSS_MAPPING["ForCausalLM"])
        if theirs is ForCausalLMLoss:
            return causal_lm_loss(*args, **kwargs)
        say_left_alone("the loss", REPLACED)
        return theirs(*args, **kwargs)
