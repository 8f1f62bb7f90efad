# What the other scripts need to install from conda-forge. They set `root`, the folder that all goes into.

case $(uname -sm) in
  'Linux x86_64') platform=linux-64 ;;
  'Linux aarch64') platform=linux-aarch64 ;;
  *) echo "tilec needs Linux on x86-64 or AArch64, not $(uname -sm)" >&2 && exit 1 ;;
esac

micromamba_version=2.9.0-0
pip_package=pip=26.2.1
llvm_version=22.1.0
gcc_version=14.3.0
# All that compiles libtilec or is linked into it, but for MLIR. The sysroot is the oldest glibc that it runs on.
toolchain_packages=(
  ccache=4.14 "clangxx=$llvm_version=default_cfg*" cli11=2.7.2 dlpack=1.3 fmt=12.2.0
  "libgcc-devel_$platform=$gcc_version" "libstdcxx-devel_$platform=$gcc_version" "lld=$llvm_version"
  "llvmdev=$llvm_version" "sysroot_$platform=2.28" zlib=1.3.2 zstd-static=1.5.7
)

say() { echo "setup: $*" >&2; }
has() { command -v "$1" >/dev/null; }

# Whether the folder $1 was last filled from the list that follows.
is_current() { [[ -f $root/$1/.installed && $(<"$root/$1/.installed") == "${*:2}" ]]; }
mark_current() { echo "${*:2}" >"$root/$1/.installed"; }

# Copies the address $1 to the file $2. A bare system has only one of these programs.
download() {
  if has curl; then
    curl -fsSL -o "$2" "$1"
  elif has wget; then
    wget -qO "$2" "$1"
  else
    python3 -c 'import sys, urllib.request; urllib.request.urlretrieve(*sys.argv[1:])' "$1" "$2"
  fi
}

run_micromamba() {
  local program=$root/micromamba
  if has micromamba; then
    program=micromamba
  elif [[ ! -x $program ]]; then
    say "downloading micromamba into $root"
    local releases=https://github.com/mamba-org/micromamba-releases/releases
    download "$releases/download/$micromamba_version/micromamba-$platform" "$program.part" ||
      { say "cannot download micromamba; put it on PATH and try again" && exit 1; }
    chmod +x "$program.part"
    mv "$program.part" "$program"
  fi
  # The packages stay here, as a wheel's notices are read from them.
  CONDA_PKGS_DIRS=$root/mamba/pkgs MAMBA_ROOT_PREFIX=$root/mamba \
    "$program" "$@" --override-channels --channel conda-forge
}

# Puts the packages that follow into the folder $1.
conda_install() {
  say "installing from conda-forge into $root/$1: ${*:2}"
  local verb=create
  [[ ! -d $root/$1/conda-meta ]] || verb=install
  run_micromamba "$verb" --yes --prefix "$root/$1" "${@:2}" >/dev/null
}

# Runs `pip install` for the Python of the folder $1.
pip_install() {
  say "installing from PyPI into $root/$1: ${*:2}"
  PIP_ROOT_USER_ACTION=ignore "$root/$1/bin/python3" -m pip install --quiet --disable-pip-version-check "${@:2}" >&2
}

# Puts version $3 of the package $2 into the folder $1, without its dependencies. Only a list of addresses is
# installed so. Options of the search may follow.
install_alone() {
  local list=$root/$1/$2.txt found
  found=$(run_micromamba search --json "$2==$3" "${@:4}")
  read_field() { sed -n "/\"$1\": /{s/.*\"$1\": \"\([^\"]*\)\".*/\1/p;q}" <<<"$found"; }
  [[ $(read_field url) ]] || { say "conda-forge has no $2 $3 for $platform" && exit 1; }
  mkdir -p "$root/$1/conda-meta"
  touch "$root/$1/conda-meta/history"
  printf '@EXPLICIT\n%s#%s\n' "$(read_field url)" "$(read_field sha256)" >"$list"
  conda_install "$1" --file "$list"
}

# tilec links MLIR's static archives. So it leaves out the dependency that holds the shared libraries, which
# is large and which some mirrors lack.
install_mlir() {
  local prefix=$root/$1 library
  install_alone "$1" mlir "$llvm_version"
  # MLIR's CMake package checks that each of its files exists.
  for library in $(grep -oh 'lib/lib[A-Za-z0-9_]*\.so[0-9.]*' "$prefix"/lib/cmake/mlir/MLIRTargets-*.cmake); do
    [[ -e $prefix/$library ]] || touch "$prefix/$library"
  done
}

# Makes the folder $1 anew, with the toolchain, MLIR and the packages that follow.
install_toolchain() {
  local packages=("${toolchain_packages[@]}" "${@:2}")
  is_current "$1" "${packages[@]}" && return
  rm -rf "${root:?}/$1"
  conda_install "$1" "${packages[@]}"
  install_mlir "$1"
  mark_current "$1" "${packages[@]}"
}
