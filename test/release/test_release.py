"""Checks the wheels that `make wheel` left in dist/, and an install from git, as a user would meet them."""

import email
import platform
import re
import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
TAGS = ["cp310-cp310", "cp311-cp311", "cp312-abi3"]
SYSTEM_LIBRARIES = re.compile(r"lib(c|dl|gcc_s|m|pthread|rt)\.so\.\d|ld-linux.*")
NOTICES = {
    "cli11": "Redistribution and use",
    "dlpack": "Apache License",
    "fmt": "Permission is hereby granted",
    "libstdc++": "GCC RUNTIME LIBRARY EXCEPTION",
    "llvm": "LLVM Exceptions",
    "mlir": "LLVM Exceptions",
    "nanobind": "Redistribution and use",
    "robin-map": "Permission is hereby granted",
    "zlib": "Mark Adler",
    "zstd": "Zstandard",
}

README = re.search(r"```py\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
README_CHECKS = """
torch.testing.assert_close(c, a @ b, rtol=2e-2, atol=1e-2)
expected = torch.nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True)
torch.testing.assert_close(o, expected, rtol=2e-2, atol=2e-2)
"""
# On the simulator, erf needs libdevice.
NUMPY = '''
import math, numpy, tilec
a = numpy.arange(64 * 64).reshape(64, 64).astype("f2") % 3
x = numpy.linspace(-2, 2, 100)
source = """
@kernel
def f(x: Tensor[f64, N], y: Out[f64, N]):
    for i in grid(tiles(N, 128)):
        y[i] = erf(x[i])
"""
for simulate in (False, True):
    numpy.testing.assert_equal(tilec.load("examples/matmul.tile", simulate=simulate).matmul(a, a), a @ a)
    numpy.testing.assert_allclose(tilec.compile(source, simulate=simulate)(x), [math.erf(each) for each in x])
'''


def read_output(*command, **options):
    return subprocess.check_output(command, text=True, **options)


def fetch(*what):
    return Path(read_output(ROOT / "tools" / "fetch.sh", *what).strip())


def find_wheel(tag):
    (wheel,) = ROOT.glob(f"dist/tilec-*-{tag}-manylinux_2_28_{platform.machine()}.whl")
    return wheel


class User:
    """A new virtual environment, in a folder that has only the examples."""

    def __init__(self, folder, python):
        self.folder, self.programs = folder, folder / "venv" / "bin"
        self.package = folder / "venv" / "lib" / f"python{python}" / "site-packages" / "tilec"
        read_output(fetch("python", python) / "bin" / "python3", "-m", "venv", folder / "venv")
        shutil.copytree(ROOT / "examples", folder / "examples")

    def install(self, *packages):
        read_output(self.programs / "pip", "install", "--no-compile", *packages)

    def run(self, *command):
        return read_output(*command, cwd=self.folder, env={"PATH": str(self.programs), "HOME": self.folder})


@pytest.fixture
def user(tmp_path, python):
    yield User(tmp_path, python)
    shutil.rmtree(tmp_path)  # PyTorch takes gigabytes.


def check_binaries(package):
    binaries = [*package.glob("_native.*.so"), *package.glob("lib/*.so"), *package.glob("bin/*")]
    assert len(binaries) == 4
    readelf = fetch("toolchain") / "bin" / "llvm-readelf"
    for binary in binaries:
        text = read_output(readelf, "--dynamic", "--version-info", binary)
        needed = set(re.findall(r"Shared library: \[(.*)\]", text)) - {"libtilec.so"}
        assert needed and all(map(SYSTEM_LIBRARIES.fullmatch, needed)), (binary, needed)
        assert max(map(int, re.findall(r"GLIBC_2\.(\d+)", text))) <= 28, binary
        folders = [each for path in re.findall(r"Library r\w*path: \[(.*)\]", text) for each in path.split(":")]
        assert all(each.startswith("$ORIGIN") for each in folders), (binary, folders)


@pytest.mark.parametrize("tag", TAGS)
def test_a_wheel_needs_only_glibc_2_28(tag, tmp_path):
    zipfile.ZipFile(find_wheel(tag)).extractall(tmp_path)
    check_binaries(tmp_path / "tilec")


def test_the_wheels_share_one_compiler():
    assert len({zipfile.ZipFile(find_wheel(tag)).getinfo("tilec/lib/libtilec.so").CRC for tag in TAGS}) == 1


@pytest.mark.parametrize("tag", TAGS)
def test_a_wheel_has_its_metadata_and_notices(tag):
    (info,) = [each for each in zipfile.Path(find_wheel(tag)).iterdir() if each.name.endswith(".dist-info")]
    metadata = email.message_from_string((info / "METADATA").read_text())
    assert all(metadata[key] for key in ("Summary", "Keywords", "Classifier", "Requires-Python", "Requires-Dist"))
    assert metadata.get_payload().startswith("# tilec")
    for name, words in NOTICES.items():
        assert any(words in each.read_text() for each in (info / "licenses" / name).iterdir() if each.is_file()), name


@pytest.mark.parametrize("python", ["3.11"])
def test_a_wheel_alone_is_enough_for_numpy_and_the_command(user):
    user.install(find_wheel("cp311-cp311"))
    user.run("python3", "-c", NUMPY)
    assert "HGMMA" in user.run("tilec", "compile", "examples/matmul.tile", "T=bf16", "--emit", "sass")

    (loader,) = fetch("toolchain").glob("*/sysroot/lib64/ld-2.28.so")
    assert "stable release version 2.28" in user.run(loader, loader.parent / "libc.so.6")
    libraries = f"{loader.parent}:{fetch('toolchain') / 'lib'}"  # NumPy needs a libstdc++ that suits that glibc.
    user.run(loader, "--library-path", libraries, user.programs / "python3", "-c", NUMPY)


@pytest.mark.parametrize(
    ("python", "tag", "torch"), [("3.10", "cp310-cp310", "torch==2.14.1"), ("3.15", "cp312-abi3", "torch==2.16.0")]
)
def test_a_wheel_runs_the_readme(user, tag, torch):
    user.install(find_wheel(tag), torch)
    user.run("python3", "-c", README + README_CHECKS + NUMPY)


@pytest.mark.parametrize("python", ["3.14"])
def test_an_install_from_git_runs_the_readme(user):
    user.install(f"git+{ROOT.as_uri()}", "torch==2.16.0")
    check_binaries(user.package)
    user.run("python3", "-c", README + README_CHECKS + NUMPY)
