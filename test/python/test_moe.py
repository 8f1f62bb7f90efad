"""The operators for mixtures of experts."""

import pytest
import torch
from kit import integers, with_gradients
from torch.testing import assert_close

from tilec import ops


def grouped_reference(a, b, ends):
    parts = a.tensor_split(ends.tolist())
    return torch.cat([part @ weight for part, weight in zip(parts, [*b, 0 * b[0]], strict=True)])


@pytest.mark.parametrize("ends", [[0, 1, 130, 130, 300], [128, 256, 257, 290, 290], [0, 0, 0, 0, 0]], ids=str)
@pytest.mark.parametrize("transposed", [False, True])
def test_grouped_matmul(ends, transposed, device):
    a, b = integers(300, 72, device=device, dtype=torch.half), integers(5, 72, 40, device=device, dtype=torch.half)
    b, ends = b.mT.contiguous().mT if transposed else b, torch.tensor(ends, device=device, dtype=torch.int32)
    want = with_gradients(lambda a, b: grouped_reference(a, b, ends), a.float(), b.float())
    got = with_gradients(lambda a, b: ops.grouped_matmul(a, b, ends), a, b)
    assert_close([each.float() for each in got], want, atol=0, rtol=0)


def test_more_experts_than_one_step_of_the_search(device):
    a, b = integers(200, 4, device=device), integers(150, 4, 4, device=device)
    ends = torch.randint(0, 201, (150,), device=device).sort().values.int()
    assert torch.equal(ops.grouped_matmul(a, b, ends), grouped_reference(a, b, ends))


def test_a_nan_stays_in_its_group(device):
    a, b = torch.ones(8, 16, device=device).half(), torch.ones(2, 16, 16, device=device).half()
    a[3:] = torch.nan
    c, _, db = with_gradients(lambda a, b: ops.grouped_matmul(a, b, torch.tensor([3, 8], device=device).int()), a, b)
    assert c[:3].isfinite().all() and db[0].isfinite().all() and c[3:].isnan().all()


@pytest.mark.parametrize(("tokens", "count", "k"), [(1, 1, 1), (700, 8, 2), (37, 60, 6), (0, 4, 2), (9, 3, 3)])
def test_routing_is_a_stable_sort(tokens, count, k, device):
    logits = integers(tokens, count, device=device)
    logits[::5, 1:] = -torch.inf
    routing = ops.route(logits, k)
    best, experts = (each[:, :k] for each in logits.sort(descending=True, stable=True))
    assert_close((routing.weights, routing.experts.long()), (best.softmax(1), experts))
    assert torch.equal(routing.rows.flatten().long(), experts.flatten().argsort(stable=True).argsort())
    assert torch.equal(routing.ends.long(), experts.flatten().bincount(minlength=count).cumsum(0))


def test_nan_logits_still_give_distinct_experts(device):
    logits = torch.tensor([[1, torch.nan, 2, torch.nan]], device=device)
    assert ops.route(logits, 3).experts.tolist() == [[1, 3, 2]]


def layer(x, router, weights):
    routing = ops.route(x @ router, 2)
    y = ops.grouped_matmul(ops.gather_tokens(x, routing.rows), weights, routing.ends)
    return ops.combine_tokens(y, routing.rows, routing.weights)


def layer_reference(x, router, weights):
    best, experts = (x @ router).topk(2)
    return torch.einsum("sj,sk,sjkn->sn", best.softmax(1), x, weights[experts])


def make_layer(device):
    return [torch.randn(shape, device=device) for shape in ((50, 12), (12, 4), (4, 12, 20))]


def test_a_layer_eager_and_compiled(device):
    inputs = make_layer(device)
    compiled = torch.compile(layer, fullgraph=True, backend="inductor" if device == "cuda" else "aot_eager")
    for run in (layer, compiled):
        assert_close(with_gradients(run, *inputs), with_gradients(layer_reference, *inputs), atol=1e-3, rtol=1e-3)


def test_gathering_with_weights(device):
    x, weights, rows = integers(6, 5, device=device), integers(6, 2, device=device), torch.randperm(12, device=device)
    want = with_gradients(lambda x, w: (x[:, None] * w[..., None]).flatten(0, 1)[rows.argsort()], x, weights)
    assert_close(with_gradients(lambda x, w: ops.gather_tokens(x, rows.int().view(6, 2), w), x, weights), want)


@pytest.mark.gpu
def test_a_layer_in_a_cuda_graph():
    inputs, graph = make_layer("cuda"), torch.cuda.CUDAGraph()
    layer(*inputs)
    with torch.cuda.graph(graph, capture_error_mode="thread_local"):  # Other tests may have started JAX.
        y = layer(*inputs)
    inputs[0].normal_()
    graph.replay()
    assert_close(y, layer_reference(*inputs), atol=1e-3, rtol=1e-3)
