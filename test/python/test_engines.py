"""The operators and a patched model under PyTorch's counter of operations, and under its engines for several ranks."""

from pathlib import Path

import pytest
import torch
from models import build, make_batch, narrow
from test_distributed import TORCHRUN, expect_right
from torch.nn import functional
from torch.utils.flop_counter import FlopCounterMode

import tilec
from tilec import ops


def count(function):
    with FlopCounterMode(display=False) as counter:
        function()
    return counter.get_total_flops()


@pytest.mark.parametrize(
    ("ours", "theirs", "shapes"),
    [
        (ops.matmul, torch.matmul, [(3, 5, 8), (3, 8, 7)]),
        (ops.conv2d, functional.conv2d, [(2, 8, 6, 5), (16, 8, 3, 3)]),
        (
            lambda a, b: ops.grouped_matmul(a, b, torch.tensor([2, 5])),
            lambda a, b: torch.cat([a[:2] @ b[0], a[2:] @ b[1]]),
            [(5, 8), (2, 8, 7)],
        ),
    ],
)
def test_flops_are_pytorchs(ours, theirs, shapes):
    tensors = [torch.randn(shape).bfloat16().requires_grad_() for shape in shapes]
    assert count(lambda: ours(*tensors).sum().backward()) == count(lambda: theirs(*tensors).sum().backward()) > 0


def test_flops_of_quantized_products():
    x, weight = torch.randn(2, 4, 128).bfloat16()
    assert count(lambda: ops.int4_matmul(x, *ops.quantize_int4(weight))) == 2 * 4 * 4 * 128
    assert count(lambda: ops.fp4_matmul(x, *ops.quantize_fp4(weight))) == 2 * 4 * 4 * 128


def test_flops_of_a_patched_model():
    model = narrow(build(attention="eager", num_hidden_layers=1))
    batch = make_batch(model)
    theirs = count(lambda: model(**batch).loss.backward())
    scores_again = 2 * 2 * 4 * 40 * 40 * 16  # As in PyTorch's own fused attention.
    assert count(lambda: tilec.patch(model)(**batch).loss.backward()) == theirs + scores_again


def test_two_ranks_on_the_cpu():
    expect_right(2, *TORCHRUN, "--nproc-per-node=2", Path(__file__).with_name("parallel.py"))
