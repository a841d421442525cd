#!/usr/bin/env bash
# How the stored goldens and results were made. It is a record: running it again would replace
# them, and only a build of the release may do that. Usage: record.sh BUILD_FOLDER_OF_THE_RELEASE
set -euo pipefail
build=$(realpath "$1")
here=$(realpath "$(dirname "$0")")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
rm -rf "$here/project/recorded" "$here/project/results"
cp -r "$here/project/." "$work"
cd "$work"
mkdir results
cp "$build/../tests/onnx/exports/convnet_dynamo20/model.onnx" convnet.onnx

compile=(c++ -std=c++17 -O1 -shared -fPIC -I "$build/include" "$here/plugins/acme.cc")
"${compile[@]}" -o acme.so
"${compile[@]}" -o worse.so -DACME_WORSE

# Runs the release, and stops unless it ends with the given status.
expect() {
  local status=0
  "$build/bin/assay" "${@:2}" || status=$?
  ((status == $1))
}
tests=(--accuracy -k 'shift/*' -k 'relu/acme*/64x72')
expect 0 "${tests[@]}" --update-goldens
expect 0 "${tests[@]}" --json results/good.json
expect 1 "${tests[@]}" --plugin worse.so --json results/worse.json
for shard in 0/2 1/2; do
  expect 1 "${tests[@]}" --plugin worse.so --shard $shard --json 'results/shard-{shard}.json'
done
timed=(--performance -k 'relu/acme.slow/*' --shape 64x72 --threads 1)
expect 0 "${timed[@]}" --json results/timed.json
expect 1 "${timed[@]}" --plugin worse.so --json results/slower.json --baseline acme.so
expect 1 --accuracy --performance --model convnet.onnx --dtype f32 --threads 1 --time-budget 1 \
  --backend eigen --backend acme.wrong+eigen --json results/model.json
expect 1 compare results/good.json results/worse.json --csv results/compared.csv

# The only edit takes out what names the recording machine.
sed -i -e "s|$work|/acme|g" -e "s|$build|/assay|g" -e "s|\"$(hostname)\"|\"ci\"|g" \
  -e 's|/usr/lib/[^/"]*/|/lib/|g' results/*
cp -r recorded results "$here/project"
