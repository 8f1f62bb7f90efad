"""The last projection of a masked language model. With an odd vocabulary, as BERT's is, cuBLAS runs at a third."""

from typing import Any

from torch import Tensor, nn

from tilec import ops
from tilec._patch.calls import Members, are_plain, make_twin
from tilec._patch.mlps import find_obstacle_to_fusion

# A row of logits is then a whole number of 16-byte vectors.
ROUND_VOCABULARY = 8


def find_odd_decoder(model: Any) -> nn.Module | None:
    decoder = model.get_output_embeddings()
    return decoder if type(decoder) is nn.Linear and decoder.out_features % ROUND_VOCABULARY else None


def make_decoder(base: Any) -> Members:
    def forward(self: nn.Module, input: Tensor) -> Tensor:
        if not are_plain(input) or find_obstacle_to_fusion(input, [make_twin(nn.Linear, self)], True):
            return base.forward(self, input)
        return ops.matmul(input, self.weight.T, self.bias)

    return {"forward": forward}
