"""Runs the set-up scripts against stand-ins for the package managers."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
needs_dpkg = pytest.mark.skipif(not shutil.which("dpkg"), reason="dpkg compares the versions")

STAND_INS = {
    "id": 'echo "${USER_ID:-0}"',
    "sudo": 'test -z "$SUDO_REFUSES" && exec "$@"',
    "dpkg-query": "exit 1",
    "apt-get": 'test "$2" != "$APT_FAILS_AT"',
    "apt-cache": """
        case $2 in
          cmake) version=3.28.3-1 ;;
          g++) version=4:13.2.0-7 ;;
          libcli11-dev) version=${CLI11:-2.4.1+ds-1} ;;
          libdlpack-dev) version=0.6-1 ;;
          libfmt-dev) version=9.1.0+ds1-2 ;;
          libg*-dev) version=1.14.0-1 ;;
          python3) version=3.12.3-0 ;;
        esac
        echo "  Candidate: $version"
    """,
    # As on a mirror that lacks MLIR's shared libraries.
    "micromamba": """
        case $* in
          search*) printf '"sha256": "abc",\\n"url": "%s",\\n' "$MLIR_ADDRESS"; exit ;;
          *mlir=*) exit 1 ;;
        esac
        mkdir -p "$4/bin" "$4/conda-meta" "$4/lib/cmake/mlir"
        echo '"${_IMPORT_PREFIX}/lib/libMLIR.so.22.1"' >"$4/lib/cmake/mlir/MLIRTargets-release.cmake"
        cp "$(command -v python3)" "$4/bin"
    """,
    "python3": """
        case $* in
          '-m venv'*) mkdir -p "$3/bin" && cp "$0" "$3/bin" ;;
          *--target*) mkdir -p .deps/wheels/nvidia/cu13/bin
                      cp "$0" .deps/wheels/nvidia/cu13/bin/ptxas && cp "$0" .deps/wheels/nvidia/cu13/bin/nvdisasm ;;
        esac
    """,
}


@pytest.fixture
def run(tmp_path):
    """Runs a command in a copy of tools/. Gives its outcome, and the stand-ins' command lines."""
    shutil.copytree(ROOT / "tools", tmp_path / "tools")
    programs, log = tmp_path / "bin", tmp_path / "log"
    programs.mkdir()
    for name, script in STAND_INS.items():
        (programs / name).write_text(f'#!/bin/sh\necho {name} "$@" >>"{log}"\n{script}\n')
        (programs / name).chmod(0o755)

    def run(command, **variables):
        log.write_text("")
        defaults = {"PATH": f"{programs}:{os.defpath}", "HOME": tmp_path, "MLIR_ADDRESS": "file:///mlir.conda"}
        done = subprocess.run(
            ["bash", "-c", command], cwd=tmp_path, env=defaults | variables, capture_output=True, text=True
        )
        return done, log.read_text()

    return run


@needs_dpkg
@pytest.mark.parametrize("user", ["0", "1000"])
def test_apt_serves_root_and_a_user_with_sudo(run, user):
    done, log = run("root=.deps; source tools/conda.sh; source tools/apt.sh; install_with_apt", USER_ID=user)
    assert done.returncode == 0 and re.search(r"^apt-get install -qq .*libmlir-22-dev", log, re.MULTILINE)
    assert ("sudo" in log) == (user != "0")


@needs_dpkg
@pytest.mark.parametrize(
    "machine",
    [
        {"TILEC_PACKAGES": "conda"},
        {"USER_ID": "1000", "SUDO_REFUSES": "1"},
        {"APT_FAILS_AT": "--simulate"},
        {"CLI11": "1.9.1+ds-1"},
        {"CLI11": "3.0.0-1"},
    ],
    ids=str,
)
def test_conda_serves_where_apt_cannot(run, machine):
    done, log = run("tools/setup.sh --compiler-only", **machine)
    assert done.returncode == 0, done.stderr
    assert "micromamba create" in log and "apt-get install -qq" not in log
    assert ("CLI11" in machine) == ("apt's libcli11-dev is" in done.stderr)


@pytest.mark.parametrize(
    "command", ["tools/setup.sh", "tools/fetch.sh toolchain", "tools/fetch.sh python 3.10", "tools/fetch.sh auditwheel"]
)
def test_every_package_is_pinned_and_installed_once(run, command):
    done, log = run(command, TILEC_PACKAGES="conda")
    assert done.returncode == 0, done.stderr
    words = re.sub(r" --(prefix|file|channel|target) \S+| -\S+", "", log.replace("-m pip ", ""))
    packages = " ".join(re.findall(r" (?:create|install) (.*)", words)).split()
    assert packages and [each for each in packages if not re.search(r"=\d", each)] == []
    assert run(command, TILEC_PACKAGES="conda")[1] == ""


def test_mlir_comes_without_its_shared_libraries_into_the_cache(run, tmp_path):
    done, _ = run("tools/fetch.sh toolchain")
    toolchain = tmp_path / ".cache" / "tilec-build" / "toolchain"
    assert done.stdout == f"{toolchain}\n"
    assert (toolchain / "mlir.txt").read_text().split() == ["@EXPLICIT", "file:///mlir.conda#abc"]
    assert (toolchain / "lib" / "libMLIR.so.22.1").exists()


def test_a_failed_install_says_why_and_is_tried_again(run):
    done, _ = run("tools/fetch.sh toolchain", MLIR_ADDRESS="")
    assert done.returncode and "conda-forge has no mlir 22" in done.stderr
    assert "micromamba create" in run("tools/fetch.sh toolchain")[1]
