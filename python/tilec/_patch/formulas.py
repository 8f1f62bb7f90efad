"""What each of tilec's parts computes, and the probe that holds a model's code to that.

Names only nominate. Those of submodules with weights are the checkpoints', so no release can change them.
"""

import inspect
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import permutations, product
from types import SimpleNamespace
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers.integrations.moe import _default_apply_gate

from tilec._patch.activations import FUNCTIONS, name_activation
from tilec._patch.probes import Differs, Opaque, Trial

# From the parts that a probe chooses, and then the arguments, what the module's `forward` returns.
Run = Callable[..., Any]

WIDTH, INNER_WIDTH = 8, 12


class Norm(NamedTuple):
    """`weight * x / sqrt(mean(x * x) + epsilon) + bias`."""

    epsilon: str | float  # The attribute that has it, or the number in the code.
    width: int
    weights: tuple[str, ...]  # Which of "weight" and "bias" it has.
    result: str  # Its type: the "same" as that of `x`, the "wider" of that and the weight's, or PyTorch's "own" choice.
    adds_one: bool = False  # To the weight.
    centres: bool = False  # Whether `x` first loses its mean.

    @staticmethod
    def propose(module: nn.Module) -> Iterator["Norm"]:
        weights = tuple(name for name in ("weight", "bias") if isinstance(getattr(module, name, None), Tensor))
        shape: Any = getattr(module, "normalized_shape", None) or (module.weight.shape if "weight" in weights else ())
        shape = (shape,) if isinstance(shape, int) else shape
        width = shape[0] if len(shape) == 1 and shape[0] > 1 else WIDTH  # A weight that is sharded may be empty.
        if type(module).forward is nn.LayerNorm.forward:
            yield Norm("eps", width, weights, "own", centres=True)
            return
        names = [name for name, value in vars(module).items() if isinstance(value, float) or "eps" in name]
        constants = getattr(getattr(inspect.unwrap(type(module).forward), "__code__", None), "co_consts", ())
        epsilons: list[Any] = names or [each for each in constants if isinstance(each, float)]
        centres = (True,) if "bias" in weights else (False, True)
        for epsilon, centre, adds_one, result in product(epsilons, centres, (False, True), ("wider", "same")):
            yield Norm(epsilon, width, weights, result, adds_one, centre)

    def get_epsilon(self, module: nn.Module) -> Any:
        return getattr(module, self.epsilon) if isinstance(self.epsilon, str) else self.epsilon

    def check(self, run: Run, trial: Trial, gate: Tensor | None = None) -> None:
        epsilon = trial.size**2 / 3 if isinstance(self.epsilon, str) else self.epsilon
        gates, count = [] if gate is None else [gate], len(self.weights)

        def theirs(x: Tensor, *others: Tensor) -> Any:
            return run(dict(zip(self.weights, others, strict=False)) | {str(self.epsilon): epsilon}, x, *others[count:])

        def ours(x: Tensor, *others: Tensor) -> Tensor:
            given = dict(zip((*self.weights, "gate"), others, strict=False))
            y = x.double() - (x.double().mean(-1, keepdim=True) if self.centres else 0)
            y = y * (y.square().mean(-1, keepdim=True) + epsilon).rsqrt()
            y = y * (given["weight"].double() + self.adds_one) if "weight" in given else y
            y = (y + given.get("bias", 0)) * (functional.silu(given["gate"]) if gates else 1)
            widest = torch.promote_types(x.dtype, given.get("weight", x).dtype)
            return y.to(widest if self.result == "wider" else x.dtype)

        x = trial.draw(2, trial.tokens, self.width, size=trial.size)
        weights = [trial.draw(self.width) for _ in self.weights]
        trial.compare(theirs, ours, x, *weights, *gates)
        if trial.dtype == torch.bfloat16 and self.result != "own":
            trial.compare(theirs, ours, x, *(each.float() for each in weights), *gates)
            trial.compare(theirs, ours, x.float().unsqueeze(1), *weights, *(each.unsqueeze(1) for each in gates))


class GatedNorm(NamedTuple):
    """`norm(x) * silu(gate)`."""

    norm: Norm

    @staticmethod
    def propose(module: nn.Module) -> Iterator["GatedNorm"]:
        yield from (GatedNorm(each) for each in Norm.propose(module) if each.result == "same" and not each.centres)

    def check(self, run: Run, trial: Trial) -> None:
        self.norm.check(run, trial, trial.draw(2, trial.tokens, self.norm.width))


