"""`conv2d` and its gradients."""

from functools import partial

import pytest
import torch
import torch.nn.functional as F
from kit import integers, with_gradients
from torch.testing import assert_close

from tilec import ops


@pytest.mark.parametrize(
    ("images", "filters", "settings", "channels_last"),
    [
        ((2, 72, 8, 8), (136, 72, 3, 3), {"padding": 1}, True),
        ((1, 3, 13, 18), (10, 3, 5, 4), {"stride": (2, 3), "padding": (2, 1)}, False),
        ((3, 16, 9, 7), (24, 16, 3, 2), {"stride": 2, "padding": (0, 4), "dilation": (2, 3)}, True),
        ((2, 32, 6, 4), (16, 32, 3, 3), {"stride": 2, "padding": 1}, True),
        ((5, 32, 6, 5), (8, 32, 1, 1), {"stride": 2}, True),
        ((0, 16, 4, 4), (16, 16, 3, 3), {}, True),
    ],
    ids=["plain", "misaligned", "dilated", "strided", "pointwise", "empty"],
)
def test_conv2d(images, filters, settings, channels_last, device):
    inputs = [integers(*shape, device=device, dtype=torch.half) for shape in (images, filters, filters[:1])]
    if channels_last:
        inputs[:2] = [each.contiguous(memory_format=torch.channels_last) for each in inputs[:2]]
    want = with_gradients(partial(F.conv2d, **settings), *(each.cpu().float() for each in inputs))
    got = with_gradients(partial(ops.conv2d, **settings), *inputs)
    assert_close([each.cpu() for each in got], [each.half() for each in want], atol=0, rtol=0)


def test_compiled_in_f32(device):
    x, w = integers(2, 4, 6, 6, device=device), integers(3, 4, 2, 2, device=device)
    backend = "inductor" if device == "cuda" else "aot_eager"
    compiled = torch.compile(lambda x, w: ops.conv2d(x, w, padding=1), fullgraph=True, dynamic=True, backend=backend)
    want = with_gradients(partial(F.conv2d, padding=1), x.cpu(), w.cpu())
    assert_close([each.cpu() for each in with_gradients(compiled, x, w)], want)


@pytest.mark.parametrize(
    ("filters", "settings", "name"),
    [
        ((1, 3, 1, 1), {}, "weight"),
        ((1, 2, 5, 1), {}, "weight"),
        ((1, 2, 1, 1), {"stride": 0}, "stride"),
        ((1, 2, 1, 1), {"padding": "same"}, "padding"),
        ((1, 2, 1, 1), {"dilation": (1, 1, 1)}, "dilation"),
        ((1, 2, 1, 1), {"bias": torch.ones(2)}, "bias"),
    ],
)
def test_a_wrong_argument_is_named(filters, settings, name):
    with pytest.raises(ValueError, match=f"'{name}'"):
        ops.conv2d(torch.ones(1, 2, 4, 4), torch.ones(filters), **settings)


@pytest.mark.parametrize("settings", [{}, {"stride": 2}, {"dilation": 2}], ids=str)
def test_a_pixel_reaches_only_the_taps_that_read_it(settings, device):
    x, w = integers(1, 1, 8, 8, dtype=torch.half), integers(1, 1, 4, 4, dtype=torch.half)
    x[0, 0, 7, 7], x[0, 0, 2, 7], x[0, 0, 7, 1] = torch.nan, torch.inf, torch.nan
    y, _, dw = with_gradients(partial(ops.conv2d, **settings), x.to(device), w.to(device))
    want = F.unfold(x.float(), 4, **settings)[0] * (torch.arange(y.numel()) % 3)
    assert_close(dw.cpu().flatten(), want.sum(1).half(), atol=0, rtol=0, equal_nan=True)
