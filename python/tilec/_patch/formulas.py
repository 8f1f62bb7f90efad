"""What each of tilec's parts computes, and the probe that holds a model's code to that.

Names only nominate. Those of submodules with weights are the checkpoints', so no release can change them.
"""

import inspect
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from tilec._patch.probes import Differs, Opaque, Trial

# From the parts that a probe chooses, and then the arguments, what the module's `forward` returns.
Run = Callable[..., Any]

WIDTH, INNER_WIDTH = 8, 12


class Norm(NamedTuple):
    """`weight * x / sqrt(mean(x * x) + epsilon)`."""

    epsilon: str  # The attribute that has it.
    keeps_type: bool  # Whether the result has the type of `x` even if the weight's is wider.
    width: int

    @staticmethod
    def propose(module: nn.Module) -> Iterator["Norm"]:
        shape: Any = getattr(getattr(module, "weight", None), "shape", ())
        width = shape[0] if len(shape) == 1 and shape[0] > 1 else WIDTH  # A weight that is sharded may be empty.
        for name, value in vars(module).items():
            if isinstance(value, float) or "eps" in name:
                yield from (Norm(name, keeps_type, width) for keeps_type in (False, True))

    def check(self, run: Run, trial: Trial) -> None:
        epsilon = trial.size**2 / 3

        def theirs(x: Tensor, weight: Tensor) -> Any:
            return run({"weight": weight, self.epsilon: epsilon}, x)

        def ours(x: Tensor, weight: Tensor) -> Tensor:
            y = weight * x.double() * (x.double().square().mean(-1, keepdim=True) + epsilon).rsqrt()
            return y.to(x.dtype if self.keeps_type else torch.promote_types(x.dtype, weight.dtype))

        x, weight = trial.draw(2, trial.tokens, self.width, size=trial.size), trial.draw(self.width)
        trial.compare(theirs, ours, x, weight)
        if trial.dtype == torch.bfloat16:
            trial.compare(theirs, ours, x, weight.float())
            trial.compare(theirs, ours, x.float().unsqueeze(1), weight)


class Mlp(NamedTuple):
    """`down_proj(silu(gate_proj(x)) * up_proj(x))`, for as long as its activation is SiLU."""

    activation: str
    width: int

    @staticmethod
    def propose(module: nn.Module) -> Iterator["Mlp"]:
        children = [name for name, _ in module.named_children()]
        others = [name for name in children if name not in ("gate_proj", "up_proj", "down_proj")]
        if len(others) == len(children) - 3:
            yield from (Mlp(name, getattr(module.gate_proj, "in_features", WIDTH)) for name in others)

    def check(self, run: Run, trial: Trial) -> None:
        gate, up = (trial.draw_function(self.width, INNER_WIDTH) for _ in range(2))
        down = trial.draw_function(INNER_WIDTH, self.width)
        parts = {"gate_proj": gate, "up_proj": up, "down_proj": down, self.activation: functional.silu}
        x = trial.draw(2, trial.tokens, self.width, size=trial.size)
        trial.compare(lambda x: run(parts, x), lambda x: down(functional.silu(gate(x)) * up(x)), x)


class DecoderLayer(NamedTuple):
    """Attention and then an MLP, each after a norm and added to what went into that norm."""

    defaults: tuple[tuple[str, Any], ...]  # Of the options that it passes on to attention.
    unused: tuple[str, ...]

    @staticmethod
    def propose(module: nn.Module) -> Iterator["DecoderLayer"]:
        """It passes on all its options, or all but one."""
        parameters = list(inspect.signature(type(module).forward).parameters.values())[2:]
        named = [each for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
        options = {each.name: None if each.default is each.empty else each.default for each in named}
        for unused in ((), *((name,) for name in options)):
            yield DecoderLayer(tuple(each for each in options.items() if each[0] not in unused), unused)

    def check(self, run: Run, trial: Trial) -> None:
        first_norm, attend, second_norm, mlp = (trial.draw_function(WIDTH, WIDTH) for _ in range(4))
        passed = dict(self.defaults)
        if trial.tokens > 1:
            passed = {name: Opaque(name) for name in (*passed, "any_other_option")}
        options = passed | {name: Opaque(name) if trial.tokens > 1 else None for name in self.unused}

        def attention(hidden_states: Tensor, **got: Any) -> tuple[Tensor, Opaque]:
            if got.keys() != passed.keys() or any(got[name] is not passed[name] for name in got):
                raise Differs("it changes attention's options")
            return attend(hidden_states), Opaque("attention's weights")

        def ours(x: Tensor) -> Tensor:
            x = x + attend(first_norm(x))
            return x + mlp(second_norm(x))

        parts: dict[str, Any] = {"self_attn": attention, "mlp": mlp, "gradient_checkpointing": False}
        parts |= {"input_layernorm": first_norm, "post_attention_layernorm": second_norm}
        x = trial.draw(2, trial.tokens, WIDTH, size=trial.size)
        trial.compare(lambda x: run(parts, x, **options), ours, x)
        with suppress(TypeError, AttributeError):
            run(parts | {"mlp": lambda x: (x, x)}, x, **options)
            raise Differs("it takes several results from its MLP")


def check_rotation(function: Callable[..., Any], trial: Trial) -> None:
    """Each head's halves turn as the two coordinates of a point."""

    def turn(x: Tensor) -> Tensor:
        first, second = x.chunk(2, -1)
        return x * cos[:, None] + torch.cat([-second, first], -1) * sin[:, None]

    q, k = (trial.draw(2, heads, trial.tokens, WIDTH, size=trial.size) for heads in (4, 2))
    cos, sin = trial.draw(2, 2, trial.tokens, WIDTH)
    trial.compare(lambda q, k: function(q, k, cos, sin), lambda q, k: (turn(q), turn(k)), q, k)


def check_attention(run: Run, trial: Trial) -> None:
    """`softmax(q @ k.T * scaling + mask) @ v`, where neighbouring heads share keys and values."""
    scaling, keys = 0.2 / trial.size**2, trial.tokens + 2
    mask = trial.draw(2, 1, trial.tokens, keys) if trial.tokens != 3 else None

    def theirs(*qkv: Tensor) -> Any:
        return run({"num_key_value_groups": 2}, *qkv, mask, dropout=0.0, scaling=scaling)[0]

    def ours(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        scores = q @ k.repeat_interleave(2, 1).mT * scaling + (0 if mask is None else mask)
        return (scores.softmax(-1) @ v.repeat_interleave(2, 1)).transpose(1, 2)

    k, v = trial.draw(2, 2, 2, keys, WIDTH, size=trial.size)
    trial.compare(theirs, ours, trial.draw(2, 4, trial.tokens, WIDTH, size=trial.size), k, v)


def check_loss(function: Callable[..., Any], trial: Trial) -> None:
    """The mean cross entropy of each next token. Of the options, one counts the tokens and one shifts the labels."""
    logits, labels = trial.draw(2, 5, WIDTH, size=min(trial.size, 20)), torch.arange(10).view(2, 5) * 3 % WIDTH
    labels[0, 2] = -100

    def add_up(logits: Tensor, labels: Tensor) -> Tensor:
        return functional.cross_entropy(logits.float().flatten(0, 1), labels.flatten(), reduction="sum")

    given = function(logits, labels, WIDTH), function(logits, None, WIDTH, num_items_in_batch=3, shift_labels=labels)
    wanted = add_up(logits[:, :-1], labels[:, 1:]) / 7, add_up(logits, labels) / 3
    if not torch.allclose(torch.stack(given), torch.stack(wanted), rtol=1e-5):
        raise Differs("it computes something else")
