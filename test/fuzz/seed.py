"""Writes a fuzzer's first inputs: seed.py npy|source|tilebin FOLDER."""

import io
import itertools
import re
import sys
from pathlib import Path

import numpy as np


def list_arrays():
    for dtype, shape, order, version in itertools.product(
        ["?", "i1", ">u2", "<f2", ">f8"], [(), (0, 2), (2, 1, 3)], "CF", [(1, 0), (3, 0)]
    ):
        file = io.BytesIO()
        np.lib.format.write_array(file, np.ones(shape, dtype, order), version)
        yield file.getvalue()


def list_sources():
    """Each function of the tests, with a fixed element type so that all of it is checked."""
    for path in Path(__file__).parent.parent.rglob("*.tile"):
        for function in path.read_bytes().split(b"\n\n\n"):
            yield re.sub(rb"(?<!\.)\bT\b", b"f32", function).replace(b": const,", b": const = 64,")


def split_length(data):
    """The bytes that a LEB128 length at the start of `data` covers, and those after them."""
    size = next(i for i, byte in enumerate(data) if byte < 0x80) + 1
    end = size + sum((byte & 0x7F) << 7 * i for i, byte in enumerate(data[:size]))
    return data[size:end], data[end:]


def with_length(data):
    low, high = len(data) & 0x7F, len(data) >> 7
    return bytes([low | 0x80, high]) + data


def list_payloads():
    """Each variant of the .tilebin fixtures, cut short before its device code."""
    rest = b"".join(path.read_bytes()[25:] for path in Path(__file__).parent.parent.glob("lit/cli/Inputs/*.tilebin"))
    while rest:
        kernel, rest = split_length(rest)
        signature, variants = split_length(kernel)
        variants = variants[1:]
        while variants:
            fields, variants = split_length(variants)
            kept = b""
            for _ in ("specialization", "target", "plan"):
                field, fields = split_length(fields)
                kept += with_length(field)
            yield b"\1" + with_length(with_length(signature) + b"\1" + with_length(kept))


if __name__ == "__main__":
    folder = Path(sys.argv[2])
    folder.mkdir(exist_ok=True)
    for i, data in enumerate({"npy": list_arrays, "source": list_sources, "tilebin": list_payloads}[sys.argv[1]]()):
        (folder / f"seed-{i}").write_bytes(data)
