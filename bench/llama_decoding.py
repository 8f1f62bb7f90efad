#!/usr/bin/env python3
"""Times examples/llama on one sequence, at Llama-3-8B's dimensions with seeded weights, beside `transformers`."""

import argparse
import gc
import statistics
import sys
import timeit
import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForCausalLM, LlamaConfig, StaticCache

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "examples" / "llama"))
from checkpoint import parse_config
from model import FORMATS, Batch, Llama

DIMENSIONS = {
    "hidden_size": 4096,
    "intermediate_size": 14336,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "vocab_size": 128256,
    "rope_theta": 5e5,
    "rms_norm_eps": 1e-5,
}
TOLERANCE = 0.15  # Both sides round to bf16 in every layer.
WARM_STEPS, BURST = 4, 32

# Takes one step, and brings its token to the host.
Step = Callable[[], object]


def draw_weight(name: str, shape: tuple[int, ...]) -> torch.Tensor:
    """Matrices are rounded to levels that fp8 and int4 hold exactly, so that one reference checks every format."""
    generator = torch.Generator("cuda").manual_seed(zlib.crc32(name.encode()))
    normal = torch.randn(shape, generator=generator, device="cuda", dtype=torch.bfloat16)
    if len(shape) == 1:
        return 1 + normal / 10
    normal[:, ::128] = torch.where(normal[:, ::128] < 0, -3, 3)  # Each group then reaches the greatest level.
    return normal.mul_(2.5).round_().clamp_(-7, 7).div_(128)


def count_bytes(model: Llama) -> int:
    """Of the matrices that a step reads whole, which the embedding table is not."""
    matrices = [model.head, *(m for layer in model.layers for m in (layer.qkv, layer.out, layer.gate_up, layer.down))]
    return sum(part.nbytes for matrix in matrices for part in (matrix.values, matrix.scale) if part is not None)


def build_peer(fields: dict[str, Any]) -> Any:
    with torch.device("cuda"):
        peer = AutoModelForCausalLM.from_config(LlamaConfig(**fields), dtype=torch.bfloat16).eval()
    for name, weight in peer.named_parameters():
        weight.copy_(draw_weight(name, weight.shape))
    return peer


def start_peer(peer: Any, prompt: list[int], steps: int) -> Step:
    """The compiled model in a bare loop, which spares it the host's work in `generate`."""
    cache = StaticCache(peer.config, max_cache_len=len(prompt) + steps)
    peer(torch.tensor([prompt[:-1]], device="cuda"), past_key_values=cache, logits_to_keep=1)
    token = torch.tensor([prompt[-1:]], device="cuda")
    compiled = torch.compile(
        lambda ids: peer(ids, past_key_values=cache).logits.argmax(-1), mode="reduce-overhead", fullgraph=True
    )
    return lambda: token.copy_(compiled(token)).item()


def time_steps(step: Step, count: int) -> float:
    """The median seconds that a step takes, by the host's clock."""
    return statistics.median(timeit.repeat(step, repeat=count, number=1))


def measure_copy() -> float:
    """The bytes read and written in a second by the driver's copy or by a kernel's, whichever is faster."""
    source, target = torch.randn(2, 2**28, device="cuda")

    def burst(copy: Step) -> None:
        for _ in range(BURST):
            copy()
        torch.cuda.synchronize()

    copies = (partial(target.copy_, source), partial(torch.neg, source, out=target))
    return float(2 * source.nbytes * BURST / min(time_steps(partial(burst, copy), 5) for copy in copies))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--layers", type=int, default=32)
    parser.add_argument("--prompt", type=int, default=512, help="tokens before the first step")
    parser.add_argument("--steps", type=int, default=128)
    parser.add_argument("--no-peer", action="store_true", help="skip transformers, which takes minutes to compile")
    args = parser.parse_args()
    if min(args.layers, args.prompt - 1, args.steps) < 1:
        parser.error("the counts must be positive, and the prompt needs two tokens")
    if not torch.cuda.is_available():
        parser.error("this needs a GPU")

    torch.set_grad_enabled(False)
    fields = DIMENSIONS | {"num_hidden_layers": args.layers}
    config = parse_config(fields | {"model_type": "llama"})
    prompt = torch.randint(config.vocabulary, [args.prompt], generator=torch.Generator().manual_seed(0)).tolist()
    rows = []

    def measure(name: str, step: Step, size: int) -> None:
        for _ in range(WARM_STEPS):
            step()
        rows.append((name, time_steps(step, args.steps), size))

    peer = build_peer(fields)
    expected = peer(torch.tensor([prompt], device="cuda"), logits_to_keep=1).logits.float().flatten()
    if not args.no_peer:
        size = sum(each.nbytes for each in peer.parameters()) - peer.model.embed_tokens.weight.nbytes
        measure("transformers", start_peer(peer, prompt, WARM_STEPS + args.steps), size)
    del peer
    torch.compiler.reset()

    for form in FORMATS:
        gc.collect()
        model = Llama(config, draw_weight, form, "cuda")
        batch = Batch(model, [prompt], 1 + WARM_STEPS + args.steps)
        steps = iter(batch)
        next(steps)
        error = (batch.logits[0] - expected).norm() / expected.norm()
        print(f"{form}: the first logits differ from those of transformers by {error:.3f} of their norm")
        if not error < TOLERANCE:
            sys.exit(f"error: that is over {TOLERANCE}")
        measure(form, partial(next, steps), count_bytes(model))
        del model, batch, steps

    copy = measure_copy()
    print(f"\n{torch.cuda.get_device_name()} copies {copy / 1e9:.0f} GB/s")
    print(f"{'':14}{'tokens/s':>9}{'ms':>8}{'GB':>8}{'GB/s':>8}{'of copy':>9}")
    for name, seconds, size in rows:
        rate = size / seconds
        print(f"{name:14}{1 / seconds:9.1f}{seconds * 1e3:8.3f}{size / 1e9:8.2f}{rate / 1e9:8.0f}{rate / copy:9.1%}")


if __name__ == "__main__":
    main()
