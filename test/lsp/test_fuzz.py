"""Seeded streams of edits, requests and broken messages. `LSP_FUZZ_STEPS` makes them longer."""

import json
import os
import random
import subprocess
from pathlib import Path

import pytest
from test_python_files import with_statement

ROOT = Path(__file__).resolve().parents[2]
STEPS = int(os.environ.get("LSP_FUZZ_STEPS", "300"))
SEEDS = [ROOT / "examples/attention.tile", ROOT / "stdlib/norms.tile", ROOT / "stdlib/sorting.tile"]
SCRAPS = [
    *"()[]{}:,.=@#'\"\\\n\t\r\0 é🙂\ufeff",
    '"""',
    "def ",
    "from ",
    " import ",
    "lambda ",
    "@kernel\n",
    "tl.",
    "std.",
]
SCRAPS += ["# tilec: T=", '\n#line 1 "x" 9\n', "\n    ", " as ", "*"]
METHODS = (
    "hover definition references prepareRename rename completion signatureHelp documentSymbol codeAction inlayHint"
)
JUNK = [None, True, -1, 2**31 - 1, 2**63, 0.5, "", "\ud83d", [], {}, [[]], {"line": -5}, {"uri": 3}]


def frame(body):
    return b"Content-Length: %d\r\n\r\n%s" % (len(body), body)


def encode(method, params=None, **members):
    return json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **members}).encode()


def edit(rng, text):
    start = rng.randrange(len(text) + 1)
    end = start + rng.choice([0, 0, 1, 5, 80])
    other = rng.randrange(len(text) + 1)
    return text[:start] + rng.choice(["", rng.choice(SCRAPS), text[other : other + 20]]) + text[end:], start


def spoil(rng, value):
    if isinstance(value, dict) and value and rng.random() < 0.85:
        key = rng.choice(list(value))
        return value | {key: spoil(rng, value[key])}
    return rng.choice(JUNK)


def make_stream(rng, folder):
    """Yields bytes. Each header gives its body's true length, or there is no body."""
    originals = {(folder / path.name).as_uri(): path.read_text() for path in SEEDS}
    originals[(folder / "model.py").as_uri()] = with_statement("y[n] = std.activations.relu(tl.exp(v))")
    originals["untitled:1"] = (
        "from norms import rms_norm as f\nfrom model import *\n" + originals[next(iter(originals))]
    )
    texts = dict(originals)
    for step in range(STEPS):
        uri = rng.choice(list(texts))
        text, offset = edit(rng, texts[uri] if rng.random() < 0.8 else originals[uri])
        texts[uri], document = text, {"uri": uri, "version": step}
        position = {"line": text.count("\n", 0, offset), "character": offset - text.rfind("\n", 0, offset)}
        request = {"textDocument": document, "position": position, "newName": rng.choice(["q", "", *SCRAPS])}
        request["range"] = {"start": {"line": 0, "character": 0}, "end": position}
        notice = rng.choice(["didOpen", "didChange", "didChange", "didChange"]) if rng.random() < 0.97 else "didClose"
        change = {"textDocument": document | {"text": text}, "contentChanges": [{"text": text}]}
        for body in (
            encode(f"textDocument/{notice}", change),
            *(encode(f"textDocument/{each}", request, id=step) for each in rng.sample(METHODS.split(), 4)),
        ):
            yield frame(body)
            if rng.random() < 0.1:
                yield frame(json.dumps(spoil(rng, json.loads(body))).encode())
                yield frame(rng.choice([body[: rng.randrange(len(body))], rng.randbytes(40), b"[" * 100_000]))
                yield rng.choice([b"", b"Content-Length: x\r\n\r\n", b"Content-Length: 99999999999\r\n\r\n", b"?\n\n"])


@pytest.mark.parametrize("seed", range(4))
def test_nothing_kills_the_server(seed, tmp_path):
    stream = frame(encode("initialize", {"rootUri": tmp_path.as_uri()}, id="first"))
    stream += b"".join(make_stream(random.Random(seed), tmp_path))
    stream += frame(encode("shutdown", id="last")) + frame(encode("exit"))
    done = subprocess.run(["tilec", "lsp"], input=stream, capture_output=True, timeout=STEPS, check=False)
    assert done.returncode == 0, done.stderr[-2000:]
    replies = [json.loads(each.partition(b"\r\n\r\n")[2]) for each in done.stdout.split(b"Content-Length: ")[1:]]
    assert replies[-1] == {"jsonrpc": "2.0", "id": "last", "result": None}
    assert sum(bool(each.get("result")) for each in replies) > STEPS // 2


def test_it_ends_with_its_input():
    assert subprocess.run(["tilec", "lsp"], input=b"Content-Len", capture_output=True, timeout=60).returncode == 0
