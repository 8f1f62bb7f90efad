"""Builds a wheel, and uses it from a folder outside the checkout. test/release has the real ones."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]

USER = """
import numpy, tilec
assert "site" in tilec.__file__
a = numpy.arange(64 * 64).reshape(64, 64).astype("f2") % 3
for options in ({}, {"simulate": True}):
    print(numpy.array_equal(tilec.load("matmul.tile", **options).matmul(a, a), a @ a))
"""


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    # With the compiler and the flags of `make build`, so that ccache has nearly everything.
    preset = "conda" if (ROOT / ".deps" / "conda").is_dir() else "default"
    settings = [f"-Ccmake.args=--preset={preset}", "-Ccmake.build-type=", "-Cbuild-dir=build-wheel-test"]
    subprocess.run([*PIP, "wheel", "--no-deps", *settings, "--wheel-dir", folder, ROOT], check=True)
    (path,) = folder.iterdir()
    return path


def test_it_has_one_compiler_and_its_types_and_suits_later_pythons(wheel):
    sizes = {each.filename: each.file_size for each in zipfile.ZipFile(wheel).infolist()}
    assert "-cp312-abi3-" in wheel.name
    assert {"tilec/_native.abi3.so", "tilec/_native.pyi", "tilec/py.typed"} <= sizes.keys()
    large = {name for name, size in sizes.items() if size > 2**21}
    assert large == {"tilec/lib/libtilec.so", "tilec/lib/tilec-amdgpu"}


def test_the_package_and_the_command_run_the_matmul(wheel, tmp_path):
    subprocess.run([*PIP, "install", "--no-deps", "--target", tmp_path / "site", wheel], check=True)
    (tmp_path / "matmul.tile").write_text((ROOT / "examples" / "matmul.tile").read_text())

    def run(*command):
        variables = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
        return subprocess.check_output(command, cwd=tmp_path, env=variables, text=True)

    assert run(sys.executable, "-c", USER).split() == ["True", "True"]
    assert "wgmma" in run("site/bin/tilec", "compile", "matmul.tile", "T=bf16", "--emit", "ptx")
    assert "v_mfma" in run("site/bin/tilec", "compile", "matmul.tile", "T=bf16", "--emit=ptx", "--target=gfx942")
    version = run(sys.executable, "-c", "import tilec; print(tilec.__version__)").strip()
    assert wheel.name.startswith(f"tilec-{version}-")
