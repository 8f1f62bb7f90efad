#!/usr/bin/env bash
# Installs whatever tilec's build, tests and linters need and this machine lacks.
#
#   LLVM, MLIR and C++ libraries   apt if it has the right versions and we may use it, else conda-forge in .deps/conda
#   NumPy and the linters          .deps/venv
#   PyTorch for the CPU, pytest,   conda-forge in .deps/python, as PyPI's PyTorch needs gigabytes of CUDA
#   Neovim, Node.js
#   transformers, nanobind,        PyPI in .deps/python
#   peft, JAX, Matplotlib, pyright,
#   pytest-lsp
#   Triton, Liger, fla             PyPI in .deps/triton, apart because PyTorch acts otherwise where it finds Triton
#   ptxas, libdevice, nvdisasm     the CUDA Toolkit's, else NVIDIA's wheels in .deps/cuda
#   ROCm's device library          conda-forge in .deps/rocm
#
# --compiler-only leaves out .deps/python, .deps/triton and .deps/rocm. TILEC_PACKAGES=conda leaves apt alone.
set -euo pipefail
cd "$(dirname "$0")/.."
root=$PWD/.deps
source tools/conda.sh
source tools/apt.sh

# Beside the toolchain. The tests of emitted C, and torch.compile, call `cc` and `g++`.
conda_packages=(
  "clangdev=$llvm_version" cmake=4.4.4 gtest=1.18.0 "gxx=$gcc_version" lit=22.1.1 ninja=1.13.2 python=3.14
)
python_packages=(mypy==2.5.0 numpy==2.4.6 ruff==0.17.8)
package_test_packages=(nodejs=26.10.0 numpy=2.5.4 nvim=0.12.0 "$pip_package" pytest=9.1.1 python=3.12 pytorch-cpu=2.13.0)
package_pypi_packages=(jax==0.12.2 matplotlib==3.11.2 nanobind==2.15.0 peft==0.22.0 pyright==1.1.414 pytest-lsp==1.0.1 transformers==5.17.0)
triton_packages=(einops==0.8.2 fla-core==0.6.2 liger-kernel==0.8.7 triton==3.7.1)
# Cubins from this ptxas load on any driver for CUDA 13.
ptxas_packages=(nvidia-cuda-nvcc==13.0.88 nvidia-nvvm==13.0.88)
nvdisasm_package=nvidia-cuda-nvdisasm==13.5.76
rocm_library=(rocm-device-libs 6.4.3)

install_with_conda() {
  # The venv's Python, and the compiler that a build folder remembers, are about to change.
  is_current conda "${toolchain_packages[@]}" "${conda_packages[@]}" ||
    rm -rf "$root/venv" build{,-sanitize,-wheel-test}/{CMakeCache.txt,CMakeFiles,build.ninja}
  install_toolchain conda "${conda_packages[@]}"
}

install_python_packages() {
  is_current venv "${python_packages[@]}" && return
  "$1" -m venv "$root/venv"
  pip_install venv "${python_packages[@]}"
  mark_current venv "${python_packages[@]}"
}

install_pytorch() {
  is_current python "${package_test_packages[@]}" "${package_pypi_packages[@]}" && return
  conda_install python "${package_test_packages[@]}"
  pip_install python "${package_pypi_packages[@]}"
  mark_current python "${package_test_packages[@]}" "${package_pypi_packages[@]}"
}

install_triton() {
  is_current triton "${triton_packages[@]}" && return
  rm -rf "$root/triton" && mkdir "$root/triton"
  pip_install python --no-deps --target "$root/triton" "${triton_packages[@]}"
  mark_current triton "${triton_packages[@]}"
}

# It is bitcode for the GPU, and so suits any host.
install_rocm_library() {
  is_current rocm "${rocm_library[@]}" && return
  rm -rf "$root/rocm"
  install_alone rocm "${rocm_library[@]}" --platform linux-64
  mark_current rocm "${rocm_library[@]}"
}

has_cuda_tool() {
  has "$1" || [[ -x ${CUDA_HOME:-/usr/local/cuda}/bin/$1 || -x $root/cuda/bin/$1 ]]
}

install_cuda_tools() {
  has_cuda_tool ptxas && has_cuda_tool nvdisasm && return
  local wheels=("$nvdisasm_package")
  has_cuda_tool ptxas || wheels+=("${ptxas_packages[@]}")
  rm -rf "$root/wheels"
  pip_install venv --no-deps --target "$root/wheels" "${wheels[@]}"
  rm -rf "$root/cuda"
  mv "$root"/wheels/nvidia/cu* "$root/cuda"
  rm -rf "$root/wheels"
}

mkdir -p "$root"
if install_with_apt; then
  install_python_packages /usr/bin/python3
else
  install_with_conda
  install_python_packages "$root/conda/bin/python3"
fi
if [[ ${1:-} != --compiler-only ]]; then
  install_pytorch
  install_triton
  install_rocm_library
fi
install_cuda_tools
