#!/usr/bin/env python3
"""Continues prompts with a Llama whose every kernel is tilec's."""

import argparse
import sys
import time
from pathlib import Path
from typing import Any

import torch
from checkpoint import CheckpointError, locate, open_weights, read_config, read_stop_tokens
from model import FORMATS, Batch, Llama
from transformers import AutoTokenizer, TextStreamer

import tilec


def add_options(parser: argparse.ArgumentParser) -> None:
    """Those that an export has too."""
    parser.add_argument("model", help="a checkpoint's folder, or its name on the Hugging Face hub")
    parser.add_argument("--weights", choices=FORMATS, default="bf16")
    parser.add_argument("--temperature", type=float, default=0.0, help="by default 0, which takes the likeliest token")
    parser.add_argument("--top-k", type=int, default=0, help="sample among this many of the likeliest tokens")
    parser.add_argument("--top-p", type=float, default=1.0, help="and then among the fewest that are this likely")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--device", choices=("cuda", "cpu"), default="cuda" if torch.cuda.is_available() else "cpu")


def parse(parser: argparse.ArgumentParser, words: list[str] | None) -> argparse.Namespace:
    args = parser.parse_args(words)
    if args.device == "cuda" and not torch.cuda.is_available():
        parser.error("PyTorch finds no GPU; '--device cpu' uses the interpreter")
    return args


def read_tokenizer(folder: Path) -> Any:
    try:
        return AutoTokenizer.from_pretrained(folder)
    except Exception as error:  # The tokenizers' errors have no common base.
        raise CheckpointError(f"cannot read the tokenizer in {folder}: {error}") from error


def encode(tokenizer: Any, text: str, chat: bool) -> list[int]:
    if not chat:
        return list(tokenizer.encode(text))
    turn = {"role": "user", "content": text}
    return list(tokenizer.apply_chat_template([turn], add_generation_prompt=True, return_dict=False))


def generate(args: argparse.Namespace) -> None:
    folder = locate(args.model)
    config, stops, tokenizer = read_config(folder), read_stop_tokens(folder), read_tokenizer(folder)
    prompts = [encode(tokenizer, text, args.chat) for text in args.prompts]
    model = Llama(config, open_weights(folder), args.weights, args.device)

    # The first answer is shown as it grows, and the others at the end.
    streamer = TextStreamer(tokenizer, skip_special_tokens=True)
    answers: list[list[int]] = [[] for _ in prompts]
    growing, times = set(range(len(prompts))), []
    for tokens in Batch(model, prompts, args.tokens, args.temperature, args.seed, args.top_k, args.top_p):
        times.append(time.perf_counter())
        growing = {b for b in growing if tokens[b] not in stops}
        for b in growing:
            answers[b].append(tokens[b])
        if 0 in growing:
            streamer.put(torch.tensor(tokens[:1]))
        if not growing:
            break
    streamer.end()
    for answer in answers[1:]:
        print("\n" + tokenizer.decode(answer, skip_special_tokens=True))
    if len(times) > 1:
        print(f"[{(len(times) - 1) / (times[-1] - times[0]):.1f} steps a second]", file=sys.stderr)


def main(words: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_options(parser)
    parser.add_argument("prompts", nargs="+", help="several are decoded as one batch")
    parser.add_argument("--chat", action="store_true", help="put each prompt in the model's chat template")
    parser.add_argument("--tokens", type=int, default=128, help="the most to add to each prompt (default 128)")
    try:
        generate(parse(parser, words))
    except (CheckpointError, ValueError, tilec.Error, torch.OutOfMemoryError) as error:
        sys.exit(f"error: {str(error).removeprefix('error: ')}")


if __name__ == "__main__":
    main()
