"""A kernel of the library refuses a result that overlaps another argument, or else gets it right."""

from unittest import mock

import pytest
import torch
from sweep import harness

import tilec

# One case of the sweep for each function there, which together reach every kernel.
CASES = {function.__name__: name for name, (function, draw, _) in harness.CASES.items() if draw.level == "usual"}
CASES |= {name: name for name in ("quantize-float32-usual-row", "scaled_matmul-float16-usual-False")}
CASES |= {"matmul of matrices": "matmul-float32-usual-()"}


def record_calls(name):
    """Each kernel that the case calls, with all its arguments by name."""
    calls, call = {}, tilec.Kernel.__call__

    def record(kernel, *args, **kwargs):
        given = dict(zip((each.name for each in kernel.parameters), args, strict=False)) | kwargs
        read = [each.name for each in kernel.parameters if each.kind == "Tensor"]
        given |= {key: given[key].clone() for key in read if torch.is_tensor(given.get(key))}  # It may work in place.
        result = call(kernel, *args, **kwargs)
        made = [each.name for each in kernel.parameters if each.kind == "Out" and not each.optional]
        made = [each for each in made if given.get(each) is None]
        given |= zip(made, harness.as_tuple(result), strict=False)
        calls[kernel] = {key: x.detach().clone() if torch.is_tensor(x) else x for key, x in given.items()}
        return result

    with mock.patch.object(tilec.Kernel, "__call__", record):
        harness.run(name, "cpu")
    return calls.items()


def share_memory(written, other, shift):
    """Copies of the two, of which the first starts `shift` elements into the second."""
    room = torch.zeros(written.nbytes + other.nbytes + 16, dtype=torch.uint8)
    start = shift * max(written.itemsize, other.itemsize)
    first = room[start : start + written.nbytes].view(written.dtype).view(written.shape)
    return first, room[: other.nbytes].view(other.dtype).view(other.shape).copy_(other)


@pytest.mark.parametrize("name", CASES.values())
def test_each_pair_of_arguments(name):
    for kernel, given in record_calls(name):
        tensors = [key for key, x in given.items() if torch.is_tensor(x) and x.numel() > 1]
        results = [each.name for each in kernel.parameters if each.kind in ("Out", "InOut") and each.name in tensors]
        for result, other in ((result, other) for result in results for other in tensors if other != result):
            pair = f"{kernel.__name__}: {result} and {other}"
            with pytest.raises(ValueError, match="may share memory"):
                kernel(**given | dict(zip((result, other), share_memory(given[result], given[other], 1), strict=True)))
                pytest.fail(pair)
            same = dict(zip((result, other), share_memory(given[result], given[other], 0), strict=True))
            try:
                kernel(**given | same)
            except ValueError:
                continue
            torch.testing.assert_close(same[result], given[result], equal_nan=True, msg=pair)
