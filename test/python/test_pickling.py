"""Kernels, programs and operators can be copied, and sent to another process."""

import copy
import pickle

import pytest
import torch
from kit import KERNELS

import tilec
from tilec import ops
from tilec.language import N, Out, T, Tensor, grid

k = tilec.load(KERNELS)


@tilec.kernel
def negate(x: Tensor[T, N], y: Out[T, N]):
    for i in grid(N):
        y[i] = -x[i]


@pytest.mark.parametrize("value", [negate, ops.swiglu, ops.operator(k.twice, backward=lambda grad: grad)])
def test_a_process_finds_what_it_has(value):
    assert pickle.loads(pickle.dumps(value)) is value and copy.deepcopy(value) is value


def test_another_process_makes_them_again(run_python, tmp_path):
    (tmp_path / "own").mkdir()
    (tmp_path / "own/helpers.tile").write_text("def triple(v):\n    return 3 * v\n")
    (tmp_path / "own/main.tile").write_text(
        "from helpers import triple\n"
        "@kernel\ndef f(x: Tensor[T, N], y: Out[T, N]):\n for i in grid(N): y[i] = triple(x[i])"
    )
    run_python("""
        import os, pickle, tilec, torch
        from tilec import ops
        from tilec.language import *
        from tilec.ops._elementwise import add_kernel
        os.chdir("own")
        program, FACTOR = tilec.load("main.tile", simulate=True), 3

        @tilec.kernel
        def negate(x: Tensor[T, N], y: Out[T, N]):
            for i in grid(N):
                y[i] = -x[i]

        @ops.operator(backward=lambda grad, times: flip(grad, times=times))
        def flip(x: torch.Tensor, *, times: float = 2) -> torch.Tensor:
            return negate(torch.mul(x, times))

        def make(extra):
            return ops.operator(program.f, backward=lambda grad: FACTOR * grad + extra)

        with open("../sent", "wb") as file:
            pickle.dump((program, program.f, negate, add_kernel, [flip, make(1), ops.softmax]), file)
    """)
    program, kernel, negation, add, operators = pickle.loads((tmp_path / "sent").read_bytes())
    x = torch.ones(1, requires_grad=True)
    assert [each.item() for each in (program(x), kernel(x), negation(x), add(x, x))] == [3, 3, -1, 2]
    for each, want in zip(operators, [(-2, -2), (3, 4), (1, 0)], strict=True):
        for run in (each, torch.compile(each, backend="aot_eager", fullgraph=True)):
            assert (y := run(x), *torch.autograd.grad(y, x)) == want


def test_code_of_another_python_is_refused():
    sent = pickle.dumps(ops.operator(k.twice, backward=lambda grad: grad))
    with pytest.raises(pickle.UnpicklingError, match="holds code for zpython"):
        pickle.loads(sent.replace(b"cpython", b"zpython"))
