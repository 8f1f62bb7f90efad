import os
import subprocess
import sys
from pathlib import Path

import pytest

from tilec.distributed import Ranks

SCRIPT = Path(__file__).with_name("ranks.py")
TORCHRUN = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]


def expect_right(count, *command):
    done = subprocess.run(command, capture_output=True, text=True, timeout=600, check=False)
    assert done.returncode == 0 and done.stdout.count("is right") == count, done.stdout + done.stderr
    assert "Exception ignored" not in done.stderr


def test_processes_on_the_cpu():
    expect_right(4, *TORCHRUN, "--nproc-per-node=4", SCRIPT, "cpu", "--calls=1", "--absence", "call", "kernel")


def test_threads_on_the_cpu():
    expect_right(2, sys.executable, SCRIPT, "cpu", "--calls=3", "--threads=2")


@pytest.mark.gpu
@pytest.mark.parametrize(("world", "absence", "survivors"), [(2, "kernel", 2), (4, "replay", 3)])
def test_processes_on_gpus(world, absence, survivors):
    expect_right(survivors, *TORCHRUN, f"--nproc-per-node={world}", SCRIPT, "cuda", "--absence", "call", absence)


@pytest.mark.gpu
@pytest.mark.parametrize("world", [2, 4])
def test_threads_on_one_gpu(world):
    expect_right(world, sys.executable, SCRIPT, "cuda", f"--threads={world}")


def test_the_benchmark_checks_every_kernel():
    script = Path(__file__).parents[2] / "bench" / "distributed.py"
    command = [*TORCHRUN, "--nproc-per-node=2", script, "--rounds=1"]
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    done = subprocess.run(command, capture_output=True, text=True, timeout=600, check=False, env=environment)
    assert done.returncode == 0, done.stdout + done.stderr
    timed = {line.split("/")[0] for line in done.stdout.splitlines() if line.endswith("x")}
    assert timed == {name for name in vars(Ranks) if name[0] != "_"} - {"call", "peers", "synchronize"}
