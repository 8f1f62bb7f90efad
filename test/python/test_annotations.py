"""An eager call of an operator, which skips the dispatcher, does what the registered operator does."""

from collections.abc import Sequence

import numpy
import pytest
import torch
from torch import Tensor
from torch.testing import assert_close
from torch.types import Number
from torch.utils._python_dispatch import TorchDispatchMode

from tilec import ops
from tilec._torch.signature import respell


class Watching(TorchDispatchMode):
    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        return function(*args, **kwargs or {})


def dispatched(function):
    def call(*args, **kwargs):
        with Watching():
            return function(*args, **kwargs)

    return call


def compiled(function):
    torch.compiler.reset()
    return torch.compile(lambda *args, **kwargs: function(*args, **kwargs), fullgraph=True, backend="aot_eager")


ways = pytest.mark.parametrize("way", [lambda function: function, dispatched, compiled])
ONE = torch.ones(1)


@pytest.mark.parametrize(
    ("annotation", "values"),
    [
        (Tensor | None, [ONE, None]),
        (list[Tensor], [[ONE], (ONE, ONE), []]),
        (Sequence[Tensor | None], [(ONE, None), [None]]),
        (int, [2, True, numpy.int64(3), torch.tensor(4)]),
        (float, [0.5, 2, True, numpy.float32(3), torch.tensor(4.0)]),
        (bool, [True, 0, numpy.True_]),
        (str | None, ["a", None]),
        (Number, [1, 1.0, True]),
        (list[int], [[1], (2, 3), torch.Size([4]), (True, numpy.int8(5))]),
        (Sequence[float] | None, [(1, 2.0), [0.5], None]),
        (list[bool], [(True,), [1, 0]]),
        (torch.dtype | None, [torch.int8, None]),
        (torch.device, ["cpu", torch.device("meta")]),
    ],
    ids=str,
)
def test_arguments_arrive_as_custom_op_would_pass_them(annotation, values):
    seen = []

    def function(x: Tensor, value: annotation) -> Tensor:
        seen.append(repr(value))
        return x + 1

    ours = ops.operator(function)
    function.__annotations__["value"] = respell(annotation)  # For an older `custom_op`.
    theirs = torch.library.custom_op("test::function", function, mutates_args=())
    for value in values * 2:
        for each in (theirs, ours, dispatched(ours)):
            each(ONE, value)
            each(ONE, value=value)
        assert seen[-6:] == [seen[-6]] * 6


@ways
def test_defaults_and_keywords(way):
    def backward(grad, scale, shift):
        return scale * grad, None, None, grad

    @ops.operator(backward=backward)
    def affine(
        x: Tensor, scale: float = 2, device: torch.device = "cpu", *, shift: Tensor, twice: bool = False
    ) -> Tensor:
        assert (type(scale), type(device)) == (float, torch.device)
        return scale * x + shift * (1 + twice)

    x, shift = torch.ones(2, 1, requires_grad=True).unbind()
    y = way(affine)(x, shift=shift)
    assert_close((y, *torch.autograd.grad(y, (x, shift))), (3 * ONE, 2 * ONE, ONE))
    assert way(affine)(shift=ONE, twice=True, scale=3, x=ONE) == 5


@ways
def test_lists_of_tensors_have_gradients(way):
    def backward(grads, xs, output_0, needs):
        assert needs == ([True, False, False, True], False) and len(output_0) == 3
        kept = iter(grads[0])
        return ([None if x is None else 2 * x * next(kept) + grads[1] for x in xs],)

    @ops.operator(backward=backward)
    def squares(xs: list[Tensor | None], unused: list[int]) -> tuple[list[Tensor], Tensor]:
        present = [x for x in xs if x is not None]
        return [tuple(x * x for x in present), sum(present)]

    a, b = (torch.full((1,), each, requires_grad=True) for each in (2.0, 3.0))
    result = way(squares)((a, None, ONE, b), (1, 2))
    assert (type(result), type(result[0])) == (tuple, list)
    assert_close(torch.autograd.grad(sum(result[0]) + result[1] + b, (a, b)), (5 * ONE, 8 * ONE))


@ways
@pytest.mark.parametrize(
    "backward", [lambda grads: [2 * grads[0], grads[1]], lambda grads: ([2 * grads[0], grads[1]],)]
)
def test_one_list_for_another(way, backward):
    @ops.operator(backward=backward)
    def scale(xs: list[Tensor]) -> list[Tensor]:
        return [2 * xs[0], xs[1]]

    xs = [torch.ones(1, requires_grad=True) for _ in range(2)]
    assert_close(torch.autograd.grad(sum(way(scale)(xs)), xs), (2 * ONE, ONE))


@ways
def test_lists_that_are_written(way):
    @ops.operator(mutates=("xs",))
    def clear(xs: list[Tensor], keep: Tensor | None = None) -> None:
        for x in xs:
            x.detach().data.zero_()

    pool = torch.ones(3, 2)
    loss = (torch.ones(1, requires_grad=True) * pool).sum()
    way(lambda pool: clear([pool[0], pool[2]]))(pool)
    assert pool[:, 0].tolist() == [0, 1, 0]
    with pytest.raises(RuntimeError, match="inplace"):
        loss.backward()


def test_results_that_are_numbers():
    @ops.operator(backward=lambda grads: 2 * grads[0])
    def double(x: Tensor) -> tuple[Tensor, float]:
        return 2 * x, len(x)

    x = torch.ones(1, requires_grad=True)
    y, count = double(x)
    assert (repr(count), torch.autograd.grad(y, x)[0]) == ("1.0", 2)


@ways
def test_autocast_reaches_lists_and_stops_at_the_operator(way):
    @ops.operator(autocast=("xs",))
    def products(xs: list[Tensor], w: Tensor) -> tuple[Tensor, Tensor]:
        return xs[0] @ xs[1], w @ w

    x = torch.ones(2, 2)
    with torch.autocast("cpu"):
        assert [each.dtype for each in way(products)([x, x], x)] == [torch.bfloat16, torch.float32]


def test_wrong_arguments():
    @ops.operator(backward=lambda grad: ([grad],))
    def scale(xs: list[Tensor], factor: float) -> Tensor:
        return factor * xs[0]

    w = torch.ones(1, requires_grad=True)
    for args, message in [
        (([ONE], "2"), "'factor' must be of type float, but is of type str"),
        (([ONE], w), "'factor' must be a number, but is a tensor that requires grad"),
        (([ONE],), "'scale': missing a required argument: 'factor'"),
        (([ONE], 1.0, 2), "too many arguments: the operator 'scale' takes xs, factor"),
    ]:
        with pytest.raises(TypeError, match=message):
            scale(*args)
    with pytest.raises(RuntimeError, match="gives 'xs' something other than a list of 2 gradients"):
        scale([w, w], 1.0).backward()
    with pytest.raises(TypeError, match="no option 'backwards'"):
        ops.operator(backwards=None)
