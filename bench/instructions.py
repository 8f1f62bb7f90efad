#!/usr/bin/env python3
"""Counts the instructions in the main loops of code for the targets that no GPU here can time."""

import argparse
import re
import subprocess
import sys
from collections import deque
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
HEADS = "T=bf16 B=2 H=16 G=16 S=4096 L=4096 D=128 E=128 causal=True"
MATMUL, ATTENTION = "stdlib/matmul.tile --kernel matmul T=bf16 M=4096 N=4096 K=4096", f"stdlib/attention.tile {HEADS}"
MARKS = {"MMAs": r"UTC.MMA", "exponentials": r"MUFU\.EX2", "MFMAs": "v_mfma"}


class Code:
    """One function. A subclass reads a maker's assembly."""

    EMIT: str
    LABEL: str
    INSTRUCTION: str
    # Each loop's kernel, and the instructions that are its work.
    LOOPS: tuple[tuple[str, str, str], ...]
    # What may stand nowhere in a kernel, and what not in its loop.
    FAULT: str
    LOOP_FAULT: str

    def __init__(self, text: str, work: str) -> None:
        self.work = work
        self.instructions: list[str] = []
        self.labels: dict[str, int] = {}
        for line in self.find_main_function(text).splitlines():
            if label := re.match(self.LABEL, line):
                self.labels[label[1]] = len(self.instructions)
            elif instruction := re.match(self.INSTRUCTION, line):
                self.instructions.append(instruction[1])

    def find_main_function(self, text: str) -> str:
        raise NotImplementedError

    def list_successors(self, index: int) -> list[int]:
        raise NotImplementedError

    def count_work(self, instructions: list[str]) -> int:
        return sum(bool(re.search(self.work, each)) for each in instructions)

    def find_cycle(self, start: int) -> list[str]:
        """The shortest way from `start` back to it. Empty if there is none."""
        parents: dict[int, int] = {}
        queue = deque([start])
        while queue and start not in parents:
            index = queue.popleft()
            for successor in self.list_successors(index):
                if successor not in parents and successor < len(self.instructions):
                    parents[successor] = index
                    queue.append(successor)
        way = [parents[start]] if start in parents else []
        while way and way[-1] != start:
            way.append(parents[way[-1]])
        return [self.instructions[index] for index in way]

    def list_cycles(self) -> Iterator[list[str]]:
        marks = [index for index, each in enumerate(self.instructions) if re.search(self.work, each)]
        return filter(None, map(self.find_cycle, marks[::4]))


class Sass(Code):
    EMIT, LABEL, INSTRUCTION = "sass", r"\s*(\.L_x_\d+):", r"\s*/\*[0-9a-f]+\*/\s+(.*?)\s*;"
    LOOPS = (
        ("matmul", MATMUL, "MMAs"),
        ("block-scaled matmul", "examples/block_scaled_matmul.tile BM=128", "MMAs"),
        ("MXFP4 matmul", "examples/microscaled_matmul.tile", "MMAs"),
        ("attention", ATTENTION, "MMAs"),
        ("attention's softmax", f"{ATTENTION} BN=128", "exponentials"),
        ("attention backward", f"stdlib/attention_backward.tile {HEADS}", "MMAs"),
    )
    FAULT, LOOP_FAULT = r"\b(STL|BRA\.U\.ANY)\b", r"\bLDL\b"

    def find_main_function(self, text: str) -> str:
        # They come last first.
        return next(part for part in reversed(text.split(".text.")) if re.search(MARKS["MMAs"], part))

    def list_successors(self, index: int) -> list[int]:
        instruction = self.instructions[index]
        branch = re.search(r"BRA.*`\((\.L_x_\d+)\)", instruction)
        if not branch:
            return [] if instruction == "EXIT" else [index + 1]
        target = self.labels[branch[1]]
        if re.fullmatch(r"BRA `.*", instruction):
            return [target]
        # The lanes that are not elected jump over the MMAs, and the warp takes them all the same.
        skipped = self.instructions[index + 1 : target]
        is_election = self.count_work(skipped) and not any("BRA" in each for each in skipped)
        return [index + 1] if is_election else [index + 1, target]


class Amdgcn(Code):
    EMIT, LABEL, INSTRUCTION = "ptx", r"(\.LBB\w+):", r"\t([a-z][^;]*?)\s*(;|$)"
    LOOPS = (("matmul", MATMUL, "MFMAs"), ("attention", ATTENTION, "MFMAs"))
    FAULT, LOOP_FAULT = r"\bscratch_\w+", r"vmcnt\(0\)"

    def find_main_function(self, text: str) -> str:
        return next(part for part in text.split(".Lfunc_end") if self.work in part)

    def list_successors(self, index: int) -> list[int]:
        match self.instructions[index].split():
            case ["s_endpgm"]:
                return []
            case ["s_branch", label]:
                return [self.labels[label]]
            case [opcode, label] if opcode.startswith("s_cbranch"):
                return [index + 1, self.labels[label]]
        return [index + 1]


def main() -> int:
    readers: dict[str, type[Code]] = {"sm_100f": Sass, "gfx942": Amdgcn, "gfx950": Amdgcn}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tilec", type=Path, default=ROOT / "build/bin/tilec")
    parser.add_argument("--target", choices=readers, default="sm_100f")
    args = parser.parse_args()
    reader = readers[args.target]
    faults = 0
    print("| Loop | Instructions | For |\n|---|---|---|")
    for name, arguments, work in reader.LOOPS:
        options = [f"--target={args.target}", f"--emit={reader.EMIT}"]
        command = [args.tilec.resolve(), "compile", *arguments.split(), *options]
        text = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, text=True, check=True).stdout
        code = reader(text, MARKS[work])
        cycle = min(code.list_cycles(), key=len)
        print(f"| {name} | {len(cycle)} | {code.count_work(cycle)} {work} |")
        if fault := re.search(reader.FAULT, text) or re.search(reader.LOOP_FAULT, "\n".join(cycle)):
            faults += 1
            print(f"{name} has {fault[0]}: a spill, a loop over lanes, or a wait for all loads", file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
