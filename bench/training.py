#!/usr/bin/env python3
"""Times a training step of a Llama with tilec.patch, beside eager transformers and torch.compile."""

import argparse
import copy
import statistics
from collections import defaultdict
from typing import Any

import torch
from torch import Tensor
from transformers import AutoModelForCausalLM, LlamaConfig
from workloads.case import device

import tilec

LLAMA_3_8B = {
    "hidden_size": 4096,
    "intermediate_size": 14336,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "vocab_size": 128256,
}
TINY = {"hidden_size": 64, "intermediate_size": 96, "num_attention_heads": 4, "num_key_value_heads": 2}
STEPS_IN_A_TURN = 2
TOLERANCE = 0.2  # on |gradient - eager's| / |eager's|, for each weight. Rounding to bf16 gives up to 0.09


def compile_layers(model: Any) -> Any:
    """Outside a graph, transformers sees that the mask is a plain causal one, and so gets cuDNN's fastest attention."""
    for module in (*model.model.layers, model.model.norm):
        module.compile()
    model.loss_function = torch.compile(model.loss_function)
    return model


CONTESTANTS = {
    "eager": lambda model: model,
    "torch.compile": torch.compile,
    "torch.compile by layer": compile_layers,
    "tilec": tilec.patch,
}


class Race:
    """The contestants are separate models that share one set of weights."""

    def __init__(self, layers: int, batch: int, tokens: int, names: list[str], is_tiny: bool = False) -> None:
        torch.manual_seed(0)
        sizes = TINY | {"vocab_size": 256} if is_tiny else LLAMA_3_8B
        config = LlamaConfig(**sizes, num_hidden_layers=layers, max_position_embeddings=tokens, use_cache=False)
        with torch.device(device()):
            model = AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).train()
        self.weights = list(model.parameters())
        self.models = {
            name: CONTESTANTS[name](copy.deepcopy(model, {id(each): each for each in self.weights})) for name in names
        }
        self.tokens = torch.randint(config.vocab_size, (batch, tokens), device=device())
        self.optimizer = torch.optim.AdamW(self.weights, lr=1e-6, fused=True)

    def differentiate(self, name: str) -> Tensor:
        self.optimizer.zero_grad()
        loss = self.models[name](input_ids=self.tokens, labels=self.tokens).loss
        loss.backward()
        return loss.detach()

    def check(self) -> None:
        """Holds each contestant's gradients to the first's, which also compiles it."""
        wanted: list[Tensor] = []
        for name in self.models:
            loss = self.differentiate(name)
            wanted = wanted or [each.grad for each in self.weights]
            pairs = zip(self.weights, wanted, strict=True)
            error = float(torch.stack([(each.grad - want).norm() / want.norm() for each, want in pairs]).max())
            print(f"{name}: loss {loss:.4f}, worst gradient's difference {error:.4f}", flush=True)
            if not error <= TOLERANCE:
                raise SystemExit(f"error: the gradients of {name} are wrong")
        self.optimizer.zero_grad()

    def time_step(self, name: str) -> tuple[float, float, float]:
        """Milliseconds for the whole step and for the gradients alone, and the most GiB in use."""
        start, middle, end = (torch.cuda.Event(enable_timing=True) for _ in range(3))
        self.optimizer.zero_grad()
        torch.cuda.reset_peak_memory_stats()
        start.record()
        self.differentiate(name)
        middle.record()
        self.optimizer.step()
        end.record()
        end.synchronize()
        return start.elapsed_time(end), start.elapsed_time(middle), torch.cuda.max_memory_allocated() / 2**30

    def measure(self, rounds: int) -> None:
        samples: dict[str, list[tuple[float, float, float]]] = defaultdict(list)
        for name in self.models:
            self.time_step(name)
        for _ in range(rounds):
            for name in self.models:
                samples[name] += [self.time_step(name) for _ in range(STEPS_IN_A_TURN)]
        medians = {name: [statistics.median(x) for x in zip(*rows, strict=True)] for name, rows in samples.items()}
        print(f"{torch.cuda.get_device_name()}, {list(self.tokens.shape)} tokens\n")
        print("| | Step, ms | Without the optimiser | Peak memory, GiB | Step over tilec's |\n|---|---|---|---|---|")
        for name, (step, gradients, peak) in medians.items():
            print(f"| {name} | {step:.1f} | {gradients:.1f} | {peak:.2f} | {step / medians['tilec'][0]:.3f} |")

    def profile(self, name: str) -> None:
        self.time_step(name)  # The GPU is then as hot as it is in training.
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profiler:
            self.time_step(name)
        times, now = defaultdict(list), 0.0
        kernels = [each for each in profiler.events() if each.device_type == torch.autograd.DeviceType.CUDA]
        for each in sorted(kernels, key=lambda each: each.time_range.end):
            # A kernel may start early, and wait for the one before it.
            times[each.name].append((each.time_range.end - max(each.time_range.start, now)) / 1e3)
            now = each.time_range.end
        print(f"\n{name}: {sum(map(sum, times.values())):.1f} ms in kernels")
        for kernel, calls in sorted(times.items(), key=lambda item: -sum(item[1]))[:24]:
            print(f"{sum(calls):8.2f} ms {len(calls):4} calls  {kernel[:100]}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--layers", type=int, default=8)
    parser.add_argument("--batch", type=int, default=1)
    parser.add_argument("--tokens", type=int, default=4096, help="in each sequence")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--no-compile", action="store_true", help="leave out torch.compile, which is slow to warm up")
    parser.add_argument("--profile", action="store_true", help="also list each contestant's longest kernels")
    parser.add_argument("--tiny", action="store_true", help="a tiny model, which can be checked without a GPU")
    args = parser.parse_args()
    if device() != "cuda" and not args.tiny:
        parser.error("there is no GPU; without one, only --tiny can be checked")
    names = [name for name in CONTESTANTS if not (args.no_compile and "compile" in name)]
    race = Race(args.layers, args.batch, args.tokens, names, args.tiny)
    race.check()
    if device() == "cuda":
        race.measure(args.rounds)
        for name in names if args.profile else ():
            race.profile(name)


if __name__ == "__main__":
    main()
