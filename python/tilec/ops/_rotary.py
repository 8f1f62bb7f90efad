"""Rotary position embedding."""

from torch import Tensor

from tilec._standard import standard
from tilec.ops._operator import operator
from tilec.ops._shapes import spread

rotary_kernel = standard("rotary", "rotary")


def turn_back(
    grad: Tensor, cos: Tensor, sin: Tensor, positions: Tensor | None, interleaved: bool, inverse: bool
) -> Tensor:
    return turn(grad, cos, sin, positions, interleaved, not inverse)


@operator(backward=turn_back, derive=True)
def turn(x: Tensor, cos: Tensor, sin: Tensor, positions: Tensor | None, interleaved: bool, inverse: bool) -> Tensor:
    y = x.new_empty(x.shape)
    if x.numel():
        rotary_kernel(x, cos, sin, y, positions, interleaved=interleaved, inverse=inverse)
    return y


def rotary(
    x: Tensor, cos: Tensor, sin: Tensor, positions: Tensor | None = None, *, interleaved: bool = False
) -> Tensor:
    """Turns pairs of features of `x[batch, token, head, :]` by the angles in a row of `cos` and `sin`.

    That row is `positions[batch, token]`, which broadcasts, or else `token`. If it has `P` angles, pair `i` is the
    features `i` and `i + P`, or `2 * i` and `2 * i + 1` if `interleaved`. Features past the pairs are copied.
    """
    if cos.requires_grad or sin.requires_grad:
        raise ValueError("error: 'rotary' has no gradient for 'cos' and 'sin'; detach them")
    return turn(x, cos, sin, spread("positions", positions, *x.shape[:2]), interleaved, False)