class GatedMlp(NamedTuple):
    """`down_proj(activation(gate_proj(x)) * up_proj(x))`, for as long as its activation is of that `kind`."""

    activation: str
    kind: str
    width: int
    is_joined: bool  # Whether the two are the halves of one `gate_up_proj`.

    @staticmethod
    def propose(module: nn.Module) -> Iterator["GatedMlp"]:
        children = dict(module.named_children())
        for names in (("gate_proj", "up_proj", "down_proj"), ("gate_up_proj", "down_proj")):
            if children.keys() >= set(names):
                width = getattr(children[names[0]], "in_features", WIDTH)
                for name in (each for each in children if each not in names):
                    yield GatedMlp(name, name_activation(children[name]) or "silu", width, len(names) == 2)

    def check(self, run: Run, trial: Trial) -> None:
        gate, up = (trial.draw_function(self.width, INNER_WIDTH) for _ in range(2))
        down, activate = trial.draw_function(INNER_WIDTH, self.width), FUNCTIONS[self.kind]
        parts = {"down_proj": down, self.activation: activate}
        if self.is_joined:
            parts["gate_up_proj"] = lambda x: torch.cat([gate(x), up(x)], -1)
        else:
            parts |= {"gate_proj": gate, "up_proj": up}
        x = trial.draw(2, trial.tokens, self.width, size=trial.size)
        trial.compare(lambda x: run(parts, x), lambda x: down(activate(gate(x)) * up(x)), x)


class PlainMlp(NamedTuple):
    """`second(activation(first(x)))`, or only its first half."""

    activation: str
    kind: str
    first: str
    second: str | None

    @staticmethod
    def propose(module: nn.Module) -> Iterator["PlainMlp"]:
        kinds = {name: name_activation(child) for name, child in module.named_children()}
        others = [name for name, kind in kinds.items() if kind is None]
        for name, kind in kinds.items():
            if kind is not None and len(others) in (1, 2):
                yield PlainMlp(name, kind, others[0], others[1] if others[1:] else None)

    def check(self, run: Run, trial: Trial) -> None:
        first, activate = trial.draw_function(WIDTH, INNER_WIDTH), FUNCTIONS[self.kind]
        second = trial.draw_function(INNER_WIDTH, WIDTH) if self.second else lambda x: x
        parts = {self.first: first, self.activation: activate} | ({self.second: second} if self.second else {})
        x = trial.draw(2, trial.tokens, WIDTH, size=trial.size)
        trial.compare(lambda x: run(parts, x), lambda x: second(activate(first(x))), x)


class Lora(NamedTuple):
    """`base_layer(x) + lora_B(lora_A(lora_dropout(x))) * scaling`, while one plain adapter is active."""

    @staticmethod
    def propose(module: nn.Module) -> Iterator["Lora"]:
        yield Lora()

    def check(self, run: Run, trial: Trial) -> None:
        base, drop = trial.draw_function(WIDTH, INNER_WIDTH), trial.draw_function(WIDTH, WIDTH)
        down, up = trial.draw_function(WIDTH, 3), trial.draw_function(3, INNER_WIDTH)
        setattr(down, "weight", trial.draw(3, WIDTH))  # noqa: B010 (its type is read)
        own = {"lora_A": down, "lora_B": up, "lora_dropout": drop, "scaling": 0.7}
        parts: dict[str, Any] = {name: {"one": each} for name, each in own.items()} | {"lora_variant": {}}
        parts |= {"base_layer": base, "active_adapters": ["one"], "disable_adapters": False, "merged": False}
        x = trial.draw(2, trial.tokens, WIDTH, size=trial.size)
        trial.compare(lambda x: run(parts, x), lambda x: base(x) + up(down(drop(x))) * 0.7, x)


