#!/usr/bin/env python3
"""Exports a Llama's decoding step, for the C program in c/ to run with no Python."""

import argparse
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import torch
from checkpoint import CheckpointError, locate, open_weights, read_config, read_stop_tokens
from generate import add_options, parse
from model import Batch, Llama
from torch import Tensor

import tilec

ALIGNMENT = 256
# DLPack's codes.
TYPES = {torch.int32: 0, torch.float32: 2, torch.bfloat16: 4, torch.float8_e4m3fn: 10}


class Call(NamedTuple):
    kernel: tilec.Kernel
    arguments: dict[str, Any]  # With the outputs that it allocated.

    def select(self, *kinds: str) -> dict[str, Any]:
        names = (each.name for each in self.kernel.parameters if each.kind in kinds)
        return {name: self.arguments[name] for name in names if name in self.arguments}


def record_step(batch: Batch) -> list[Call]:
    """The calls keep their tensors alive, so no two share memory by chance."""
    calls, run = [], tilec.Kernel.__call__

    def record(kernel: tilec.Kernel, *args: Any, **kwargs: Any) -> Any:
        result = run(kernel, *args, **kwargs)
        named = dict(zip((each.name for each in kernel.parameters), args, strict=False)) | kwargs
        given = {name: value for name, value in named.items() if value is not None}
        left_out = [each.name for each in kernel.parameters if each.kind == "Out" and not each.optional]
        made = [result] if isinstance(result, Tensor) else result or []
        calls.append(Call(kernel, given | dict(zip((x for x in left_out if x not in given), made, strict=True))))
        return result

    with mock.patch.object(tilec.Kernel, "__call__", record):
        batch.step()
    return calls


def list_storages(calls: Iterable[Call], *kinds: str) -> dict[int, torch.UntypedStorage]:
    storages = (each.untyped_storage() for call in calls for each in call.select(*kinds).values())
    return {each.data_ptr(): each for each in storages}


class Memory:
    """One block, which starts with all that no call writes."""

    def __init__(self, calls: list[Call], path: Path) -> None:
        written = list_storages(calls, "Out", "InOut")
        weights = {key: each for key, each in list_storages(calls, "Tensor").items() if key not in written}
        self.offsets: dict[int, int] = {}
        self.bytes = 0
        self.place(weights)
        self.weight_bytes = self.bytes
        self.place(written)
        with path.open("wb") as file:
            for key, each in weights.items():
                file.seek(self.offsets[key])
                torch.tensor([], dtype=torch.uint8).set_(each.cpu()).numpy().tofile(file)
            file.truncate(self.weight_bytes)

    def place(self, storages: dict[int, torch.UntypedStorage]) -> None:
        for key, each in storages.items():
            self.offsets[key] = self.bytes
            self.bytes += -(-each.nbytes() // ALIGNMENT) * ALIGNMENT

    def locate(self, x: Tensor) -> int:
        return int(self.offsets[x.untyped_storage().data_ptr()] + x.storage_offset() * x.itemsize)


def compile_kernels(calls: list[Call], gpu: str, folder: Path) -> list[int]:
    """Writes a file for each kind of call, and returns the number of each call's."""

    def outline(value: Any) -> Any:
        is_tensor = isinstance(value, Tensor)
        return (value.dtype, value.shape, value.stride(), value.data_ptr() % 16) if is_tensor else value

    known: dict[Any, int] = {}
    numbers = []
    for kernel, arguments in calls:
        key = kernel, *((name, outline(value)) for name, value in arguments.items())
        if key not in known:
            (folder / f"{len(known)}.tilebin").write_bytes(kernel.tilebin(**arguments, gpu=gpu))
        numbers.append(known.setdefault(key, len(known)))
    return numbers


def spell_array(kind: str, values: Iterable[object]) -> str:
    return f"({kind}[]){{{', '.join(map(str, values))}}}"


def spell_engine(batch: Batch, calls: list[Call], numbers: list[int], memory: Memory, stops: Iterable[int]) -> str:
    tensors: list[str] = []

    def spell_value(value: Any) -> str:
        if isinstance(value, Tensor):
            shape, strides = (spell_array("int64_t", each) for each in (value.shape, value.stride()))
            tensors.append(
                f"  {{.ndim = {value.ndim}, .dtype = {{{TYPES[value.dtype]}, {8 * value.itemsize}, 1}}, "
                f".shape = {shape}, .strides = {strides}, .byte_offset = {memory.locate(value)}}},"
            )
            return f"TILEC_TENSOR, {{.tensor = &tensors[{len(tensors) - 1}]}}"
        if isinstance(value, float):
            return f"TILEC_REAL, {{.real = {value.hex()}}}"
        return f"TILEC_INTEGER, {{.integer = {value}}}"

    def spell_call(call: Call, number: int) -> str:
        given = call.select("Tensor", "Out", "InOut", "scalar", "extent")  # Its file has the constants.
        arguments = spell_array("TilecArgument", (f'{{"{name}", {spell_value(x)}}}' for name, x in given.items()))
        return f"  {{{number}, {arguments}, {len(given)}}}, /* {call.kernel.__name__} */"

    steps = list(map(spell_call, calls, numbers))
    fields = {
        "calls": "calls",
        "callCount": len(calls),
        "kernelCount": max(numbers) + 1,
        "tensors": "tensors",
        "tensorCount": len(tensors),
        "weightBytes": memory.weight_bytes,
        "bytes": memory.bytes,
        "tokens": memory.locate(batch.tokens),
        "length": memory.locate(batch.lengths),
        "capacity": batch.tokens.shape[1],
        "vocabulary": batch.model.config.vocabulary,
        "stops": spell_array("int32_t", [*sorted(stops), -1]),
    }
    tables = {
        "static DLTensor tensors[]": tensors,
        "static const Call calls[]": steps,
        "const Engine engine": [f"  .{name} = {value}," for name, value in fields.items()],
    }
    definitions = ("\n".join([f"{name} = {{", *rows, "};\n"]) for name, rows in tables.items())
    return "\n".join(['#include "engine.h"\n', *definitions])


def export(args: argparse.Namespace) -> None:
    if args.capacity < 2:
        raise ValueError("the capacity must be at least 2 tokens")
    checkpoint = locate(args.model)
    model = Llama(read_config(checkpoint), open_weights(checkpoint), args.weights, args.device)
    batch = Batch(model, [[0]], args.capacity - 1, args.temperature, args.seed, args.top_k, args.top_p)
    calls = record_step(batch)
    args.folder.mkdir(parents=True, exist_ok=True)
    numbers = compile_kernels(calls, args.gpu, args.folder)
    memory = Memory(calls, args.folder / "weights.bin")
    (args.folder / "engine.c").write_text(spell_engine(batch, calls, numbers, memory, read_stop_tokens(checkpoint)))


def main(words: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_options(parser)
    parser.add_argument("folder", type=Path, help="where the engine's files go")
    parser.add_argument("--capacity", type=int, default=4096, help="the most tokens in a sequence (default 4096)")
    parser.add_argument("--gpu", default="", help="the model to compile for, such as h200; by default the one in use")
    try:
        export(parse(parser, words))
    except (CheckpointError, OSError, ValueError, tilec.Error, torch.OutOfMemoryError) as error:
        sys.exit(f"error: {str(error).removeprefix('error: ')}")


if __name__ == "__main__":
    main()
