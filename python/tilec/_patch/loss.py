"""The loss of a causal language model, with no copy of the logits in float32."""

from typing import Any

import torch
from torch import Tensor
from transformers.loss.loss_utils import LOSS_MAPPING, ForCausalLMLoss

from tilec import ops
from tilec._patch.attachments import Attachment
from tilec._patch.calls import ODD_TENSORS, REPLACED, are_plain, say_left_alone
from tilec._patch.formulas import check_loss
from tilec._patch.logits import Logits, Source
from tilec._patch.recognition import find_option, judge_function, list_options
from tilec.ops._cross_entropy import cross_entropy_rows
from tilec.ops._shapes import as_rows

VERDICT = judge_function(ForCausalLMLoss, check_loss)
OTHER_OPTIONS = list_options(
    ForCausalLMLoss, "logits", "labels", "vocab_size", "num_items_in_batch", "ignore_index", "shift_labels"
)


def fuse_with_head(source: Source, target: Tensor, ignore_index: int, reduction: str) -> Tensor:
    x = as_rows(source.x if source.scale == 1 else source.x * source.scale)
    return ops.linear_cross_entropy(
        x, source.weight, target, ignore_index=ignore_index, reduction=reduction, recompute=source.saves_memory
    )


def causal_lm_loss(
    logits: Tensor,
    labels: Tensor,
    vocab_size: int,
    num_items_in_batch: Tensor | int | None = None,
    ignore_index: int = -100,
    shift_labels: Tensor | None = None,
    **kwargs: Any,
) -> Tensor:
    if (
        obstacle := find_option(kwargs, OTHER_OPTIONS)
        if isinstance(logits, Logits) or are_plain(logits)
        else ODD_TENSORS
    ):
        say_left_alone("the loss", obstacle)
        return ForCausalLMLoss(logits, labels, vocab_size, num_items_in_batch, ignore_index, shift_labels, **kwargs)
    if shift_labels is None:
        shift_labels = torch.nn.functional.pad(labels[..., 1:], (0, 1), value=ignore_index)
    target = shift_labels.reshape(-1).to(logits.device)
    source = logits.source if isinstance(logits, Logits) and logits.requires_grad else None
    if source is not None and logits.shape[-1] == vocab_size:
        if num_items_in_batch is None:
            return fuse_with_head(source, target, ignore_index, "mean")
        total = fuse_with_head(source, target, ignore_index, "sum")
    else:
        total = cross_entropy_rows(logits.reshape(-1, vocab_size), target, ignore_index, torch.float32)[0].sum()
    count = (target != ignore_index).sum() if num_items_in_batch is None else num_items_in_batch
    return total / (count.to(logits.device) if isinstance(count, Tensor) else count)


class Loss(Attachment):
    """The `loss_function` of a patched model. It looks up what the model would have used, as that does in each call."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        theirs = LOSS_MAPPING.get(getattr(self.model(), "loss_type", None), LOSS_MAPPING["ForCausalLM"])
        if theirs is ForCausalLMLoss and VERDICT.obstacle is None and VERDICT.stands():
            return causal_lm_loss(*args, **kwargs)
        say_left_alone("the loss", VERDICT.obstacle or REPLACED)
        return theirs(*args, **kwargs)
