"""Spoils a valid kernel or its command line a little."""

import random
import re

from program import TYPES

TOKEN = re.compile(r"\w+(?:\.\d+)?|[-+*/%<>=!&|^~@]+|\S")
NUMBERS = ["0", "1", "-1", "3", "257", "0.5", "1e400", str(2**31), str(2**63 - 1), str(-(2**63)), str(2**64)]
ODDITIES = ["None", "True", '"text"', "()", "[]", "(1, 2)", "nan", "grid", "sum", "lambda: 0", ":", "..."]


def spoil(draw, text):
    """Replaces or deletes a token. Most replacements are of the same kind, so that they get past the parser."""
    tokens = list(TOKEN.finditer(text))
    old = draw.choice([token for token in tokens if token[0][0].isalnum()] if draw.random() < 0.8 else tokens)
    if draw.random() < 0.25:
        choices = ["", *NUMBERS, *ODDITIES]
    elif old[0] in TYPES:
        choices = TYPES
    elif old[0][0].isdigit():
        choices = NUMBERS
    else:
        choices = [token[0] for token in tokens if token[0][0].isalpha() == old[0][0].isalpha()]
    return text[: old.start()] + draw.choice(choices) + text[old.end() :]


def mutate(seed, source, words):
    draw, words = random.Random(seed), list(words)
    kind = draw.choices(["token", "line", "word", "schedule"], [12, 2, 2, 1])[0]
    if kind == "token":
        source = spoil(draw, source)
    elif kind == "line":
        lines = source.splitlines(keepends=True)
        lines.insert(draw.randrange(len(lines)), lines.pop(draw.randrange(len(lines))))
        source = "".join(lines)
    elif kind == "word":
        at = draw.randrange(len(words))
        words[at] = spoil(draw, words[at])
    else:
        key = draw.choice(["warps", "stages", "cluster", "persistent"])
        words = [word for word in words if not word.startswith("--schedule")]
        words += [f"--schedule={key}={draw.choice([*NUMBERS, '5', '16', '32', '64'])}"]
    return source, words
