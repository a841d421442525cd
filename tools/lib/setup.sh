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

# install_python FOLDER PACKAGE...: makes FOLDER a virtual environment with these packages from
# PyPI, unless it is that already.
install_python() {
  local folder=$1 record=$1/installed
  shift
  if [[ -x $folder/bin/python && $(cat "$record" 2>/dev/null) == "$*" ]]; then return; fi
  install_packages python3-venv
  echo "Installing into ${folder#"$root/"}: $*" >&2
  python3 -m venv --clear "$folder"
  "$folder/bin/python" -m pip install --quiet --disable-pip-version-check "$@" >&2
  echo "$*" >"$record"
}

# setting FOLDER NAME: prints a CMake variable of that build folder, or nothing.
setting() { sed -n "s/^$2:[A-Z]*=//p" "$1/CMakeCache.txt" 2>/dev/null || true; }

# configure PRESET FOLDER [NAME=VALUE...]: runs CMake, unless the folder has these settings already.
configure() {
  local preset=$1 folder=$2 pair current=true
  shift 2
  if [[ $preset == ci ]]; then set -- ASSAY_WERROR=ON "$@"; fi
  for pair in "$@"; do
    if [[ $(setting "$root/$folder" "${pair%%=*}") != "${pair#*=}" ]]; then current=false; fi
  done
  if [[ -f $root/$folder/build.ninja ]] && $current; then return; fi
  echo "Configuring in $folder" >&2
  (cd "$root" && cmake --preset "$preset" -B "$folder" --log-level=NOTICE "${@/#/-D}" >/dev/null) ||
    return 2
}

# build PRESET FOLDER TARGET...: prints to standard error, and nothing when all is up to date.
build() {
  local folder=$root/$2 log
  configure "$1" "$2"
  local command=(cmake --build "$folder" --parallel "$(nproc)" --target "${@:3}")
  if [[ ! -x $folder/bin/assay ]]; then echo "Building; the first time takes some minutes" >&2; fi
  if [[ -t 2 && ! -x $folder/bin/assay ]]; then
    "${command[@]}" >&2 || return 2
  elif ! log=$("${command[@]}" 2>&1); then
    echo "$log" >&2
    return 2
  fi
}
