"""A Llama on tilec's kernels. PyTorch holds its memory and its CUDA graph, and computes nothing."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from checkpoint import Config, Reader

import tilec
from tilec import ops

FORMATS = ("bf16", "fp8", "int4")
PAGE = 64  # tokens in a page of the cache
CHUNK = 2048  # tokens of a prompt that go through the layers together

kernels = tilec.load(Path(__file__).with_name("kernels.tile"))
attention = tilec.compile("from std.attention_decode import attention_decode").attention_decode


class Matrix:
    """The weights of a projection, in one of the `FORMATS`."""

    def __init__(self, weight: torch.Tensor, form: str, config: Config) -> None:
        self.form, self.values, self.scale = form, weight, None
        if form != "bf16":
            self.values, self.scale = ops.quantize(weight) if form == "fp8" else ops.quantize_int4(weight)
        self.widest = math.gcd(config.width, config.head_width)  # Tiles must divide the residual and a head.

    def times(self, a: torch.Tensor) -> dict[str, Any]:
        """The arguments for projecting `a`, with the operands folded as product.tile explains. Nothing is copied."""
        tokens, depth = a.shape
        columns, folds = (32, 4) if tokens <= 4 else (32, 2) if tokens <= 32 else (64, 1) if tokens <= 128 else (128, 1)
        if folds == 4 and self.form == "bf16":
            columns = 16  # With nothing to unpack, half the warps keep up, and smaller tiles share out more evenly.
        blocks, rest = divmod(depth, 512 if self.form == "int4" else 16)
        folds = 1 if rest else math.gcd(blocks, folds)
        a, w = (each.unflatten(1, (folds, -1)).transpose(0, 1) for each in (a, self.values))
        scale = self.scale
        if scale is not None:
            scale = scale.unflatten(0, (folds, -1)) if self.form == "int4" else scale.T.expand(folds, 1, -1)
        rows = min(max(2 ** (tokens - 1).bit_length(), 8 // folds), 128)
        return {"a": a, "w": w, "scale": scale, "BM": rows, "BN": math.gcd(columns, self.widest)}


@dataclass
class Layer:
    qkv: Matrix
    out: Matrix
    mlp_gain: torch.Tensor
    gate_up: Matrix
    down: Matrix
    next_gain: torch.Tensor  # of the norm that follows this layer
    head_gains: torch.Tensor | None  # of the norms of each query and each key


def pair(first: torch.Tensor, second: torch.Tensor) -> torch.Tensor:
    """A matrix whose rows come from each in turn, in runs of 8."""
    depth = first.shape[-1]
    return torch.stack([first.reshape(-1, 8, depth), second.reshape(-1, 8, depth)], 1).view(-1, depth)


class Llama:
    """The weights, arranged for the kernels."""

    def __init__(self, config: Config, read: Reader, form: str, device: str) -> None:
        if form not in FORMATS:
            raise ValueError(f"the weights' format must be one of {', '.join(FORMATS)}, not {form!r}")
        c = self.config = config

        def get(name: str, *shape: int) -> torch.Tensor:
            return read(f"{name}.weight", shape).to(device, torch.bfloat16)

        def get_layer(i: int) -> Layer:
            at = f"model.layers.{i}"
            heads = {"q": c.heads, "k": c.key_heads, "v": c.key_heads}
            qkv = torch.cat([get(f"{at}.self_attn.{k}_proj", n * c.head_width, c.width) for k, n in heads.items()])
            if c.norms_heads:
                head_gains = torch.stack([get(f"{at}.self_attn.{name}_norm", c.head_width) for name in "qk"])
            else:
                head_gains, qkv = None, pair(*qkv.view(-1, 2, c.head_width // 2, c.width).unbind(1))
            return Layer(
                Matrix(qkv, form, c),
                Matrix(get(f"{at}.self_attn.o_proj", c.width, c.heads * c.head_width), form, c),
                get(f"{at}.post_attention_layernorm", c.width),
                Matrix(pair(*(get(f"{at}.mlp.{name}_proj", c.mlp_width, c.width) for name in ("gate", "up"))), form, c),
                Matrix(get(f"{at}.mlp.down_proj", c.width, c.mlp_width), form, c),
                get(f"model.layers.{i + 1}.input_layernorm" if i + 1 < c.layers else "model.norm", c.width),
                head_gains,
            )

        self.table = get("model.embed_tokens", c.vocabulary, c.width)
        self.first_gain = get("model.layers.0.input_layernorm", c.width)
        self.frequencies = torch.tensor(c.frequencies, device=device)
        self.layers = [get_layer(i) for i in range(c.layers)]
        self.head = Matrix(self.table if c.tied else get("lm_head", c.vocabulary, c.width), form, c)


class Batch:
    """Sequences that grow together, with their cache. Their state is on the device, so one graph serves every step."""

    def __init__(
        self,
        model: Llama,
        prompts: Sequence[Sequence[int]],
        steps: int,
        temperature: float = 0.0,
        seed: int = 0,
        top_k: int = 0,
        top_p: float = 1.0,
    ) -> None:
        c, device = model.config, model.table.device
        if not prompts or not all(prompts):
            raise ValueError("there must be a prompt, and each must have a token")
        if not all(0 <= token < c.vocabulary for prompt in prompts for token in prompt):
            raise ValueError(f"tokens must be from 0 to {c.vocabulary - 1}")
        if steps < 0 or not 0 <= temperature < math.inf:
            raise ValueError("the count of tokens and the temperature must be finite and not negative")
        if top_k < 0 or not 0 < top_p <= 1:
            raise ValueError("top-k must not be negative, and top-p must be above 0 and at most 1")
        self.top_k, self.top_p = min(top_k, c.vocabulary), top_p
        self.model, self.steps, self.temperature, self.seed = model, steps, temperature, seed

        def upload(values: Sequence[object]) -> torch.Tensor:
            return torch.tensor(values, dtype=torch.int32, device=device)

        def padded(rows: Sequence[Sequence[int]], more: int = 0) -> torch.Tensor:
            width = max(map(len, rows)) + more
            return upload([[*row] + [0] * (width - len(row)) for row in rows])

        # Each sequence takes from the pool only the pages that it can fill.
        pool: list[range] = []
        for prompt in prompts:
            first = pool[-1].stop if pool else 0
            pool.append(range(first, first + math.ceil((len(prompt) + steps) / PAGE)))
        self.cache = model.table.new_empty(c.layers, 2, pool[-1].stop, c.key_heads, PAGE, c.head_width)
        self.tokens, self.pages = padded(prompts, steps), padded(pool)
        self.lengths = upload([len(prompt) for prompt in prompts])
        self.newest = torch.empty_like(self.lengths)
        self.logits = torch.empty(len(prompts), c.vocabulary, device=device)

        # A prompt's last token is left to the first step.
        for b, prompt in enumerate(prompts):
            for start in range(0, len(prompt) - 1, CHUNK):
                stop = min(start + CHUNK, len(prompt) - 1)
                self.forward(slice(b, b + 1), upload([stop]), stop - start)

    def forward(self, which: slice, lengths: torch.Tensor, count: int) -> tuple[torch.Tensor, torch.Tensor]:
        """Takes the last `count` tokens of `which` sequences through the layers. Returns what the last norm needs."""
        model, c = self.model, self.model.config
        tokens, pages = self.tokens[which], self.pages[which]
        keys = {"k_lengths": lengths, "pages": pages, "page": PAGE, "causal": True, "at_end": True, "window": c.window}

        def by_head(rows: torch.Tensor) -> torch.Tensor:
            return rows.unflatten(0, (-1, count)).transpose(1, 2)

        h, x, squares, turns, places = kernels.embed(
            tokens, lengths, pages, model.table, model.first_gain, model.frequencies, S=count, page=PAGE
        )

        # The layers share these. Outputs that the kernels allocated would first be filled with zeros.
        q, y = (x.new_empty(len(x), c.heads, c.head_width) for _ in range(2))
        hidden = x.new_empty(len(x), c.mlp_width)
        heads = h.new_empty(len(x) if c.norms_heads else 0, c.heads + 2 * c.key_heads, c.head_width)

        def project_add(matrix: Matrix, a: torch.Tensor, gain: torch.Tensor) -> torch.Tensor:
            operands = matrix.times(a)
            squares = h.new_empty(len(h), c.width // operands["BN"])
            kernels.project_add(**operands, gain=gain, h=h, x=x, squares=squares)
            return squares

        for layer, cache in zip(model.layers, self.cache, strict=True):
            projection = layer.qkv.times(x) | {"squares": squares, "eps": c.eps}
            if layer.head_gains is None:
                kernels.project_qkv(**projection, turns=turns, places=places, cache=cache, q=q)
            else:  # A head's norm needs sums from several tiles of the product.
                kernels.project_logits(**projection, logits=heads.flatten(1))
                kernels.finish_heads(heads, layer.head_gains, c.eps, turns, places, cache, q)
            attention(by_head(q), *cache, by_head(y), **keys, BM=16 if count <= 16 else 128)
            squares = project_add(layer.out, y.flatten(1), layer.mlp_gain)
            kernels.project_swiglu(**layer.gate_up.times(x), squares=squares, eps=c.eps, y=hidden)
            squares = project_add(layer.down, hidden, layer.next_gain)
        return x, squares

    def step(self) -> None:
        """Appends a token to each sequence."""
        model = self.model
        x, squares = self.forward(slice(None), self.lengths, 1)
        kernels.project_logits(**model.head.times(x), squares=squares, eps=model.config.eps, logits=self.logits)
        floors = None
        if self.temperature and (self.top_k or self.top_p < 1):
            floors = kernels.find_floors(self.logits, temperature=self.temperature, top_k=self.top_k, top_p=self.top_p)
        kernels.sample(self.logits, self.tokens, self.lengths, self.newest, self.temperature, self.seed, floors)

    def __iter__(self) -> Iterator[list[int]]:
        """Takes the steps that are left, and yields each one's tokens."""
        step = self.step
        if self.tokens.is_cuda:
            graph = torch.cuda.CUDAGraph()
            # By default, what other libraries' threads do meanwhile would spoil the capture.
            with torch.cuda.graph(graph, capture_error_mode="thread_local"):
                self.step()
            step = graph.replay
        while self.steps > 0:
            self.steps -= 1
            step()
            yield self.newest.tolist()
