// Finds x · sigmoid(x), which is a SiLU, and that times another tensor, which is a SwiGLU.
#include <array>

#include "runner/onnx/matcher.h"

namespace assay::importer {
namespace {

bool IsSigmoidOf(const Matcher& m, ValueId y, ValueId x) {
  const Node* node = m.Maker(y, "sigmoid");
  return node != nullptr && m.Uncast(node->inputs[0]) == m.Uncast(x);
}

// Replaces the root by an op whose inputs and output all have one shape.
bool FuseElementwise(Matcher& m, std::string_view op, std::vector<ValueId> inputs) {
  const Dims dims = m.b.dims(m.root().output);
  for (ValueId& input : inputs) {
    input = m.Uncast(input);
    if (dims.empty() || m.b.dims(input) != dims || &m.b.dtype(input) != &m.type()) return false;
  }
  const std::vector<int> region = m.Region(inputs);
  if (region.empty()) return false;
  const ValueId y = m.b.Op(op, inputs, dims);
  m.Replace(region, y, y);
  return true;
}

// The root is `inner` times `outer`.
bool FuseGatedProduct(Matcher& m, ValueId inner, ValueId outer) {
  if (const Node* silu = m.Maker(inner, "silu"))
    return FuseElementwise(m, "swiglu", {silu->inputs[0], outer});
  const Node* product = m.Maker(inner, kMul);
  if (product == nullptr) return false;
  const std::array factors = {product->inputs[0], product->inputs[1], outer};
  for (size_t gate = 0; gate < 3; ++gate) {
    for (size_t curve = 0; curve < 3; ++curve) {
      if (gate != curve && IsSigmoidOf(m, factors[curve], factors[gate]) &&
          FuseElementwise(m, "swiglu", {factors[gate], factors[3 - gate - curve]}))
        return true;
    }
  }
  return false;
}

}  // namespace

bool FuseSilu(Matcher& m) {
  const Node root = m.root();
  for (int side = 0; side < 2 && m.Maker(root.output, kMul) != nullptr; ++side) {
    if (IsSigmoidOf(m, root.inputs[1 - side], root.inputs[side]))
      return FuseElementwise(m, "silu", {root.inputs[side]});
  }
  return false;
}

bool FuseSwiGlu(Matcher& m) {
  const Node root = m.root();
  return m.Maker(root.output, kMul) != nullptr &&
         (FuseGatedProduct(m, root.inputs[0], root.inputs[1]) ||
          FuseGatedProduct(m, root.inputs[1], root.inputs[0]));
}

}  // namespace assay::importer
