"""A bad index into a table gives NaN in what depends on it."""

import pytest
import torch
from sweep.harness import standard

from tilec import ops

BAD = [-1, 9, 2**31 - 1, 2**32]  # for a table of 8 or fewer; the last is 0 in 32 bits


@pytest.fixture(autouse=True)
def on_device(device):
    with torch.device(device):
        yield


def nan_rows(x):
    """Which rows are NaN. None may be so in part."""
    rows = x.isnan().reshape(len(x), -1)
    assert torch.equal(rows.any(1), rows.all(1))
    return rows.all(1).nonzero().flatten().tolist()


def halves(*shape):
    return torch.randn(shape).bfloat16().requires_grad_()


@pytest.mark.parametrize("bad", BAD)
def test_position(bad):
    x = halves(3, 1, 2, 8)
    y = ops.rotary(x, torch.ones(8, 4), torch.zeros(8, 4), torch.tensor([[0], [bad], [7]]))
    assert nan_rows(y) == nan_rows(*torch.autograd.grad(y.sum(), x)) == [1]


@pytest.mark.parametrize("bad", BAD)
def test_target(bad):
    logits = halves(3, 8)
    loss = ops.cross_entropy(logits, torch.tensor([-100, bad, 7]))
    assert nan_rows(loss) == nan_rows(*torch.autograd.grad(loss.sum(), logits)) == [1]


@pytest.mark.parametrize("bad", BAD)
@pytest.mark.parametrize("width", [2, 600])
def test_page(bad, width):
    q, pool, pages = halves(3, 1, 1, 16).detach(), halves(8, 1, 16, 16).detach(), torch.randint(8, (3, width))
    pages[1:, -1] = bad
    lengths = torch.tensor([16 * width, 16 * width - 15, 16 * width - 16])
    o, lse = ops.attention(q, pool, pool, pages=pages, k_lengths=lengths, return_lse=True)
    assert nan_rows(o) == nan_rows(lse) == [1]


@pytest.mark.parametrize("bad", BAD)
def test_length(bad):
    q, k = halves(3, 1, 1, 16).detach(), halves(3, 1, 8, 16).detach()
    assert nan_rows(ops.attention(q, k, k, k_lengths=torch.tensor([8, bad, 0]))) == [1]


@pytest.mark.parametrize(
    ("q_starts", "k_starts", "queries", "keys"),
    [
        ([0, 5, 2**31 - 1], [0, 4, 8], [5, 6, 7], [4, 5, 6, 7]),
        ([0, 5, 8], [0, 4, 9], [5, 6, 7], [4, 5, 6, 7]),
        ([-1, 2, 8], [0, 1, 8], [0, 1], [0]),
        ([0, 5, 8], [0, 8, 6], [5, 6, 7], [6, 7]),
    ],
)
def test_start(q_starts, k_starts, queries, keys):
    q, k, v = (halves(8, 1, 16) for _ in "qkv")
    o, lse = ops.attention(q, k, v, q_starts=torch.tensor(q_starts), k_starts=torch.tensor(k_starts), return_lse=True)
    assert nan_rows(o) == nan_rows(lse.T) == queries
    assert [nan_rows(each) for each in torch.autograd.grad(o.sum(), (q, k, v))] == [queries, keys, keys]


@pytest.mark.parametrize("pair", [(-1, 8), (7, 8), (4, 6), (4, 9), (5, 8), (2**31 - 1, 8)])
def test_bounds(pair):
    q, bounds = halves(1, 1, 8, 16), torch.tensor([[(0, 4)] * 4 + [(4, 8)] * 4])
    k = q.detach()
    bounds[0, 6] = torch.tensor(pair)
    o = ops.attention(q, k, k, True, bounds=bounds)
    assert 6 in nan_rows(o[0, 0])
    assert 6 in nan_rows(torch.autograd.grad(o.sum(), q)[0][0, 0])


@pytest.mark.parametrize("ends", [[-1, 8], [4, 9], [4, 3], [4, 2**32]], ids=str)
def test_ends(ends):
    a, b = halves(8, 16), halves(2, 16, 16)
    c = ops.grouped_matmul(a, b, torch.tensor(ends))
    da, db = torch.autograd.grad(c.sum(), (a, b))
    assert c.isnan().all() and da.isnan().all() and 1 in nan_rows(db)


@pytest.mark.parametrize("bad", BAD)
def test_row(bad):
    x, y, weights, rows = halves(2, 16), halves(4, 16), halves(2, 2), torch.tensor([[3, 1], [bad, 2]])
    assert nan_rows(ops.gather_tokens(x, rows)) == [0]
    combined = ops.combine_tokens(y, rows, weights)
    dy, dweights = torch.autograd.grad(combined.sum(), (y, weights))
    assert nan_rows(combined) == [1] and nan_rows(dy) == [0] and nan_rows(dweights.flatten()) == [2]


def test_a_row_that_is_named_twice(request):
    if request.config.getoption("simulate"):
        pytest.skip("two items write the row before it is spoiled, and the simulator rightly reports that")
    assert nan_rows(ops.gather_tokens(halves(2, 16), torch.tensor([[3, 1], [1, 2]]))) == [0, 1]


@pytest.mark.parametrize("bad", BAD[:3])
def test_expert(bad):
    experts, ones = torch.tensor([[1], [bad], [0]], dtype=torch.int32), torch.ones(3, 1)
    assert standard("moe", "sort_by_expert")(experts[:, 0], E=8)[0].tolist() == [1, -1, 0]
    assert nan_rows(standard("moe", "top_k_backward")(ones, ones, experts, E=8)) == [1]
