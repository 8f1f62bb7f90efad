#!/usr/bin/env bash
# Writes a release's wheels into dist/. libtilec compiles for the first, and ccache serves the others.
set -euo pipefail
cd "$(dirname "$0")/.."

# 3.12's wheel has the stable ABI, and suits every later Python.
versions=(3.10 3.11 3.12)

unchecked=$(mktemp -d)
trap 'rm -rf "$unchecked"' EXIT
for version in "${versions[@]}"; do
  python=$(tools/fetch.sh python "$version")
  "$python/bin/python3" -m pip wheel --no-deps --wheel-dir "$unchecked" .
done

# auditwheel refuses a wheel that needs more of the system than the tag allows.
auditwheel=$(tools/fetch.sh auditwheel)
rm -f dist/tilec-*.whl
PATH=$auditwheel/bin:$PATH auditwheel repair --plat "manylinux_2_28_$(uname -m)" --only-plat \
  --wheel-dir dist "$unchecked"/*.whl
