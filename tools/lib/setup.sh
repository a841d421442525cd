# shellcheck shell=bash
# Installs packages and builds the project. Sourced by the scripts in tools/.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)

installed() { [[ $(dpkg-query -W -f '${db:Status-Status}' "$1" 2>/dev/null) == installed ]]; }

apt_get() {
  local sudo=()
  if ((EUID != 0)); then sudo=(sudo); fi
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 "$@"
}

# install_packages PACKAGE...: installs those that are missing. One that ends in ? is left out where
# the distribution lacks it.
install_packages() {
  if [[ -n ${ASSAY_NO_INSTALL:-} ]] || ! command -v apt-get >/dev/null; then return; fi
  local package missing=() wanted=() absent=$root/build/absent-packages
  for package in "$@"; do
    if installed "${package%\?}" || grep -qsxF "$package" "$absent"; then continue; fi
    missing+=("$package")
  done
  if ((${#missing[@]} == 0)); then return; fi
  echo "Installing missing packages: ${missing[*]%\?}" >&2
  if ((EUID != 0)) && ! command -v sudo >/dev/null; then
    echo "That needs root or sudo. Have them installed, or set ASSAY_NO_INSTALL=1 if you have them" \
      "from elsewhere." >&2
    return 2
  fi
  apt_get update >&2
  for package in "${missing[@]}"; do
    if [[ $package == *\? && $(apt-cache policy "${package%\?}") != *Candidate:\ [0-9]* ]]; then
      mkdir -p "$root/build"
      echo "$package" >>"$absent"
    else
      wanted+=("${package%\?}")
    fi
  done
  apt_get install -y --no-install-recommends "${wanted[@]}" >/dev/null
}

# install_build_packages [PACKAGE...]: all that configuring needs, which includes the tests.
install_build_packages() {
  install_packages g++ cmake ninja-build ccache libeigen3-dev libcli11-dev libfmt-dev libgtest-dev \
    libgmock-dev libprotobuf-dev protobuf-compiler libutfcpp-dev libxxhash-dev nlohmann-json3-dev \
    libboost-context-dev libblas-dev libonnx-dev libonnx-testdata libdlpack-dev 'libdnnl-dev?' "$@"
}

# build PRESET FOLDER TARGET: prints to standard error, and nothing when all is up to date.
build() {
  local preset=$1 folder=$root/$2 target=$3 log
  if [[ ! -f $folder/build.ninja || $preset == ci ]]; then
    echo "Configuring in $2" >&2
    (cd "$root" && cmake --preset "$preset" --log-level=NOTICE >/dev/null) || return 2
  fi
  if [[ ! -x $folder/bin/assay ]]; then echo "Building; the first time takes some minutes" >&2; fi
  if [[ -t 2 && ! -x $folder/bin/assay ]]; then
    cmake --build "$folder" --target "$target" --parallel "$(nproc)" >&2 || return 2
  elif ! log=$(cmake --build "$folder" --target "$target" --parallel "$(nproc)" 2>&1); then
    echo "$log" >&2
    return 2
  fi
}
