"""The Llama example's exported step, run from C."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
import torch
from test_llama import EXAMPLE, llama, load, save

from tilec import _native

LIBRARIES = Path(_native.__file__).parents[2] / "lib"
CUDA = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))
PROMPT = [17, 4, 99, 0]

pytestmark = pytest.mark.skipif(not (LIBRARIES / "libtilec.so").exists(), reason="needs a checkout's build")


def export(checkpoint, folder, *words):
    import export

    export.main([str(checkpoint), str(folder), "--device", "cpu", "--capacity", "70", *words])


def build(folder, device, *flags):
    sources = EXAMPLE / "c" / "decode.c", EXAMPLE / "c" / f"{device}.c", folder / "engine.c"
    includes = f"-I{EXAMPLE / 'c'}", f"-I{EXAMPLE.parents[1] / 'include'}"
    includes += (f"-idirafter{EXAMPLE.parents[1] / '.deps' / 'conda' / 'include'}",)
    warnings = "-std=c11", "-Wall", "-Wextra", "-Wconversion", "-Werror"
    links = f"-L{LIBRARIES}", f"-Wl,-rpath,{LIBRARIES}", "-Wl,--allow-shlib-undefined"
    subprocess.run(["cc", *warnings, *includes, *sources, *links, *flags, "-o", folder / device], check=True)


def decode(folder, *words, program="simulator", **variables):
    command = [folder / program, folder, *map(str, words)]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | variables, check=False)


def continue_in_python(checkpoint, form, steps, **sampling):
    return [each[0] for each in llama.Batch(load(checkpoint, form), [PROMPT], steps, **sampling)]


@pytest.fixture(scope="module")
def engine(tmp_path_factory):
    checkpoint, folder = tmp_path_factory.mktemp("checkpoint"), tmp_path_factory.mktemp("engine")
    save(checkpoint)
    export(checkpoint, folder)
    build(folder, "simulator", "-ltilec")
    return checkpoint, folder


def test_it_gives_the_tokens_of_python(engine):
    checkpoint, folder = engine
    assert list(map(int, decode(folder, 5, *PROMPT).stdout.split())) == continue_in_python(checkpoint, "bf16", 5)
    assert len(list(folder.glob("*.tilebin"))) < (folder / "engine.c").read_text().count("/*")


@pytest.mark.parametrize(("kind", "form"), [("qwen3", "fp8"), ("llama", "int4")])
def test_it_samples_as_python_does_and_stops(tmp_path, kind, form):
    save(tmp_path, kind, num_hidden_layers=1, head_dim=16)
    wanted = continue_in_python(tmp_path, form, 4, temperature=0.75, seed=3, top_k=20)
    (tmp_path / "generation_config.json").write_text(f'{{"eos_token_id": {wanted[3]}}}')
    export(tmp_path, tmp_path, "--weights", form, "--temperature", "0.75", "--seed", "3", "--top-k", "20")
    build(tmp_path, "simulator", "-ltilec")
    assert list(map(int, decode(tmp_path, 9, *PROMPT).stdout.split())) == wanted[: wanted.index(wanted[3])]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([5], "give the engine's folder"),
        ([5, 100], "a token must be from 0 to 99, not '100'"),
        ([5, "7x"], "a token must be from 0 to 99, not '7x'"),
        ([69, 1, 2], "the count of tokens to add must be from 0 to 68, not '69'"),
        ([0] + [1] * 71, "the engine holds only 70 tokens"),
    ],
)
def test_bad_arguments(engine, words, message):
    done = decode(engine[1], *words)
    assert done.returncode == 1 and message in done.stderr


def test_weights_of_another_size(engine, tmp_path):
    folder = shutil.copytree(engine[1], tmp_path / "engine")
    weights = (folder / "weights.bin").read_bytes()
    for damaged in (weights[:-1], weights + b"!"):
        (folder / "weights.bin").write_bytes(damaged)
        assert f"lacks the {len(weights)} bytes" in decode(folder, 1, 1).stderr


def test_the_runtime_alone_drives_a_gpu(engine):
    """The stand-in for the driver checks each call, and runs nothing. So the tokens stay zeros."""
    headers = CUDA / "include"
    if not (headers / "cuda.h").exists():
        pytest.skip("needs the CUDA Toolkit's header")
    stand_in = LIBRARIES.parent / "stand-in"
    build(engine[1], "cuda", "-isystem", headers, "-ltilec-runtime", stand_in / "libcuda.so.1")
    done = decode(engine[1], 3, *PROMPT, program="cuda", LD_LIBRARY_PATH=str(stand_in))
    assert (done.stdout, done.stderr) == ("0\n0\n0\n", "")


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize(("kind", "form"), [("llama", "bf16"), ("qwen3", "fp8"), ("llama", "int4")])
def test_it_gives_the_tokens_of_python_on_cuda(tmp_path, kind, form):
    import export

    save(tmp_path, kind)
    sampling = {"temperature": 0.75, "seed": 3, "top_k": 20}
    wanted = [each[0] for each in llama.Batch(load(tmp_path, form, "cuda"), [PROMPT], 30, **sampling)]
    export.main([str(tmp_path), str(tmp_path), "--weights", form, "--temperature=0.75", "--seed=3", "--top-k=20"])
    build(tmp_path, "cuda", "-isystem", CUDA / "include", f"-L{CUDA / 'lib64' / 'stubs'}", "-ltilec", "-lcuda")
    assert list(map(int, decode(tmp_path, 30, *PROMPT, program="cuda").stdout.split())) == wanted
