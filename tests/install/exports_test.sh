#!/usr/bin/env bash
# exports_test.sh BUILD_DIR: libassay.so exports what its fronts call, and nothing else.
set -euo pipefail
# shellcheck source=tests/install/checks.sh
source "$(dirname "$0")/checks.sh"

build=$1
symbols() { nm --dynamic --portability "$@" | cut -d ' ' -f 1; }

called() {
  symbols --undefined-only "$build/bin/assay" "$build/lib/assay/assay-worker" | grep '^_ZN5assay'
  grep -rhoP --include='*.py' '\.\Kassay_\w+' "$checkout/python/assay"
  # Programs that were built with assay/gtest.h ask for RunCheck and TestBatch::Make by these names.
  local strings=RKSt6vectorINSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE
  echo "_ZN5assay8internal8RunCheckERKNS0_9CheckCallE${strings}SaISA_EE"
  echo "_ZN5assay8internal9TestBatch4MakeE${strings}SaIS8_EE"
}

expect "exported symbols" "$(called | sort -u)" \
  "$(symbols --defined-only "$build/lib/libassay.so" | sort)"
