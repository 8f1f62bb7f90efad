#!/usr/bin/env python3
"""Trains a patched model on batches of random lengths, from a cold cache, and says how long calls waited to compile."""

import argparse
import os
import random
import tempfile
import time
from collections import Counter
from typing import Any
from unittest import mock

import models
import torch

import tilec

LONGEST_LAUNCH = 0.02  # In seconds. A call that takes longer has waited.


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=models.MODELS)
    parser.add_argument("--batches", type=int, default=300)
    parser.add_argument("--sequences", type=int, default=1, help="in a batch; all but the first are padded")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    if not torch.cuda.is_available():
        parser.error("this needs a GPU")
    model, draw = tilec.patch(models.build(models.MODELS[args.model])), random.Random(args.seed)
    call, waits = tilec.Kernel.__call__, Counter[tuple[int, str]]()

    def time_call(kernel: Any, *given: Any, **named: Any) -> Any:
        start = time.perf_counter()
        result = call(kernel, *given, **named)
        if (seconds := time.perf_counter() - start) > LONGEST_LAUNCH:
            waits[batch, kernel.__name__] += seconds  # type: ignore[assignment]
        return result

    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as cache:
        os.environ["TILEC_CACHE_DIR"] = cache
        with mock.patch.object(tilec.Kernel, "__call__", time_call):
            for batch in range(1, args.batches + 1):  # noqa: B007 (`time_call` reads it)
                length = draw.randint(40, 2048)
                tokens = torch.randint(model.config.vocab_size, (args.sequences, length), device="cuda")
                mask = torch.ones_like(tokens)
                mask[1:, draw.randrange(1, length) :] = 0
                model(input_ids=tokens, attention_mask=mask, labels=tokens).loss.backward()
                torch.cuda.synchronize()
    for (number, name), seconds in waits.items():
        print(f"batch {number:3}  {seconds:5.2f} s  {name}")
    print(f"{waits.total():.2f} s in all, and none after batch {max(waits, default=(0,))[0]}")


if __name__ == "__main__":
    main()
