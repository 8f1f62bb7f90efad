import os
import subprocess
import sys
import textwrap

import pytest
import torch

from tilec import _standard

HAS_GPU = torch.cuda.is_available()


def pytest_addoption(parser):
    parser.addoption("--simulate", action="store_true", help="run the operators' CPU tensors on the simulator")
    parser.addoption("--target", default="", help="what `--simulate` compiles them for")
    parser.addoption("--slow", action="store_true", help="also run the tests that take a minute")


def pytest_configure(config):
    if config.getoption("simulate"):
        create = _standard.create_handles
        # Ranks on the CPU can meet only on the interpreter.
        _standard.create_handles = lambda name, text, options: create(
            name,
            text,
            options if "distributed" in name else options | {"simulate": True, "target": config.getoption("target")},
        )
    config.addinivalue_line("markers", "gpu: needs a GPU")
    config.addinivalue_line("markers", "slow: needs --slow")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not HAS_GPU:
        pytest.skip("needs a GPU")
    if item.get_closest_marker("slow") and not item.config.getoption("slow"):
        pytest.skip("needs --slow")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    return request.param


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)
    torch.set_flush_denormal(False)  # What an older Inductor compiles turns it on, and would spoil the references.


@pytest.fixture
def run_python(tmp_path):
    """Runs a script in a new process, in `tmp_path`, and returns what it prints."""

    def run(script, **variables):
        (tmp_path / "script.py").write_text(textwrap.dedent(script))
        command, environment = [sys.executable, "script.py"], os.environ | variables
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=300)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout.strip()

    return run
