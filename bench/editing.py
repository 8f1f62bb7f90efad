#!/usr/bin/env python3
"""Times `tilec lsp` from a change to a 500-line file until its errors arrive."""

import argparse
import json
import re
import statistics
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
LINES = 500
GOAL_MILLISECONDS = 100
# Each text is as many of these as make up the lines, and then of the production kernels.
SOURCES = {
    "tutorials": sorted((ROOT / "examples").glob("*.tile")),
    "production": sorted((ROOT / "bench/production/kernels").glob("*.tile")),
    "attention": sorted((ROOT / "stdlib").glob("attention*.tile")),
}


class Server:
    def __init__(self, tilec: str) -> None:
        self.process = subprocess.Popen([tilec, "lsp"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.version = 0

    def check(self, text: str) -> tuple[float, int]:
        """Returns the milliseconds that the errors took, and their count."""
        assert self.process.stdin and self.process.stdout
        self.version += 1
        document = {"uri": (ROOT / "examples/draft.tile").as_uri(), "version": self.version, "text": text}
        message = {
            "jsonrpc": "2.0",
            "method": "textDocument/didOpen" if self.version == 1 else "textDocument/didChange",
            "params": {"textDocument": document, "contentChanges": [{"text": text}]},
        }
        body = json.dumps(message).encode()
        start = time.perf_counter()
        self.process.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self.process.stdin.flush()
        reply: dict[str, Any] = {}
        while reply.get("version") != self.version:
            length = int(self.process.stdout.readline().split()[1])
            reply = json.loads(self.process.stdout.read(len("\r\n") + length))["params"]
        return 1e3 * (time.perf_counter() - start), len(reply["diagnostics"])


def assemble(paths: list[Path]) -> str:
    text = ""
    for path in [*paths, *SOURCES["production"]]:
        if text.count("\n") < LINES:
            text += path.read_text() + "\n"
    return text


def edit(text: str) -> Iterator[str]:
    """Each assignment in turn, as it is half typed, misspelt, and of a wrong type."""
    for match in re.finditer(r"^ {8,}\w+(\[.*?\])? \+?= (.+[^,(\n])$", text, re.MULTILINE):
        start, end = match.span(2)
        for value in (match[2][: len(match[2]) // 2], "misspelt", "zeros([3, 5, 7], f8e4m3)"):
            yield text[:start] + value + text[end:]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tilec", default=str(ROOT / "build/bin/tilec"))
    server = Server(parser.parse_args().tilec)
    print(f"{'text':<12}{'lines':>6}{'edits':>7}{'faulty':>8}{'median ms':>11}{'worst ms':>10}")
    worst = 0.0
    for name, paths in SOURCES.items():
        text = assemble(paths)
        times, errors = zip(*map(server.check, edit(text)), strict=True)
        counts = f"{len(text.splitlines()):>6}{len(times):>7}{sum(map(bool, errors)):>8}"
        print(f"{name:<12}{counts}{statistics.median(times):>11.1f}{max(times):>10.1f}")
        worst = max(worst, *times)
    server.process.communicate()
    return int(worst > GOAL_MILLISECONDS)


if __name__ == "__main__":
    raise SystemExit(main())
