#!/usr/bin/env python3
"""Counts the instructions in the main loops of code for `sm_100f`, which no GPU here can time."""

import argparse
import re
import subprocess
import sys
from collections import deque
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
HEADS = "T=bf16 B=2 H=16 G=16 S=4096 L=4096 D=128 E=128 causal=True"
MMA, EXPONENTIAL = r"UTC.MMA", r"MUFU\.EX2"
# Each loop's kernel, and the instruction that marks its work.
LOOPS = {
    "matmul": ("stdlib/matmul.tile --kernel matmul T=bf16 M=4096 N=4096 K=4096", MMA),
    "block-scaled matmul": ("examples/block_scaled_matmul.tile BM=128", MMA),
    "MXFP4 matmul": ("examples/microscaled_matmul.tile", MMA),
    "attention": (f"stdlib/attention.tile {HEADS}", MMA),
    "attention's softmax": (f"stdlib/attention.tile {HEADS} BN=128", EXPONENTIAL),
    "attention backward": (f"stdlib/attention_backward.tile {HEADS}", MMA),
}


class Code:
    def __init__(self, sass: str) -> None:
        self.instructions: list[str] = []
        self.labels: dict[str, int] = {}
        for line in sass.splitlines():
            if label := re.match(r"\s*(\.L_x_\d+):", line):
                self.labels[label[1]] = len(self.instructions)
            elif instruction := re.match(r"\s*/\*[0-9a-f]+\*/\s+(.*?)\s*;", line):
                self.instructions.append(instruction[1])

    def list_successors(self, index: int, work: str) -> list[int]:
        instruction = self.instructions[index]
        branch = re.search(r"BRA.*`\((\.L_x_\d+)\)", instruction)
        if not branch:
            return [] if instruction == "EXIT" else [index + 1]
        target = self.labels[branch[1]]
        if re.fullmatch(r"BRA `.*", instruction):
            return [target]
        # The lanes that are not elected jump over the MMAs, and the warp takes them all the same.
        skipped = self.instructions[index + 1 : target]
        is_election = any(re.search(work, each) for each in skipped) and not any("BRA" in each for each in skipped)
        return [index + 1] if is_election else [index + 1, target]

    def find_cycle(self, start: int, work: str) -> list[str]:
        """The shortest way from `start` back to it. Empty if there is none."""
        parents: dict[int, int] = {}
        queue = deque([start])
        while queue and start not in parents:
            index = queue.popleft()
            for successor in self.list_successors(index, work):
                if successor not in parents and successor < len(self.instructions):
                    parents[successor] = index
                    queue.append(successor)
        way = [parents[start]] if start in parents else []
        while way and way[-1] != start:
            way.append(parents[way[-1]])
        return [self.instructions[index] for index in way]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tilec", type=Path, default=ROOT / "build/bin/tilec")
    args = parser.parse_args()
    faults = 0
    print("| Loop | Instructions | For |\n|---|---|---|")
    for name, (arguments, work) in LOOPS.items():
        command = [args.tilec.resolve(), "compile", *arguments.split(), "--target=sm_100f", "--emit=sass"]
        sass = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, text=True, check=True).stdout
        # The functions come last first, and the first with MMAs is the main one.
        code = Code(next(part for part in reversed(sass.split(".text.")) if re.search(MMA, part)))
        marks = [index for index, each in enumerate(code.instructions) if re.search(work, each)]
        cycle = min(filter(None, (code.find_cycle(index, work) for index in marks[::4])), key=len)
        count = sum(bool(re.search(work, each)) for each in cycle)
        print(f"| {name} | {len(cycle)} | {count} {'MMAs' if work == MMA else 'exponentials'} |")
        if fault := re.search(r"\b(STL|BRA\.U\.ANY)\b", sass):
            faults += 1
            print(f"{name} has {fault[1]}: a spill, or a loop over lanes", file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
