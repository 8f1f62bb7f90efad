"""Products of matrices."""

from torch import Tensor

from tilec._standard import standard
from tilec.ops._operator import operator

matmul_kernel = standard("matmul", "matmul")


def matmul_backward(grad: Tensor, a: Tensor, b: Tensor, needs: tuple[bool, ...]) -> tuple[Tensor | None, ...]:
    return matmul(grad, b.T) if needs[0] else None, matmul(a.T, grad) if needs[1] else None


@operator(backward=matmul_backward)
def matmul(a: Tensor, b: Tensor) -> Tensor:
    """`a @ b`, for two matrices of one float type."""
    return matmul_kernel(a, b)
