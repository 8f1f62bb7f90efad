# What setup.sh needs to install from apt. It comes after conda.sh.

# apt offers one version of each, so these are ranges: from Debian 12's, to the first past conda-forge's pin.
declare -A apt_ranges=(
  [cmake]='3.25 4.5' [g++]='4:12 4:15' [libcli11-dev]='2.1 2.8' [libdlpack-dev]='0.6 1.4' [libfmt-dev]='9.1 12.3'
  [libgmock-dev]='1.12 1.19' [libgtest-dev]='1.12 1.19' [python3]='3.11 3.15'
)
apt_packages=(
  "${!apt_ranges[@]}" ccache clang-22 clang-format-22 clang-tidy-22 libclang-22-dev libclang-rt-22-dev
  libmlir-22-dev libzstd-dev lld-22 llvm-22-dev llvm-22-tools mlir-22-tools ninja-build python3-venv zlib1g-dev
)

as_root() {
  if [[ $(id -u) == 0 ]]; then "$@"; else sudo "$@"; fi
}

find_installed_version() {
  dpkg-query -Wf '${db:Status-Status} ${Version}\n' "$1" 2>/dev/null | sed -n '1s/^installed //p' || true
}

# Whether the versions that are installed, or else that apt would install, are in their ranges.
apt_has_right_versions() {
  local package version first past
  for package in "${!apt_ranges[@]}"; do
    read -r first past <<<"${apt_ranges[$package]}"
    version=$(find_installed_version "$package")
    [[ $version ]] || version=$(LC_ALL=C apt-cache policy "$package" | sed -n 's/^ *Candidate: //p' | sed -n 1p)
    dpkg --compare-versions "$version" ge "$first" && dpkg --compare-versions "$version" lt "$past" && continue
    say "apt's $package is $version, but tilec needs at least $first and less than $past"
    return 1
  done
}

# Returns 1 if apt is not the way on this machine.
install_with_apt() {
  [[ ${TILEC_PACKAGES:-} != conda && ! -d $root/conda ]] && has apt-get || return 1
  local package missing=()
  for package in "${apt_packages[@]}"; do
    [[ $(find_installed_version "$package") ]] || missing+=("$package")
  done
  ((${#missing[@]})) || { apt_has_right_versions; return; }
  [[ $(id -u) == 0 ]] || has sudo || return 1
  say "asking apt for ${missing[*]}"
  as_root true || return 1
  as_root apt-get update -qq || true
  apt-get install --simulate "${missing[@]}" &>/dev/null && apt_has_right_versions &&
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${missing[@]}" >/dev/null
}
