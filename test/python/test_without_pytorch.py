"""The default install has no PyTorch."""

import subprocess
import sys

import pytest


def run(code):
    hidden = "import sys; sys.modules['torch'] = None; import tilec; "
    return subprocess.run([sys.executable, "-c", hidden + code], capture_output=True, text=True, check=False)


def test_help_works():
    assert "class Kernel" in run("help(tilec)").stdout


@pytest.mark.parametrize("code", ["import tilec.ops", "tilec.ops.matmul"])
def test_the_operators_name_the_cure(code):
    assert "tilec.ops needs PyTorch 2.5 or later; run `pip install 'tilec[torch]'`" in run(code).stderr
