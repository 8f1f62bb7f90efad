"""Writes a fuzzer's first inputs: seed.py npy|source FOLDER."""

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


if __name__ == "__main__":
    folder = Path(sys.argv[2])
    folder.mkdir(exist_ok=True)
    for i, data in enumerate(list_arrays() if sys.argv[1] == "npy" else list_sources()):
        (folder / f"seed-{i}").write_bytes(data)