class Experts(NamedTuple):
    """For each token, the weighted sum of the gated MLPs that were chosen for it."""

    kind: str | None  # Of its activation. With none, it has a gate of its own, which then runs.
    is_transposed: bool  # Whether a weight is [expert, in, out].
    has_bias: bool

    @staticmethod
    def has_own_gate(module: nn.Module) -> bool:
        return type(module)._apply_gate is not _default_apply_gate or "_apply_gate" in module.__dict__

    @staticmethod
    def propose(module: nn.Module) -> Iterator["Experts"]:
        if getattr(module, "has_gate", False) and hasattr(type(module), "_apply_gate"):
            kind = None if Experts.has_own_gate(module) else name_activation(getattr(module, "act_fn", None)) or "silu"
            yield Experts(kind, module.is_transposed, module.has_bias)

    def list_weights(self) -> tuple[str, ...]:
        return ("gate_up_proj", "down_proj", "gate_up_proj_bias", "down_proj_bias")[: 4 if self.has_bias else 2]

    def check(self, run: Run, trial: Trial) -> None:
        count, own_gate = 4, trial.draw_function(2 * INNER_WIDTH, INNER_WIDTH)
        chosen = (torch.arange(trial.tokens)[:, None] + torch.tensor([2, 0])) % (count - 1)
        parts: dict[str, Any] = {"num_experts": count, "config": SimpleNamespace(_experts_implementation="eager")}
        parts |= {"_apply_gate": own_gate} if self.kind is None else {"act_fn": FUNCTIONS[self.kind]}

        def theirs(x: Tensor, shares: Tensor, *weights: Tensor) -> Any:
            return run(parts | dict(zip(self.list_weights(), weights, strict=True)), x, chosen, shares)

        def ours(x: Tensor, shares: Tensor, *weights: Tensor) -> Tensor:
            def project(x: Tensor, index: int) -> Tensor:
                weight = weights[index] if self.is_transposed else weights[index].mT
                y = (x[:, :, None] @ weight[chosen])[:, :, 0]
                return y + weights[index + 2][chosen] if self.has_bias else y

            both = project(x[:, None], 0)
            gate, up = both.chunk(2, -1)
            hidden = own_gate(both) if self.kind is None else FUNCTIONS[self.kind](gate) * up
            return (project(hidden, 1) * shares[..., None]).sum(1)

        shapes = (2 * INNER_WIDTH, WIDTH), (WIDTH, INNER_WIDTH)
        weights = [trial.draw(count, *shape[:: -1 if self.is_transposed else 1], size=0.3) for shape in shapes]
        weights += [trial.draw(count, shape[0], size=trial.size) for shape in shapes if self.has_bias]
        x, shares = trial.draw(trial.tokens, WIDTH, size=trial.size), trial.draw(trial.tokens, 2)
        trial.compare(theirs, ours, x, shares, *weights, also="integers")


