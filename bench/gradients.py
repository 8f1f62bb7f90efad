#!/usr/bin/env python3
"""Times the tutorials' derived gradients beside hand-written ones, and kernels under jax.jit beside PyTorch's calls."""

import argparse
import os
import re
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch
import torch._functorch.config
from timing import REST_S, ROUNDS, Call, list_launches, race
from torch import Tensor

import tilec
from tilec import ops

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"
Function = Callable[..., Any]
Case = tuple[str, Sequence[Sequence[int]], dict[str, Function]]


def load(name: str) -> Any:
    return tilec.load(EXAMPLES / f"{name}.tile")


def list_attentions(length: int) -> dict[str, Function]:
    from torch.nn.attention.flex_attention import create_block_mask, flex_attention

    decay, flex = torch.linspace(0, 0.01, 16, device="cuda"), torch.compile(flex_attention, dynamic=False)
    learned = load("learned_attention")
    mask = create_block_mask(lambda b, h, i, j: i >= j, None, None, length, length)
    return {
        "derived": lambda q, k, v: learned(q, k, v, decay)[0],
        "library": partial(ops.attention, causal=True, cap=20, slopes=decay),
        "FlexAttention": partial(
            flex, score_mod=lambda s, b, h, i, j: 20 * torch.tanh(s / 20) - decay[h] * (i - j), block_mask=mask
        ),
    }


def list_cases() -> Iterator[Case]:
    for rows, columns in ((16384, 4096), (65536, 1024)):
        shape, size = (rows, columns), f"{rows}x{columns}"
        yield f"softmax-{size}", [shape], {"derived": load("softmax"), "library": ops.softmax}
        norms = {"derived": load("layer_norm").forward, "library": ops.layer_norm}
        yield f"layer_norm-{size}", [shape, [columns], [columns]], norms
    for m, n, k in ((4096, 4096, 4096), (16384, 4096, 1024)):
        products = {"derived": load("matmul_bias_relu"), "library": partial(fused_matmul, activation="relu")}
        yield f"matmul_bias_relu-{m}x{n}x{k}", [(m, k), (k, n), [n]], products
    for width in (64, 128):
        yield f"attention-s4096-d{width}", [(4, 16, 4096, width)] * 3, list_attentions(4096)


def fused_matmul(a: Tensor, b: Tensor, bias: Tensor, activation: str) -> Tensor:
    return ops.matmul(a, b, bias=bias, activation=activation)


def race_gradients(name: str, shapes: Sequence[Sequence[int]], functions: dict[str, Function], profiles: bool) -> None:
    inputs = [torch.randn(shape, dtype=torch.bfloat16, device="cuda", requires_grad=True) for shape in shapes]
    results = {label: function(*inputs) for label, function in functions.items()}
    grad = torch.randn_like(results["library"])
    calls = {
        label: partial(torch.autograd.grad, each, inputs, grad, retain_graph=True) for label, each in results.items()
    }
    pairs = zip(calls["derived"](), calls["library"](), strict=True)
    error = max(float((got.float() - want.float()).norm() / want.float().norm()) for got, want in pairs)
    assert error < 2e-2, f"the gradients of {name} differ by {error}"
    for call in calls.values():
        call()
    times = race({label: [call] for label, call in calls.items()})
    print(name, *(f"{label} {us:.1f} us ({us / times['derived']:.2f}x)" for label, us in times.items()), sep=" | ")
    if profiles:
        print("   ", list_launches(calls["derived"]))


def time_calls(call: Call, wait: Callable[[Any], object], count: int = 10) -> float:
    """The microseconds that one more call takes, when those before it have kept the GPU busy."""
    time.sleep(REST_S)
    first, last = call(), None
    for _ in range(count):
        last = call()
    wait(first)
    start = time.perf_counter()
    wait(last)
    return (time.perf_counter() - start) * 1e6 / count


def race_jax() -> None:
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    import jax

    from tilec.jax import attention

    def record(function: Function, inputs: Sequence[Tensor]) -> torch.cuda.Event:
        function(*inputs)
        return torch.cuda.current_stream().record_event()

    matmul = load("matmul")
    for name, shapes, in_torch, in_jax in (
        ("matmul-8192", [(8192, 8192)] * 2, matmul, lambda a, b: matmul(a, b)),
        ("attention-s8192-d128", [(2, 16, 8192, 128)] * 3, ops.attention, attention),
    ):
        tensors = [torch.randn(shape, dtype=torch.bfloat16, device="cuda") for shape in shapes]
        torch.cuda.synchronize()
        jitted = partial(jax.jit(in_jax), *map(jax.numpy.from_dlpack, tensors))
        with jax.transfer_guard("disallow"):
            assert torch.equal(torch.from_dlpack(jitted().block_until_ready()), in_torch(*tensors))
            contestants = (
                (partial(record, in_torch, tensors), torch.cuda.Event.synchronize),
                (jitted, jax.block_until_ready),
            )
            samples = [[time_calls(*each) for each in contestants] for _ in range(ROUNDS)]
        ours, theirs = map(statistics.median, zip(*samples, strict=True))
        print(f"jax-{name} | PyTorch {ours:.1f} us | jax.jit {theirs:.1f} us ({ours / theirs:.3f}x)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a pattern for the names of the cases")
    parser.add_argument("--profile", action="store_true", help="list each derived gradient's launches")
    args = parser.parse_args()
    torch._functorch.config.donated_buffer = False  # The backward pass is run again and again.
    torch.cuda.set_stream(torch.cuda.Stream())
    print(torch.cuda.get_device_name())
    for name, shapes, functions in list_cases():
        if re.search(args.only, name):
            race_gradients(name, shapes, functions, args.profile)
    if re.search(args.only, "jax"):
        race_jax()


if __name__ == "__main__":
    main()
