"""The loss of a causal language model, with no copy of the logits in float32."""

from typing import Any

import torch
from torch import Tensor
from transformers.loss.loss_utils import ForCausalLMLoss

from tilec._patch.calls import ODD_TENSORS, are_plain, say_left_alone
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
