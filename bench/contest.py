"""What the benchmarks share: their options, and checking and racing the contestants of one row."""

import argparse
import ast
import json
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path

import torch
from libtilec import ROOT, Kernel, TilecError, Value
from timing import Call, race

Tensors = dict[str, torch.Tensor]

ROTATE_BYTES = 200e6  # several times L2
TOLERANCE = 6e-3  # on |got - want| / |want|, over the whole result
WORST_TOLERANCE = 3e-2  # on |got - want| / (|want| + rms of its row), for each element


@dataclass
class Contestant:
    bind: Callable[[Tensors], Call]
    reference: Callable[[Tensors], torch.Tensor]


@dataclass
class Row:
    """One race. The first contestant is the peer that the others are measured against."""

    name: str
    make: Callable[[], Tensors]
    output: str
    contestants: dict[str, Contestant]
    work: float  # what a call does, such that work / microseconds is in `unit`
    unit: str


@dataclass
class Result:
    row: str
    contestant: str
    unit: str
    microseconds: float | None = None
    rate: float | None = None
    ratio: float | None = None
    failure: str | None = None


def make_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "--also",
        action="append",
        default=[],
        metavar="WORDS",
        help="another contestant, as in 'BM=64 schedule=stages=3,cluster=1 target=sm_80 file=other.tile'",
    )
    parser.add_argument("--no-default", action="store_true", help="race only the peer and those of --also")
    parser.add_argument("--verbose", action="store_true", help="print tilec's remarks and register counts")
    parser.add_argument("--json", type=Path, help="write every figure here")
    return parser


def list_variants(args: argparse.Namespace) -> list[str]:
    return [*([] if args.no_default else [""]), *args.also]


def randn(*shape: int) -> torch.Tensor:
    return torch.randn(shape, device="cuda").to(torch.bfloat16)


load_kernel = cache(Kernel)


def bind_tilec(example: str, parameters: Iterable[str], words: str, verbose: bool) -> Callable[[Tensors], Call]:
    """`words` is as for --also."""
    settings = dict(word.split("=", 1) for word in words.split())
    path = Path(settings.pop("file", ROOT / "examples" / example))
    target, schedule = settings.pop("target", ""), settings.pop("schedule", "")
    constants: dict[str, Value] = {name: ast.literal_eval(text) for name, text in settings.items()}
    return lambda tensors: load_kernel(path, target, schedule, verbose).bind(
        constants | {name: tensors[name] for name in parameters}
    )


def find_fault(call: Call, output: torch.Tensor, want: torch.Tensor) -> str | None:
    output.fill_(float("nan"))
    result = call()  # a peer that cannot write into `output` returns its own
    gap = ((result if isinstance(result, torch.Tensor) else output).float() - want).abs()
    overall = (gap.norm() / want.norm()).item()
    worst = (gap / (want.abs() + want.square().mean(-1, keepdim=True).sqrt())).max().item()
    if overall <= TOLERANCE and worst <= WORST_TOLERANCE:
        return None
    return f"wrong: the relative error is {overall:.1e} overall and {worst:.1e} at worst"


def measure(row: Row) -> list[Result]:
    first = row.make()
    read_bytes = sum(tensor.nbytes for name, tensor in first.items() if name != row.output)
    sets = [first] + [row.make() for _ in range(min(int(ROTATE_BYTES // read_bytes), 99))]
    results = {name: Result(row.name, name, row.unit) for name in row.contestants}
    runners = {}
    for name, contestant in row.contestants.items():
        try:
            calls = [contestant.bind(tensors) for tensors in sets]
            results[name].failure = find_fault(calls[0], first[row.output], contestant.reference(first))
        except TilecError as error:
            results[name].failure = str(error)
        if not results[name].failure:
            runners[name] = calls
    times = race(runners)
    peer = times.get(next(iter(row.contestants)))
    for name, time in times.items():
        result = results[name]
        result.microseconds, result.rate, result.ratio = time, row.work / time, peer and peer / time
    return list(results.values())


def run(rows: Iterable[Row], json_path: Path | None) -> int:
    """Prints a line for each contestant of each row. Returns 1 if any failed."""
    torch.manual_seed(0)
    torch.cuda.set_stream(torch.cuda.Stream())
    device = torch.cuda.get_device_name()
    print(device, "| torch", torch.__version__, flush=True)
    results: list[Result] = []
    for row in rows:
        print(row.name, flush=True)
        width = max(map(len, row.contestants))
        for result in measure(row):
            figures = f"FAILED: {result.failure}"
            if not result.failure:
                figures = f"{result.microseconds:9.1f} us {result.rate:7.1f} {row.unit}  {result.ratio or 0:.3f}x"
            print(f"  {result.contestant:{width}} {figures}", flush=True)
            results.append(result)
        torch.cuda.empty_cache()
        if json_path:
            json_path.write_text(json.dumps({"device": device, "results": list(map(asdict, results))}, indent=1))
    return int(any(result.failure for result in results))
