import subprocess
import sys
from pathlib import Path


def test_ranks_under_torchrun(device):
    launcher = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    script = [Path(__file__).with_name("ranks.py"), device, "50" if device == "cuda" else "4"]
    command = [*launcher, "--nproc-per-node=4", *script]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600, check=False)
    assert done.returncode == 0 and done.stdout.count("is right") == 4, done.stdout + done.stderr
