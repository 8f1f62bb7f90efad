"""Reshapes in host code give a view just where NumPy does, and the same one."""

import itertools

import numpy as np
import pytest

import tilec

SOURCE = """
@kernel
def regroup(x: Tensor[i32, A, B, C], y: Out[i32, P, Q, R]):
    view = reshape(x, [P, Q, R])
    for p, q, r in grid(P, Q, tiles(R, 16)):
        y[p, q, r] = view[p, q, r]
"""
SHAPES = [shape for shape in itertools.product((1, 2, 3, 4, 6, 12), repeat=3) if np.prod(shape) == 12]


def list_layouts(shape):
    """Tensors of `shape`, in each order and with each dimension dense or padded."""
    for order, pads in itertools.product(itertools.permutations(range(3)), itertools.product((0, 4), repeat=3)):
        sizes = [shape[dim] + pads[dim] for dim in order]
        whole = np.arange(np.prod(sizes), dtype=np.int32).reshape(sizes).transpose(np.argsort(order))
        yield whole[: shape[0], : shape[1], : shape[2]]


@pytest.mark.parametrize("simulate", [False, True])
def test_reshapes_agree_with_numpy(simulate):
    regroup = tilec.compile(SOURCE, simulate=simulate).regroup
    calls = [(x, wanted) for shape in SHAPES for x in list_layouts(shape) for wanted in SHAPES]
    viewed = refused = 0
    for x, wanted in calls[:: 31 if simulate else 1]:
        extents, want = dict(zip("PQR", wanted, strict=True)), x.reshape(wanted)
        try:
            y = regroup(x, **extents)
        except ValueError as error:
            assert "the strides of 'x' do not let its dimensions merge" in str(error)
            # A last extent of 1 counts as contiguous, so the dimension that it merges with must be too.
            assert not np.shares_memory(want, x) or (x.shape[2] == 1 and abs(want.strides[2]) != 4)
            refused += 1
        else:
            assert np.shares_memory(want, x) and np.array_equal(y, want), (x.shape, x.strides, wanted)
            viewed += 1
    assert min(viewed, refused) > 50
