// Finds d / √(mean(d²) + epsilon) · gain, which is an RMS norm, or with d = x − mean(x) and a bias
// a layer norm. The factors may come in any order.
#include <algorithm>
#include <cmath>

#include "runner/onnx/matcher.h"

namespace assay::importer {
namespace {

// Of a mean over the last axis.
ValueId Averaged(const Matcher& m, ValueId mean) {
  const Node* node = m.Maker(mean, "reduce_mean");
  return node != nullptr ? node->inputs[0] : kAbsent;
}

// The x of x − mean(x).
ValueId Centred(const Matcher& m, ValueId d) {
  const Node* node = m.Maker(d, kSub);
  const ValueId averaged = node != nullptr ? Averaged(m, node->inputs[1]) : kAbsent;
  return averaged != kAbsent && m.Uncast(averaged) == m.Uncast(node->inputs[0]) ? m.Uncast(averaged)
                                                                                : kAbsent;
}

ValueId Raised(const Matcher& m, ValueId power, double exponent) {
  double found = 0;
  const ValueId base = m.Beside(power, kPow, found);
  return found == exponent ? base : kAbsent;
}

// The d of mean(d²) + epsilon.
ValueId Squared(const Matcher& m, ValueId sum, double& epsilon) {
  const ValueId mean = sum != kAbsent ? m.Beside(sum, kAdd, epsilon) : kAbsent;
  const ValueId square = mean != kAbsent ? Averaged(m, mean) : kAbsent;
  if (square == kAbsent || !(epsilon >= 0) || !std::isfinite(epsilon)) return kAbsent;
  const Node* product = m.Maker(square, kMul);
  const ValueId d = product != nullptr && product->inputs[0] == product->inputs[1]
                        ? product->inputs[0]
                        : Raised(m, square, 2);
  return d != kAbsent ? m.Uncast(d) : kAbsent;
}

// Takes the division by a root out of a product, and returns what is under the root.
ValueId TakeRadicand(const Matcher& m, Factors& product) {
  if (product.divisors.size() == 1) {
    const Node* root = m.Maker(product.divisors[0], kSqrt);
    return root != nullptr ? root->inputs[0] : Raised(m, product.divisors[0], 0.5);
  }
  for (const ValueId factor : product.factors) {
    const ValueId radicand = Raised(m, factor, -0.5);
    if (radicand == kAbsent || !product.divisors.empty()) continue;
    product.factors.erase(std::ranges::find(product.factors, factor));
    return radicand;
  }
  return kAbsent;
}

bool IsRowOf(const Matcher& m, ValueId row, ValueId x) {
  if (row == kAbsent) return true;
  const int64_t width = m.b.dims(x).back();
  return &m.b.dtype(row) == &m.type() && m.b.rank(row) > 0 && m.b.dims(row).back() == width &&
         m.b.elements(row) == width;
}

bool FuseScaled(Matcher& m, ValueId scaled, ValueId bias, bool centred) {
  Factors product = m.Factorise(scaled);
  double epsilon = 0;
  const ValueId d = Squared(m, TakeRadicand(m, product), epsilon);
  const ValueId x = d != kAbsent && centred ? Centred(m, d) : d;
  if (x == kAbsent || product.coefficient != 1) return false;
  // Some files subtract the mean twice over.
  const auto normalised = std::ranges::find_if(product.factors, [&](ValueId factor) {
    return (centred ? Centred(m, factor) : factor) == x;
  });
  if (normalised == product.factors.end() || product.factors.size() > 2) return false;
  product.factors.erase(normalised);
  const ValueId gain = product.factors.empty() ? kAbsent : product.factors[0];
  const Dims dims = m.b.dims(x);
  if (&m.b.dtype(x) != &m.type() || dims != m.b.dims(m.root().output) || !IsRowOf(m, gain, x) ||
      !IsRowOf(m, bias, x))
    return false;
  const std::vector<int> region = m.Region({x, gain, bias});
  if (region.empty()) return false;

  const auto row = [&](ValueId given, double usual) {
    return given != kAbsent ? m.b.View(given, {dims.back()})
                            : m.b.Fill(m.type(), {dims.back()}, usual);
  };
  std::vector<ValueId> inputs = {x, row(gain, 1)};
  if (centred) inputs.push_back(row(bias, 0));
  const ValueId y =
      m.b.Op(centred ? "layer_norm" : "rms_norm", inputs, dims, {{"epsilon", epsilon}});
  m.Replace(region, y, y);
  return true;
}

}  // namespace

bool FuseNorm(Matcher& m) {
  const Node root = m.root();
  if (m.Maker(root.output, kAdd) != nullptr) {
    return FuseScaled(m, root.inputs[0], root.inputs[1], true) ||
           FuseScaled(m, root.inputs[1], root.inputs[0], true);
  }
  return FuseScaled(m, root.output, kAbsent, true) || FuseScaled(m, root.output, kAbsent, false);
}

}  // namespace assay::importer
