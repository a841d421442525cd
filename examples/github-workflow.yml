# Checks a pull request's kernels, and times them against those of its base. Copy it to
# .github/workflows/ of a project like the one that `assay init` writes, set the repository variables
# ASSAY_REPOSITORY (OWNER/NAME) and ASSAY_REF (a tag or a commit), and require the job `verdict`.
#
# For GPU kernels, run `build` and `test` on runners with the CUDA toolkit, and add --device cuda.
name: kernels

on:
  pull_request:
  # A pull request can read the default branch's cache, and no other pull request's.
  push:
    branches: [main]

permissions:
  contents: read

concurrency:
  group: kernels-${{ github.ref }}
  cancel-in-progress: true

env:
  PLUGIN: build/acme.so

jobs:
  # Every shard gets the same build, which `assay merge` checks.
  build:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - if: github.event_name == 'pull_request'
        uses: actions/checkout@v4
        with:
          ref: ${{ github.event.pull_request.base.sha }}
          path: old
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - id: wheel
        uses: actions/cache@v4
        with:
          path: assay/dist
          key: assay-ubuntu-24.04-${{ vars.ASSAY_REF }}
      - if: steps.wheel.outputs.cache-hit != 'true'
        uses: actions/checkout@v4
        with:
          repository: ${{ vars.ASSAY_REPOSITORY }}
          ref: ${{ vars.ASSAY_REF }}
          path: assay
      - if: steps.wheel.outputs.cache-hit != 'true'
        run: assay/tools/wheel
      - name: Build both sides
        run: |
          pip install assay/dist/*.whl
          for side in . old; do
            # A push has no old side, nor has the pull request that brings in assay.
            [ -f "$side/assay.txtpb" ] || continue
            cmake -S "$side" -B "$side/build" -DCMAKE_BUILD_TYPE=Release
            cmake --build "$side/build" --parallel
          done
      - uses: actions/upload-artifact@v4
        with:
          name: built
          overwrite: true
          path: |
            assay/dist/*.whl
            ${{ env.PLUGIN }}
            old/${{ env.PLUGIN }}

  test:
    needs: build
    runs-on: ubuntu-24.04
    strategy:
      fail-fast: false
      matrix:
        shard: [0, 1, 2]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - uses: actions/download-artifact@v4
        with:
          name: built
      - name: Check, and time against the base
        env:
          SHARD: ${{ strategy.job-index }}/${{ strategy.job-total }}
        run: |
          pip install assay/dist/*.whl
          baseline=()
          if [ -f "old/$PLUGIN" ]; then baseline=(--baseline "old/$PLUGIN"); fi
          assay --accuracy --performance --strict --plugin "$PLUGIN" "${baseline[@]}" \
            --shard "$SHARD" --json 'shard-{shard}.json'
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: shard-${{ matrix.shard }}
          overwrite: true
          path: shard-*.json

  # A required job that is skipped counts as passed, so this one runs whatever became of the others.
  verdict:
    needs: test
    if: ${{ always() }}
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - name: Merge and report
        run: |
          pip install assay/dist/*.whl
          assay merge shard-*.json --strict --json results.json --html results.html \
            --markdown "$GITHUB_STEP_SUMMARY" --annotations
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: results
          overwrite: true
          path: results.*
