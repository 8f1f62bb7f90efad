"""A failed device assert loses a GPU's context, so each runs in a process of its own."""

import subprocess
import sys

import pytest

SCRIPT = """
import sys, tilec, torch
device, has_dot = sys.argv[1], sys.argv[2] == "True"
kernel = tilec.compile('''@kernel
def f(a: Tensor[f16, 64, 64], counts: Tensor[i32, N], y: Out[f32, N, 64, 64], has_dot: const):
    for i in grid(N):
        assert counts[i] >= 0, "no negative counts"
        y[i] = a[:, :] @ a[:, :] if has_dot else a[:, :].to(f32)''', name="counts.tile", simulate=True)
a = torch.ones(64, 64, dtype=torch.float16, device=device)
for count in (1, -1):
    print(kernel(a, torch.tensor([0, count], dtype=torch.int32, device=device), has_dot=has_dot).max().item())
"""


@pytest.mark.parametrize("has_dot", [False, True])
def test_a_failed_assert_names_its_place_and_cause(device, has_dot):
    done = subprocess.run([sys.executable, "-c", SCRIPT, device, str(has_dot)], capture_output=True, text=True)
    assert done.returncode and done.stdout.split() == ["64.0" if has_dot else "1.0"]
    assert "counts.tile:4" in done.stderr and "no negative counts" in done.stderr
