"""Every operator and kernel of the library, forward and backward, on poisoned memory and at the ends of each type."""

import re
from contextlib import ExitStack
from pathlib import Path
from unittest import mock

import pytest
from sweep import harness

import tilec
from tilec import ops

STDLIB = Path(__file__).parents[2] / "stdlib"
OPERATORS = set(ops.__all__) - {"operator"}

reached = {}  # the operators and kernels that each case called


def run(name, device):
    operators, kernels = reached[name] = set(), set()

    def noting(function, note):
        def call(*args, **kwargs):
            note(*args)
            return function(*args, **kwargs)

        return call

    with ExitStack() as patches:
        for each in OPERATORS:
            call = noting(getattr(ops, each), lambda *_, each=each: operators.add(each))
            patches.enter_context(mock.patch.object(ops, each, call))
        call = noting(tilec.Kernel.__call__, lambda kernel, *_: kernels.add(kernel.__name__))
        patches.enter_context(mock.patch.object(tilec.Kernel, "__call__", call))
        call = noting(tilec.distributed.Ranks._run, lambda _, kernel, *__: kernels.add(kernel))
        patches.enter_context(mock.patch.object(tilec.distributed.Ranks, "_run", call))
        harness.run(name, device)


@pytest.mark.parametrize("name", harness.CASES)
def test_case(name, device):
    run(name, device)


def test_nothing_lacks_a_case():
    for name in harness.CASES.keys() - reached.keys():
        run(name, "cpu")
    operators, kernels = (set().union(*names) for names in zip(*reached.values(), strict=True))
    assert operators == OPERATORS
    defined = [name for file in STDLIB.glob("*.tile") for name in re.findall(r"@kernel\s+def (\w+)", file.read_text())]
    assert sorted(kernels | {"recompute_gradients"}) == sorted(defined)  # Only attention_backward calls that one.
