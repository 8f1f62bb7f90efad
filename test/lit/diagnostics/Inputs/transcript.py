#!/usr/bin/env python3
"""Runs the cases of a transcript, and compares what tilec prints with what the transcript expects.

    === A title                  begins a case; its lines are the file a.tile
    === A title, in a grid       the same, inside the grid or the host code of `KERNEL`
    === A title, on the host
    --- name.tile                the lines that follow are another file
    ! "(" * 1000                 a Python expression: text or bytes in place of a line, or a dict of other files
    $ check a.tile T=f16         the command, if it is not `check a.tile`
    > a.tile:1:1: error: ...     a line of the output

With --update it rewrites the expected output, for you to review.
"""

import argparse
import difflib
import os
import re
import shlex
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

KERNEL = """\
@kernel
def k(x: Tensor[f32, N], h: Tensor[f16, N], i: Tensor[i32, N], m: Tensor[f32, 8, 16], y: Out[f32, N], s: int):
"""
CONTEXTS = {", on the host": KERNEL, ", in a grid": KERNEL + "    for n in grid(tiles(N, 64)):\n"}

# What any refusal may cost. Processor time, so that a busy machine does not fail the test.
MOST_SECONDS = 10 if os.environ.get("SANITIZED") else 2
MOST_BYTES = 2**30


def run_case(title, lines, folder):
    head = next((text for suffix, text in CONTEXTS.items() if title.endswith(suffix)), "")
    files, name, command = {"a.tile": head.encode()}, "a.tile", "check a.tile"
    for line in lines:
        if line.startswith("$ "):
            command = line[2:]
        elif line.startswith("--- "):
            name, head = line[4:], ""
            files[name] = b""
        elif isinstance(text := eval(line[2:]) if line.startswith("! ") else line, dict):
            files |= {other: content.encode() for other, content in text.items()}
        else:
            indent = "    " * max(head.count("\n") - 1, 0)
            files[name] += (textwrap.indent(text, indent).encode() if isinstance(text, str) else text) + b"\n"
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(content)

    with tempfile.TemporaryFile("w+") as output:
        child = subprocess.Popen(["tilec", *shlex.split(command)], cwd=folder, stdout=output, stderr=output)
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        printed = output.read().splitlines()
    if child.returncode != (1 if any("error: " in line for line in printed) else 0):
        printed.append(f"WRONG EXIT STATUS {child.returncode}")
    seconds, size = usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024
    if seconds > MOST_SECONDS or size > MOST_BYTES:
        printed.append(f"TOO COSTLY: {seconds:.1f} s, {size >> 20} MiB")
    return printed


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("transcript", type=Path)
    parser.add_argument("--update", action="store_true")
    args = parser.parse_args()

    expected = args.transcript.read_text()
    actual, *cases = re.split(r"^=== ", expected, flags=re.MULTILINE)
    for case in cases:
        title, *lines = (line for line in case.rstrip("\n").split("\n") if not line.startswith(">"))
        with tempfile.TemporaryDirectory() as folder:
            printed = run_case(title, lines, Path(folder))
        actual += "\n".join([f"=== {title}", *lines, *(f"> {line}".rstrip() for line in printed)]) + "\n\n"
    actual = actual.rstrip("\n") + "\n"
    if args.update:
        args.transcript.write_text(actual)
    else:
        sys.stdout.writelines(difflib.unified_diff(expected.splitlines(True), actual.splitlines(True)))
    is_sound = cases and not re.search(r"^> (WRONG EXIT|TOO COSTLY)", actual, flags=re.MULTILINE)
    return 0 if is_sound and (args.update or actual == expected) else 1


if __name__ == "__main__":
    sys.exit(main())
