#!/usr/bin/env bash
# Installs whatever tilec's build, tests and linters need and this machine lacks.
#
#   LLVM, MLIR and C++ libraries   apt if it has them, else conda-forge in .deps/conda
#   NumPy and the linters          .deps/venv
#   PyTorch for the CPU, pytest    conda-forge in .deps/python, as PyPI's needs gigabytes of CUDA
#   transformers, nanobind,        PyPI in .deps/python
#   Matplotlib
#   ptxas, libdevice, nvdisasm     the CUDA Toolkit's, else NVIDIA's wheels in .deps/cuda
#
# --compiler-only leaves out .deps/python. TILEC_PACKAGES=conda leaves apt alone.
set -euo pipefail
cd "$(dirname "$0")/.."
deps=$PWD/.deps

apt_packages=(
  ccache clang-22 clang-format-22 clang-tidy-22 cmake g++ libclang-22-dev libclang-rt-22-dev
  libcli11-dev libdlpack-dev libfmt-dev libgtest-dev libmlir-22-dev libzstd-dev lld-22
  llvm-22-dev llvm-22-tools mlir-22-tools ninja-build python3 python3-venv zlib1g-dev
)
conda_packages=(
  ccache clang-tools=22 clangdev=22 clangxx=22 cli11 cmake compiler-rt=22 dlpack fmt gtest
  libxml2-devel lit=22 lld=22 llvmdev=22 mlir=22 ninja pip python zlib zstd
)
python_packages=(mypy==2.5.0 'numpy>=2,<3' ruff==0.17.8)
package_test_packages=(pip pytest python=3.12 pytorch-cpu=2.13)
package_pypi_packages=('matplotlib==3.11.*' nanobind==2.15.0 'transformers==5.17.*')
# Cubins from this ptxas load on any driver for CUDA 13.
cuda_version='13.0.*'

say() { echo "setup: $*" >&2; }
has() { command -v "$1" >/dev/null; }

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# Whether the folder $1 in .deps was last filled from the list that follows.
is_current() { [[ -f $deps/$1/.installed && $(<"$deps/$1/.installed") == "${*:2}" ]]; }
mark_current() { echo "${*:2}" >"$deps/$1/.installed"; }

# Returns 1 if apt is not the way on this machine.
install_with_apt() {
  [[ ${TILEC_PACKAGES:-} != conda && ! -d $deps/conda ]] && has apt-get || return 1
  local package missing=()
  for package in "${apt_packages[@]}"; do
    [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || has sudo || return 1
  say "asking apt for ${missing[*]}"
  as_root apt-get update -qq || true
  apt-get install --simulate "${missing[@]}" &>/dev/null || return 1
  as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq --no-install-recommends "${missing[@]}" >/dev/null || exit
}

find_micromamba() {
  command -v micromamba && return
  if [[ ! -x $deps/micromamba ]]; then
    say "downloading micromamba into .deps"
    local platform=linux-64
    [[ $(uname -m) != aarch64 ]] || platform=linux-aarch64
    curl -fsSL -o "$deps/micromamba.part" \
      "https://github.com/mamba-org/micromamba-releases/releases/latest/download/micromamba-$platform" ||
      { say "cannot download micromamba; put it on PATH and try again" && exit 1; }
    chmod +x "$deps/micromamba.part"
    mv "$deps/micromamba.part" "$deps/micromamba"
  fi
  echo "$deps/micromamba"
}

# Makes the folder $1 in .deps anew, with the packages that follow.
create_conda_folder() {
  local micromamba
  micromamba=$(find_micromamba)
  say "installing from conda-forge into .deps/$1: ${*:2}"
  rm -rf "${deps:?}/$1"
  "$micromamba" create --quiet --yes --prefix "$deps/$1" --root-prefix "$deps/mamba" \
    --override-channels --channel conda-forge "${@:2}"
}

install_with_conda() {
  is_current conda "${conda_packages[@]}" && return
  rm -rf "$deps/venv"
  create_conda_folder conda "${conda_packages[@]}"
  mark_current conda "${conda_packages[@]}"
}

# Runs pip for the Python of the folder $1 in .deps.
pip_install() {
  PIP_ROOT_USER_ACTION=ignore "$deps/$1/bin/python3" -m pip install --quiet --disable-pip-version-check "${@:2}"
}

install_python_packages() {
  is_current venv "${python_packages[@]}" && return
  say "installing from PyPI into .deps/venv: ${python_packages[*]}"
  "$1" -m venv --clear "$deps/venv"
  pip_install venv "${python_packages[@]}"
  mark_current venv "${python_packages[@]}"
}

install_pytorch() {
  is_current python "${package_test_packages[@]}" "${package_pypi_packages[@]}" && return
  create_conda_folder python "${package_test_packages[@]}"
  pip_install python "${package_pypi_packages[@]}"
  mark_current python "${package_test_packages[@]}" "${package_pypi_packages[@]}"
}

has_cuda_tool() {
  has "$1" || [[ -x ${CUDA_HOME:-/usr/local/cuda}/bin/$1 || -x $deps/cuda/bin/$1 ]]
}

install_cuda_tools() {
  has_cuda_tool ptxas && has_cuda_tool nvdisasm && return
  local wheels=(nvidia-cuda-nvdisasm)
  has_cuda_tool ptxas || wheels+=("nvidia-cuda-nvcc==$cuda_version" "nvidia-nvvm==$cuda_version")
  say "installing NVIDIA's wheels into .deps/cuda: ${wheels[*]}"
  rm -rf "$deps/wheels"
  pip_install venv --no-deps --target "$deps/wheels" "${wheels[@]}"
  rm -rf "$deps/cuda"
  mv "$deps"/wheels/nvidia/cu* "$deps/cuda"
  rm -rf "$deps/wheels"
}

mkdir -p "$deps"
if install_with_apt; then
  install_python_packages /usr/bin/python3
else
  install_with_conda
  install_python_packages "$deps/conda/bin/python3"
fi
[[ ${1:-} == --compiler-only ]] || install_pytorch
install_cuda_tools
