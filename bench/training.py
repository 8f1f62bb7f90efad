#!/usr/bin/env python3
"""Times a training step of open models with tilec.patch, beside eager transformers, Liger and torch.compile."""

import argparse
import copy
import gc
import importlib
import json
import multiprocessing
import re
import statistics
import sys
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor, wait
from contextlib import suppress
from pathlib import Path
from typing import Any
from unittest import mock

import models
import torch
from autotuning import hasty_autotuning
from torch import Tensor
from transformers.modeling_layers import GradientCheckpointingLayer
from workloads.case import device

import tilec

STEPS_IN_A_TURN = 2


def compile_layers(model: Any) -> Any:
    """Outside a graph, transformers sees that the mask is a plain causal one, and so gets cuDNN's fastest attention."""
    for module in model.modules():
        if isinstance(module, GradientCheckpointingLayer):
            module.compile()
    if model.can_generate():
        model.loss_function = torch.compile(model.loss_function)
    return model


def apply_liger(model: Any) -> Any:
    liger: Any = importlib.import_module("liger_kernel.transformers.monkey_patch")
    liger.MODEL_TYPE_TO_APPLY_LIGER_FN[model.config.model_type](model=model)
    return model


CONTESTANTS = {
    "eager": lambda model: model,
    "Liger": apply_liger,
    "torch.compile": torch.compile,
    "torch.compile by layer": compile_layers,
    "tilec": tilec.patch,
}


class Race:
    """The contestants are separate models that share one set of weights."""

    def __init__(self, model: models.Model, names: list[str], checkpoints: bool) -> None:
        first = models.build(model)
        self.tolerance = model.tolerance
        self.weights = [each for each in first.parameters() if each.requires_grad]
        # The gradient by the bias of BERT's keys is zero, but for rounding.
        self.checked = [x for name, x in first.named_parameters() if x.requires_grad and not name.endswith("key.bias")]
        self.tokens = torch.randint(first.config.vocab_size, model.shape, device=device())
        self.optimizer = torch.optim.AdamW(self.weights, lr=1e-6, fused=True)
        # Liger replaces functions in the family's module, so each contestant has its own globals there.
        self.globals = vars(sys.modules[type(first).__module__])
        self.models: dict[str, tuple[Any, dict[str, Any]]] = {}
        self.failed: dict[str, str] = {}
        for name in names:
            twin = copy.deepcopy(first, {id(each): each for each in first.parameters()})
            if checkpoints:
                twin.gradient_checkpointing_enable()
            try:
                with mock.patch.dict(self.globals):
                    self.models[name] = CONTESTANTS[name](twin), dict(self.globals)
            except (ImportError, KeyError) as error:
                self.failed[name] = f"it lacks {error}"

    def differentiate(self, name: str) -> Tensor:
        self.optimizer.zero_grad()
        model, own = self.models[name]
        self.globals.update(own)
        loss = model(input_ids=self.tokens, labels=self.tokens).loss
        loss.backward()
        self.globals.update(self.models["eager"][1])
        return loss.detach()

    def check(self) -> dict[str, float]:
        """Holds each contestant's gradients to eager's, which also compiles it, and drops those that fail."""
        wanted: list[Tensor] = []
        errors = {}
        for name in list(self.models):
            try:
                self.differentiate(name)
                wanted = wanted or [each.grad for each in self.checked]
                gaps = [
                    (each.grad - want).norm() / want.norm() for each, want in zip(self.checked, wanted, strict=True)
                ]
                errors[name] = error = float(torch.stack(gaps).max())
                if not error <= self.tolerance:
                    raise ValueError(f"its gradients are off by {error:.2f}")
            except Exception as fault:
                self.failed[name] = f"{type(fault).__name__}: {fault}"[:300]
                del self.models[name]
        self.optimizer.zero_grad()
        return errors

    def time_step(self, name: str) -> tuple[float, float]:
        """Its milliseconds, and the most GiB in use."""
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        self.optimizer.zero_grad()
        torch.cuda.reset_peak_memory_stats()
        start.record()
        self.differentiate(name)
        self.optimizer.step()
        end.record()
        end.synchronize()
        return start.elapsed_time(end), torch.cuda.max_memory_allocated() / 2**30

    def measure(self, rounds: int) -> dict[str, list[float]]:
        samples: dict[str, list[tuple[float, float]]] = defaultdict(list)
        for name in self.models:
            self.time_step(name)
        for _ in range(rounds):
            for name in self.models:
                samples[name] += [self.time_step(name) for _ in range(STEPS_IN_A_TURN)]
        return {name: [statistics.median(x) for x in zip(*rows, strict=True)] for name, rows in samples.items()}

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


def enter(name: str, args: argparse.Namespace, **changes: Any) -> Race:
    model = models.shrink(models.MODELS[name]) if args.tiny else models.MODELS[name]._replace(**changes)
    names = [each for each in CONTESTANTS if each in ("eager", "tilec") or re.search(args.peers, each)]
    return Race(model._replace(shape=args.batch or model.shape), names, args.checkpoints)


def warm(name: str, args: argparse.Namespace) -> None:
    """Compiles for one layer, beside the other workers. What fails here fails again when it is checked."""
    race = enter(name, args, layers=1)
    for each in race.models.keys() - {"eager"}:  # Eager has nothing to compile, and its logits would fill the GPU.
        with suppress(Exception), hasty_autotuning():
            race.differentiate(each)
        torch.cuda.empty_cache()
    del race
    gc.collect()
    torch.cuda.empty_cache()


def run(name: str, args: argparse.Namespace) -> dict[str, Any]:
    race = enter(name, args)
    errors = race.check()
    figures = race.measure(args.rounds) if device() == "cuda" else {}
    print(f"{name}, {list(race.tokens.shape)} tokens")
    for each in race.models:
        step, peak = figures.get(each, (0, 0))
        times = f"{step:8.1f} ms {peak:6.2f} GiB" * bool(figures)
        print(f"  {each:24}{times}  gradients off by {errors[each]:.3f}")
    for each, why in race.failed.items():
        print(f"  {each:24}FAILED ({why})")
    for each in (each for each in figures if args.profile and re.search(args.profile, each)):
        race.profile(each)
    sys.stdout.flush()
    return {"model": name, "ms_and_gib": figures, "error": errors, "failed": race.failed}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help=f"regular expression on the models: {', '.join(models.MODELS)}")
    parser.add_argument("--peers", default="", help="regular expression on the peers beside eager")
    parser.add_argument("--batch", type=int, nargs=2, metavar=("SEQUENCES", "TOKENS"), help="in place of each model's")
    parser.add_argument("--checkpoints", action="store_true", help="train with gradient checkpointing")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--profile", nargs="?", const=".", help="also list the longest kernels of these contestants")
    parser.add_argument("--tiny", action="store_true", help="tiny models, which can be checked without a GPU")
    parser.add_argument("--json", type=Path, help="write every figure here")
    args = parser.parse_args()
    if device() != "cuda" and not args.tiny:
        parser.error("there is no GPU; without one, only --tiny can be checked")
    spawn = multiprocessing.get_context("spawn")
    workers = {name: ProcessPoolExecutor(1, spawn) for name in models.MODELS if re.search(args.only, name)}
    if not args.tiny:
        wait([worker.submit(warm, name, args) for name, worker in workers.items()])
    rows = []
    for name, worker in workers.items():
        with worker:
            rows.append(worker.submit(run, name, args).result())
        if args.json:
            args.json.write_text(json.dumps(rows, indent=1))
    return any("tilec" in row["failed"] for row in rows)


if __name__ == "__main__":
    sys.exit(main())
