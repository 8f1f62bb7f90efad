#!/usr/bin/env bash
# Fetches one thing that a wheel's build needs into the user's cache, and prints its folder.
#
#   toolchain        clang, LLVM, MLIR, the C++ libraries and glibc 2.28
#   python VERSION   such as 3.10, or 3.14t without the GIL
#   auditwheel
set -euo pipefail
root=${XDG_CACHE_HOME:-$HOME/.cache}/tilec-build
source "$(dirname "$0")/conda.sh"
mkdir -p "$root"
exec 9>"$root/lock" && flock 9

# Fills the folder $1 with the packages that follow.
fill() {
  is_current "$@" && return
  conda_install "$@"
  mark_current "$@"
}

folder=$1${2:-}
case $1 in
  toolchain) install_toolchain "$folder" ;;
  python) fill "$folder" "python=${2%t}" "python_abi=${2%t}=*_cp${2/./}" "$pip_package" ;;
  auditwheel)
    packages=(auditwheel==6.8.2 patchelf==0.19.3.0)
    if ! is_current "$folder" "${packages[@]}"; then
      conda_install "$folder" python=3.12 "$pip_package"
      pip_install "$folder" "${packages[@]}"
      mark_current "$folder" "${packages[@]}"
    fi
    ;;
  *) say "cannot fetch '$1'" && exit 1 ;;
esac
echo "$root/$folder"
