#!/usr/bin/env bash
# Runs the package's tests at one end of the ranges that pyproject.toml declares.
#
#   test/versions/run.sh oldest|newest [pytest's arguments]
#
# Each end has its own Python in build/versions, of about 7 GB, since PyPI's PyTorch brings CUDA's libraries.
set -euo pipefail
cd "$(dirname "$0")/../.."

case ${1:-} in
oldest) python=python=3.10 choice=(--resolution lowest-direct) ptxas='nvidia-cuda-nvcc-cu12==12.0.76' ;;
newest) python=python choice=(--upgrade) ptxas=nvidia-cuda-nvcc ;;
*) echo "usage: $0 oldest|newest [pytest's arguments]" >&2 && exit 2 ;;
esac
home=$PWD/build/versions/$1
python3=$home/python/bin/python3

[[ -x $python3 ]] || PATH=$PATH:$PWD/.deps micromamba create --quiet --yes --prefix "$home/python" \
  --root-prefix "$home/mamba" --override-channels --channel conda-forge "$python" pip
"$python3" -m pip install --quiet --disable-pip-version-check --root-user-action ignore uv
pip() { "$python3" -m uv pip "$1" --python "$python3" "${@:2}"; }
pip install --quiet "${choice[@]}" --requirements pyproject.toml --extra jax --extra transformers
# CUDA's packages that PyTorch has pinned would hold ptxas back, so it has a folder of its own.
pip install --quiet --upgrade --no-deps --target "$home/cuda" "$ptxas"
pip install --quiet 'nanobind<3' matplotlib peft pytest

cmake -S test/versions -B "$home/package" -G Ninja --log-level WARNING \
  -DTILEC_BUILD="$PWD/build" -DPython_EXECUTABLE="$python3"
cmake --build "$home/package"

TILEC_PTXAS=$(find "$home/cuda" -name ptxas)
export TILEC_PTXAS PYTHONPATH=$home/package
"$python3" --version
pip freeze | grep -E '^(jax|numpy|torch|transformers)=='
"$TILEC_PTXAS" --version | grep release
exec "$python3" -m pytest -q --override-ini 'testpaths=test/python test/versions' "${@:2}"