class DecoderLayer(NamedTuple):
    """Attention and then an MLP, each after a norm and added to what went into that norm."""

    defaults: tuple[tuple[str, Any], ...]  # Of the options that it passes on to attention.
    unused: tuple[str, ...]
    after_attention: str | None  # A submodule, such as a dropout or one more norm.
    norm: str  # The one before the MLP.
    after_mlp: str | None
    multiplier: str | None  # The attribute that scales what is added.
    mlp_gives: str  # A "tensor", a "pair" that starts with one, or "either".

    @staticmethod
    def propose(module: nn.Module) -> Iterator["DecoderLayer"]:
        """It passes on all its options, or all but one."""
        if not hasattr(module, "self_attn"):
            return
        parameters = list(inspect.signature(type(module).forward).parameters.values())[2:]
        named = [each for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
        options = {each.name: None if each.default is each.empty else each.default for each in named}
        others = [name for name, _ in module.named_children() if name not in ("self_attn", "mlp", "input_layernorm")]
        orders: list[Any] = [(None, name, None) for name in others if "norm" in name]
        orders = [each for each in permutations(others) if "norm" in each[1]] + orders if len(others) == 3 else orders
        multipliers = [None, *(name for name, value in vars(module).items() if isinstance(value, float))]
        for unused in ((), *((name,) for name in options)):
            defaults = tuple(each for each in options.items() if each[0] not in unused)
            for order, multiplier, gives in product(orders, multipliers, ("tensor", "either", "pair")):
                yield DecoderLayer(defaults, unused, order[0], order[1], order[2], multiplier, gives)

    def check(self, run: Run, trial: Trial) -> None:
        first_norm, attend, second_norm, mlp = (trial.draw_function(WIDTH, WIDTH) for _ in range(4))
        steps = {name: trial.draw_function(WIDTH, WIDTH) for name in (self.after_attention, self.after_mlp) if name}
        passed = dict(self.defaults)
        if trial.tokens > 1:
            passed = {name: Opaque(name) for name in (*passed, "any_other_option")}
        options = passed | {name: Opaque(name) if trial.tokens > 1 else None for name in self.unused}

        def attention(hidden_states: Tensor, **got: Any) -> tuple[Tensor, Opaque]:
            if got.keys() != passed.keys() or any(got[name] is not passed[name] for name in got):
                raise Differs("it changes attention's options")
            return attend(hidden_states), Opaque("attention's weights")

        def finish(name: str | None, x: Tensor) -> Tensor:
            return (steps[name](x) if name else x) * (0.7 if self.multiplier else 1)

        def ours(x: Tensor) -> Tensor:
            x = x + finish(self.after_attention, attend(first_norm(x)))
            return x + finish(self.after_mlp, mlp(second_norm(x)))

        parts: dict[str, Any] = {"self_attn": attention, "mlp": mlp, "gradient_checkpointing": False} | steps
        parts |= {"input_layernorm": first_norm, self.norm: second_norm}
        parts |= {self.multiplier: 0.7} if self.multiplier else {}
        x = trial.draw(2, trial.tokens, WIDTH, size=trial.size)
        if self.mlp_gives != "pair":
            trial.compare(lambda x: run(parts, x, **options), ours, x)
        if self.mlp_gives != "tensor":
            with_pair = parts | {"mlp": lambda x: (mlp(x), Opaque("the MLP's second result"))}
            trial.compare(lambda x: run(with_pair, x, **options), ours, x)
            return
        with suppress(TypeError, AttributeError):
            run(parts | {"mlp": lambda x: (x, x)}, x, **options)
            raise Differs("it takes several results from its MLP")


class PostNorm(NamedTuple):
    """`norm(dropout(dense(x)) + residual)`."""

    norm: str

    @staticmethod
    def propose(module: nn.Module) -> Iterator["PostNorm"]:
        if hasattr(module, "dense"):
            yield from (PostNorm(name) for name, _ in module.named_children() if name not in ("dense", "dropout"))

    def check(self, run: Run, trial: Trial) -> None:
        dense, dropout, norm = (trial.draw_function(WIDTH, WIDTH) for _ in range(3))
        parts = {"dense": dense, "dropout": dropout, self.norm: norm}
        inputs = trial.draw(2, 2, trial.tokens, WIDTH, size=trial.size)
        trial.compare(lambda x, y: run(parts, x, y), lambda x, y: norm(dropout(dense(x)) + y), *inputs)


class Rotation(NamedTuple):
    """Each head's halves turn as the two coordinates of a point."""

    tables: str  # Whether they are "whole", "half" as wide, or whole with only their "first half" read.
    splits_pairs: bool = False  # Whether a head's even features first become one half, and its odd ones the other.
    is_partial: bool = False  # Whether features beyond the tables pass unchanged.
    keeps_type: bool = False  # Even if the tables' is wider.

    def widen(self, table: Tensor) -> Tensor:
        if self.tables == "whole":
            return table
        half = table if self.tables == "half" else table[..., : table.shape[-1] // 2]
        return torch.cat([half, half], -1)

    def arrange(self, x: Tensor) -> Tensor:
        return x.unflatten(-1, (-1, 2)).mT.flatten(-2) if self.splits_pairs else x

    def check(self, function: Callable[..., Any], trial: Trial) -> None:
        def turn(x: Tensor) -> Tensor:
            first, second = self.arrange(x)[..., :WIDTH].chunk(2, -1)
            y = torch.cat([first, second], -1) * self.widen(cos)[:, None]
            y = y + torch.cat([-second, first], -1) * self.widen(sin)[:, None]
            return torch.cat([y.to(x.dtype), x[..., WIDTH:]], -1)

        tables = trial.draw(2, 2, trial.tokens, WIDTH // 2 if self.tables == "half" else WIDTH)
        cos, sin = tables.double() if self.keeps_type else tables
        for width in (WIDTH, INNER_WIDTH)[: 1 + self.is_partial]:
            q, k = (trial.draw(2, heads, trial.tokens, width, size=trial.size) for heads in (4, 2))
            trial.compare(lambda q, k: function(q, k, cos, sin), lambda q, k: (turn(q), turn(k)), q, k)


# The first that agrees counts, so those that promise more come first.
ROTATIONS = (
    *(Rotation(tables, False, *each) for tables in ("whole", "half") for each in product((True, False), repeat=2)),
    Rotation("first half", splits_pairs=True),
)


class Attention(NamedTuple):
    """`softmax(q @ k.T * scaling + mask) @ v`."""

    groups: int  # How many neighbouring heads share keys and values in the probe.
    has_sinks: bool  # Whether the module's `sinks` are one more score in each softmax.

    def check(self, run: Run, trial: Trial, cap: float | None = None) -> None:
        scaling, keys = 0.2 / trial.size**2, trial.tokens + 2
        mask = trial.draw(2, 1, trial.tokens, keys) if trial.tokens != 3 else None
        options = {"dropout": 0.0, "scaling": scaling} | ({} if cap is None else {"softcap": cap})

        def theirs(q: Tensor, k: Tensor, v: Tensor, *sinks: Tensor) -> Any:
            parts = {"num_key_value_groups": self.groups} | ({"sinks": sinks[0]} if sinks else {})
            return run(parts, q, k, v, mask, **options)[0]

        def ours(q: Tensor, k: Tensor, v: Tensor, *sinks: Tensor) -> Tensor:
            scores = q @ k.repeat_interleave(self.groups, 1).mT * scaling
            scores = (scores if cap is None else cap * (scores / cap).tanh()) + (0 if mask is None else mask)
            scores = torch.cat([scores, *(each[:, None, None].expand(2, 4, trial.tokens, 1) for each in sinks)], -1)
            return (scores.softmax(-1)[..., :keys] @ v.repeat_interleave(self.groups, 1)).transpose(1, 2)

        k, v = trial.draw(2, 2, 4 // self.groups, keys, WIDTH, size=trial.size)
        q, sinks = trial.draw(2, 4, trial.tokens, WIDTH, size=trial.size), [trial.draw(4)] * self.has_sinks
        also = "max scatter " * self.has_sinks + "tanh tanh_backward" * (cap is not None)
        trial.compare(theirs, ours, q, k, v, *sinks, also=also)


class DeltaRule:
    """`ops.gated_delta_rule` on [batch, token, head, :], with keys of length 1 and queries of `1 / sqrt(width)`."""

    EPSILON = 1e-6
    # No comparison is among them, so no mask can depend on the inputs.
    OPERATIONS = "constant_pad_nd cumsum empty_strided linalg_solve_triangular masked_fill tril triu"

    def check(self, function: Callable[..., Any], trial: Trial) -> None:
        tokens = 66 if trial.tokens == 2 and trial.training else trial.tokens  # More than one chunk.

        def theirs(q: Tensor, k: Tensor, v: Tensor, g: Tensor, beta: Tensor, *state: Tensor) -> Any:
            options = {"initial_state": state[0] if state else None, "output_final_state": bool(state)}
            results = function(q, k, v, g=g, beta=beta, use_qk_l2norm_in_kernel=True, **options)
            return results if state else results[0]

        def ours(*inputs: Tensor) -> Any:
            q, k, v, g, beta, *given = (each.double() for each in inputs)
            q, k = (x * (x.square().sum(-1, keepdim=True) + self.EPSILON).rsqrt() for x in (q, k))
            state, rows = given[0] if given else q.new_zeros(1, 2, WIDTH, INNER_WIDTH), []
            for t in range(tokens):
                state = state * g[:, t, :, None, None].exp()
                change = beta[:, t, :, None, None] * (v[:, t, :, None] - k[:, t, :, None] @ state)
                state = state + k[:, t, :, :, None] * change
                rows.append((q[:, t, :, None] @ state)[:, :, 0] * WIDTH**-0.5)
            o = torch.stack(rows, 1).to(trial.dtype)
            return (o, state.float()) if given else o

        q, k = trial.draw(2, 1, tokens, 2, WIDTH, size=trial.size)
        g, beta = trial.draw(2, 1, tokens, 2).sigmoid()
        state = [trial.draw(1, 2, WIDTH, INNER_WIDTH)] * (trial.training or tokens == 1)
        trial.tolerance = max(trial.tolerance, 2e-5)  # The chunks' long sums are in 32 bits.
        inputs = q, k, trial.draw(1, tokens, 2, INNER_WIDTH), -g / 4, beta, *state
        trial.compare(theirs, ours, *inputs, also=self.OPERATIONS)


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
