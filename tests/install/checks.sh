# shellcheck shell=bash
# What every way of installing must allow. Each check works in the current folder, which is outside
# the checkout. Sourced by install_test.sh and tools/check-install.

checkout=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)

expect() {
  [[ $2 == "$3" ]] && return
  printf '%s: expected\n%s\nfound\n%s\n' "$1" "$2" "$3" >&2
  return 1
}

# check_self_contained PREFIX BUILD_DIR
check_self_contained() {
  echo "-- nothing leads back to the checkout or the build"
  expect "links" "" "$(find "$1"/{lib,include,share}/assay -type l)"
  expect "files that name them" "" "$(grep -rlF -e "$checkout" -e "$2" "$1/lib/cmake/assay")"
  expect "libraries from them" "" \
    "$(ldd "$1/bin/assay" "$1/lib/assay/assay-worker" | grep -F -e "=> $checkout" -e "=> $2")"
  expect "data" "$(ls "$2/share/assay")" "$(ls "$1/share/assay")"

  echo "-- built-in kernels, goldens and skip lists are found"
  "$1/bin/assay" --accuracy -k 'relu/eigen/f32/*' --json - 2>/dev/null >built-in.json
  grep -q '"input_hash":"[0-9a-f]' built-in.json
  diff -r "$checkout/goldens" "$1/share/assay/goldens"
  diff -r "$checkout/skiplists" "$1/share/assay/skiplists"
}

# check_starter PREFIX
check_starter() (
  echo "-- the starter passes as it stands"
  "$1/bin/assay" init starter
  cd starter || return
  cmake -B build --log-level=NOTICE
  cmake --build build
  "$1/bin/assay" --accuracy --performance
)

# check_outside_project [CMAKE_FLAG...]: leaves the project in outside/, so a build can be resumed.
check_outside_project() (
  echo "-- another project builds plugins and a gtest, and gets CTest tests labelled by device"
  mkdir -p outside
  cp -Rp "$checkout"/starter/. "$checkout/examples/rms_norm_cuda.cu" outside
  cp -p "$checkout"/tests/install/outside/* outside
  cd outside || return
  cmake -B build -G Ninja --log-level=NOTICE "$@"
  cmake --build build --parallel "$(nproc)" -- -k 0
  names() { ctest --test-dir build --show-only "$@" | sed -n 's/^ *Test *#[0-9]*: //p' | sort | xargs; }
  expect "tests" \
    "acme.accuracy.cpu acme.performance.cpu kernel_test misspelt.accuracy rms-sim.accuracy.cuda-sim" \
    "$(names)"
  expect "simulated tests" "rms-sim.accuracy.cuda-sim" "$(names -L '^cuda-sim$' -E misspelt)"
  expect "timed tests" "acme.performance.cpu" "$(names -L performance)"
  ctest --test-dir build --output-on-failure -E misspelt
  ctest --test-dir build --output-on-failure -L cpu -R misspelt >misspelt.log 2>&1 && return 1
  grep -q 'unknown argument' misspelt.log
)
