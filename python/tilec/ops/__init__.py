"""The standard library as PyTorch operators, and `operator`, which makes more."""

from tilec.ops._elementwise import add
from tilec.ops._matmul import matmul
from tilec.ops._moe import combine_tokens, gather_tokens, grouped_matmul, route
from tilec.ops._operator import operator
from tilec.ops._softmax import softmax

__all__ = [
    "add",
    "combine_tokens",
    "gather_tokens",
    "grouped_matmul",
    "matmul",
    "operator",
    "route",
    "softmax",
]
