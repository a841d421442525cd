// Generates a model's inputs, and the weights that its file leaves to chance, from the seed.
#include <algorithm>
#include <map>

#include "runner/base/hash.h"
#include "runner/base/random.h"
#include "runner/base/text.h"
#include "runner/onnx/passes.h"

namespace assay::importer {
namespace {

Random Generator(uint64_t seed, std::string_view name) { return Random(seed).Fork(Hash(name)); }

// For each input that holds indices, the shortest axis that they index.
std::map<ValueId, int64_t> IndexBounds(const Draft& draft) {
  std::map<ValueId, int64_t> bounds;
  for (const Node& node : draft.nodes) {
    if (node.kind != Node::Kind::kGather && node.op != "embedding") continue;
    const int64_t size = draft.values[node.inputs[0]].dims[node.axis];
    int64_t& bound = bounds.try_emplace(UnderlyingInput(draft, node.inputs[1]), size).first->second;
    bound = std::min(bound, size);
  }
  return bounds;
}

// `bound` is zero unless the input holds indices.
std::function<double(int64_t)> Recipe(const Value& input, int64_t bound, Random random) {
  const Dims& dims = input.dims;
  const bool mask = Lower(input.name).find("mask") != std::string::npos;
  if (bound > 0) return [=](int64_t i) { return random.Below(i, bound); };
  if (!dims.empty() && (mask || input.dtype == &Bool())) {
    return [random, length = dims.back()](int64_t i) {
      return i % length < length - random.Below(i / length, length / 4 + 1);
    };
  }
  if (!input.dtype->floating()) {
    const int64_t values = input.dtype == &Bool() || input.dtype->abi.bits > 8 ? 2 : 128;
    return [=](int64_t i) { return random.Below(i, values); };
  }
  if (dims.size() != 4) return [=](int64_t i) { return ToBell(random.Bits(i)); };
  // Pooling would average plain noise away, and leave all images looking alike.
  return [random, tints = random.Fork(1), plane = dims[2] * dims[3]](int64_t i) {
    return ToBell(random.Bits(i)) + 0.5 * ToBell(tints.Bits(i / plane));
  };
}

}  // namespace

Value RandomConstant(std::string_view name, const DType& dtype, const Dims& dims, uint64_t seed,
                     Distribution distribution, double offset, double scale) {
  CheckDims(dims);
  const auto make = [=, random = Generator(seed, name)](int64_t first, std::span<double> numbers) {
    std::vector<uint64_t> bits(numbers.size());
    random.Fill(first, bits);
    if (distribution == Distribution::kBell) {
      for (size_t i = 0; i < bits.size(); ++i) numbers[i] = offset + scale * ToBell(bits[i]);
    } else {
      for (size_t i = 0; i < bits.size(); ++i) numbers[i] = offset + scale * ToUniform(bits[i]);
    }
  };
  return {std::string(name), Value::Kind::kConstant, &dtype, dims,
          Chunked(dtype, Product(dims), make)};
}

ValueId UnderlyingInput(const Draft& draft, ValueId x) {
  while (draft.makers[x] >= 0) {
    const Node& node = draft.nodes[draft.makers[x]];
    const bool casts = node.kind == Node::Kind::kMap && node.function == kCast &&
                       draft.values[x].dtype->abi.bits >= 32 &&
                       !draft.values[node.inputs[0]].dtype->floating();
    if (!casts && node.kind != Node::Kind::kView && node.kind != Node::Kind::kCopy &&
        node.kind != Node::Kind::kGather)
      return kAbsent;
    x = node.inputs[0];
  }
  return draft.known[x] == Draft::Known::kInRun ? x : kAbsent;
}

void SeedInputs(Draft& draft, uint64_t seed) {
  std::map<ValueId, int64_t> bounds = IndexBounds(draft);
  for (const ValueId id : draft.inputs) {
    Value& input = draft.values[id];
    if (!input.read)
      input.read = Tabulated(*input.dtype, input.elements(),
                             Recipe(input, bounds[id], Generator(seed, input.name)));
  }
}

}  // namespace assay::importer
