"""Makes a failing kernel smaller by taking statements away."""

import re
from dataclasses import replace

from program import NEEDED, list_names


def get_indent(line):
    return len(line) - len(line.lstrip())


def list_defined(line):
    match = re.match(r" *(?:for (.*?) in |(\w+) = )", line)
    return set(list_names(match[1] or match[2])) if match else set()


def remove(lines, index):
    """`lines` without a statement, those that need its values, and any block that leaves empty."""
    local = set().union(*map(list_defined, lines))
    kept, defined, skipped_indent = [], set(), None
    for i, line in enumerate(lines):
        if skipped_indent is not None and get_indent(line) > skipped_indent:
            continue
        needs = set(list_names(line)) & local - list_defined(line)
        skipped_indent = get_indent(line) if i == index or needs - defined else None
        if skipped_indent is None:
            kept.append(line)
            defined |= list_defined(line)
    for i in reversed(range(len(kept))):
        if kept[i].endswith(":") and (i + 1 == len(kept) or get_indent(kept[i + 1]) <= get_indent(kept[i])):
            del kept[i]
    return kept


def shrink(program, still_fails):
    if program.schedule and still_fails(replace(program, schedule=[])):
        program = replace(program, schedule=[])
    index = len(program.lines)
    while (index := min(index, len(program.lines)) - 1) >= 0:
        if program.lines[index].endswith(NEEDED):
            continue
        smaller = replace(program, lines=remove(program.lines, index))
        if smaller.lines and still_fails(smaller):
            program = smaller
    return program
