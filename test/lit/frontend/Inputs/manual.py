#!/usr/bin/env python3
"""Compiles each example of a page. Usage: manual.py PAGE

The words after ```python are the example's bindings. If they are `fails`, the next block is what tilec must say.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path


def main():
    blocks = re.findall(r"^```(\w+) ?([^\n]*)\n(.*?)^```$", Path(sys.argv[1]).read_text(), re.MULTILINE | re.DOTALL)
    count = failed = 0
    for position, (language, words, source) in enumerate(blocks):
        if language != "python":
            continue
        bindings, expected = ([], blocks[position + 1][2]) if words == "fails" else (words.split(), "")
        with tempfile.TemporaryDirectory() as folder:
            (Path(folder) / "example.tile").write_text(source)
            command = ["tilec", "compile", "example.tile", *bindings, "--emit", "ptx"]
            done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
        count += 1
        if (done.returncode, done.stderr) != (1 if expected else 0, expected):
            failed += 1
            print(f"{source}gives exit {done.returncode} and:\n{done.stderr}")
    print(f"{count - failed} of {count} examples hold")
    return 1 if failed or not count else 0


if __name__ == "__main__":
    sys.exit(main())
