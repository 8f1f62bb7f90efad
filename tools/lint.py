#!/usr/bin/env python3
"""Runs clang-format, clang-tidy, ruff and mypy over the checkout, or over the files given."""

import argparse
import hashlib
import json
import os
import shlex
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build"
TIDY_PLUGIN = BUILD / "lib" / "libTileTidyPlugin.so"
# An empty file here, named by a hash of all that clang-tidy read, records that it found nothing.
CLEAN_VERDICTS = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tilec-lint"


def find_clang_tool(name: str) -> str:
    return shutil.which(f"{name}-22") or name


def read_output(*command: str | Path, folder: Path = ROOT) -> str:
    return subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, text=True, check=True).stdout


def passes(*command: str | Path) -> bool:
    return subprocess.run(command, cwd=ROOT, check=False).returncode == 0


def list_files() -> list[Path]:
    names = read_output("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0")
    return [ROOT / name for name in names if (ROOT / name).is_file()]


@cache
def hash_file(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


@cache
def describe_tidy() -> str:
    return read_output(find_clang_tool("clang-tidy"), "--version") + hash_file(ROOT / ".clang-tidy")


def find_verdict(command: list[str]) -> Path:
    """Where the verdict for a compile command is kept. It is the same for every checkout."""
    command = [*command[: command.index("-o")], command[-1]]  # without "-o OBJECT -c"
    rule = read_output(*command, "-M", folder=BUILD)
    inputs = sorted({BUILD / name for name in shlex.split(rule.replace("\\\n", ""))[1:]})
    text = describe_tidy() + shlex.join(command) + "".join(map(hash_file, inputs))
    return CLEAN_VERDICTS / hashlib.sha256(text.replace(str(ROOT), "").encode()).hexdigest()


def is_tidy(source: Path, command: list[str]) -> bool:
    verdict = find_verdict(command)
    if verdict.exists():
        return True
    tidy = [find_clang_tool("clang-tidy"), "--quiet", f"--load={TIDY_PLUGIN}", f"-p={BUILD}", str(source)]
    done = subprocess.run(tidy, capture_output=True, text=True, check=False)
    if done.returncode:
        print(done.stdout or done.stderr, end="", flush=True)
        return False
    verdict.touch()
    return True


def are_tidy(sources: list[Path]) -> bool:
    if not passes("cmake", "--build", BUILD, "--target", "TileMlir", "TileGenerated", "TileTidyPlugin"):
        return False
    CLEAN_VERDICTS.mkdir(parents=True, exist_ok=True)
    entries = json.loads((BUILD / "compile_commands.json").read_text())
    commands = {Path(entry["file"]): shlex.split(entry["command"]) for entry in entries}
    built = [source for source in sources if source in commands]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return all(list(pool.map(lambda source: is_tidy(source, commands[source]), built)))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=lambda name: Path(name).resolve())
    parser.add_argument("--format", action="store_true", help="only format the files, in place")
    args = parser.parse_args()

    files = args.files or list_files()
    cpp = [path for path in files if path.suffix in (".cpp", ".h")]
    python = [path for path in files if path.suffix in (".py", ".pyi")]
    # A module's stub stands for it.
    typed = [path for path in python if not path.is_relative_to(ROOT / "test") and not Path(f"{path}i").exists()]
    clang_format, ruff = find_clang_tool("clang-format"), (sys.executable, "-m", "ruff", "--quiet")
    if args.format:
        verdicts = {
            "clang-format": not cpp or passes(clang_format, "-i", *cpp),
            "ruff format": not python or passes(*ruff, "format", *python),
        }
    else:
        verdicts = {
            "clang-format": not cpp or passes(clang_format, "--dry-run", "--Werror", *cpp),
            "ruff format": not python or passes(*ruff, "format", "--check", *python),
            "ruff check": not python or passes(*ruff, "check", *python),
            "mypy": not typed or passes(sys.executable, "-m", "mypy", "--no-error-summary", *typed),
            "clang-tidy": not cpp or are_tidy(cpp),
        }
    for name, clean in verdicts.items():
        print(f"{name}: {'ok' if clean else 'FAILED'}")
    return 0 if all(verdicts.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
