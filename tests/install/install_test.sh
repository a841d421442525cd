#!/usr/bin/env bash
# install_test.sh BUILD_DIR: installs it, moves the installation, and uses it as a new user would.
set -euo pipefail
# shellcheck source=tests/install/checks.sh
source "$(dirname "$0")/checks.sh"

build=$(realpath "$1")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
cmake --install "$build" --prefix "$scratch/first" >/dev/null
prefix="$scratch/moved here"
mv first "$prefix"

check_self_contained "$prefix" "$build"
check_starter "$prefix"

echo "-- init overwrites nothing"
mkdir mine
echo 'mine' >mine/kernel.cc
status=0
"$prefix/bin/assay" init mine 2>refusal || status=$?
expect "status and files" "2 kernel.cc mine" "$status $(ls -A mine) $(cat mine/kernel.cc)"
grep -q 'already has kernel.cc' refusal

check_outside_project -DCMAKE_PREFIX_PATH="$prefix"
