"""Patches a whole model, part by part, and undoes that.

The patch keeps no record of what it did: a module's class, a configuration's class and a model's loss function
each say so themselves. So a copy of a patched model is patched, and can be undone on its own.
"""

import warnings
from collections import Counter
from typing import Any

from torch import nn
from transformers import PreTrainedConfig, PreTrainedModel
from transformers.loss.loss_utils import ForCausalLMLoss

from tilec._patch import attenders, attention, classes, configs
from tilec._patch.batching import Batching
from tilec._patch.calls import PART
from tilec._patch.decoder import find_odd_decoder
from tilec._patch.loss import Loss
from tilec._patch.reach import Reach


def patch(model: nn.Module) -> None:
    check_model(model)
    left = Counter([*patch_modules(model), *patch_attention(model), *patch_loss(model)])
    if left:
        lines = "".join(f"\n  {what}{f' ({count} times)' * (count > 1)}" for what, count in left.items())
        warnings.warn(f"tilec.patch leaves alone:{lines}", stacklevel=3)


def unpatch(model: nn.Module) -> None:
    check_model(model)
    for name, module in model.named_modules():
        if classes.is_buried(module):
            raise ValueError(f"error: '{name}' has been wrapped since it was patched; undo that first")
    for module in model.modules():
        classes.restore(module)
        if has_configuration(module):
            module.config = configs.get_source(module.config)
        if isinstance(vars(module).get("_loss_function"), Loss):
            del module._loss_function
        if isinstance(vars(module).get("init_continuous_batching"), Batching):
            del module.init_continuous_batching


def list_patched(model: nn.Module) -> dict[str, list[str]]:
    check_model(model)
    parts: dict[str, list[str]] = {}
    for name, module in model.named_modules():
        found = [getattr(module, PART)] if classes.is_patched(module) else []
        if attenders.is_attender(module) and module.config._attn_implementation in configs.ORIGINALS:
            found.append("attention")
        if isinstance(vars(module).get("_loss_function"), Loss):
            found.append("loss")
        for part in found:
            parts.setdefault(part, []).append(name)
    return parts


def check_model(model: object) -> None:
    if not isinstance(model, nn.Module) or not any(isinstance(each, PreTrainedModel) for each in model.modules()):
        raise TypeError(f"error: 'model' must be or hold a model of transformers, but is a {type(model).__name__}")


def patch_modules(model: nn.Module) -> list[str]:
    """Like the two that follow, returns what it leaves alone and why."""
    left = []
    for module in model.modules():
        if classes.is_patched(module) or (part := classes.find_part(module)) is None:
            continue
        is_wrapped = "forward" in vars(module)
        if obstacle := "something else has replaced its forward" if is_wrapped else classes.replace(module, part):
            left.append(f"the {part} in {type(module).__name__}: {obstacle}")
    return left


def patch_attention(model: nn.Module) -> list[str]:
    holders = list(filter(has_configuration, model.modules()))
    users = list(filter(attenders.is_attender, holders))
    has_attention = any(type(each).__name__.endswith("Attention") for each in model.modules())
    left = ["attention: no module uses the attention interface"] if has_attention and not users else []
    views: dict[int, Any] = {}
    for config in {id(each.config): each.config for each in users}.values():
        obstacles = (attenders.find_obstacle(each) for each in users if each.config is config)
        if obstacle := attention.find_obstacle(config) or next(filter(None, obstacles), None):
            left.append(f"the attention of {config.model_type}: {obstacle}")
        elif configs.get_source(config) is config:
            kinds = {type(each) for each in holders if each.config is config and isinstance(each, PreTrainedModel)}
            has_blocks = any(Reach(each.forward, each).mentions("block_sequence_ids") for each in kinds)
            views[id(config)] = configs.make_view(config, has_blocks)
    for module in holders:
        if id(module.config) in views:
            module.config = views[id(module.config)]
            if hasattr(type(module), "init_continuous_batching"):
                vars(module).setdefault("init_continuous_batching", Batching(module))
    return left


def has_configuration(module: nn.Module) -> bool:
    return isinstance(vars(module).get("config"), PreTrainedConfig)


def patch_loss(model: nn.Module) -> list[str]:
    left = []
    for module in model.modules():
        if getattr(module, PART, None) == "loss" and (decoder := find_odd_decoder(module)):
            classes.replace(decoder, "decoder")
        if not isinstance(module, PreTrainedModel) or not module.can_generate():
            continue
        if "_loss_function" not in vars(module) and module.loss_function is ForCausalLMLoss:
            module.loss_function = Loss(module)
            if "lm_head" in dict(module.named_children()) and not classes.is_patched(module):
                classes.replace(module, "head")
        elif not isinstance(module.loss_function, Loss):
            left.append(f"the loss of {type(module).__name__}: it is not the usual one")
    return left
