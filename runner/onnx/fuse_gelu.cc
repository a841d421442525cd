// Finds x/2 · (1 + erf(x/√2)) and its tanh form, however the factors and the polynomial are
// spelled.
#include <array>
#include <numbers>

#include "runner/onnx/matcher.h"

namespace assay::importer {
namespace {

using Cubic = std::array<double, 4>;  // From the constant term up.

std::optional<Cubic> Times(const Cubic& a, const Cubic& b) {
  Cubic product = {};
  for (size_t i = 0; i < a.size(); ++i) {
    for (size_t j = 0; j < b.size(); ++j) {
      if (a[i] == 0 || b[j] == 0) continue;
      if (i + j >= product.size()) return std::nullopt;
      product[i + j] += a[i] * b[j];
    }
  }
  return product;
}

// `y` as a polynomial in x.
std::optional<Cubic> Polynomial(const Matcher& m, ValueId y, ValueId x, int depth = 0) {
  constexpr int kDeepest = 6;
  if (m.Uncast(y) == x) return Cubic{0, 1};
  if (const std::optional<double> number = m.Scalar(y)) return Cubic{*number};
  const Node* node = m.Maker(y);
  if (node == nullptr || node->kind != Node::Kind::kMap || node->inputs.size() != 2 ||
      depth == kDeepest)
    return std::nullopt;
  const std::optional<Cubic> a = Polynomial(m, node->inputs[0], x, depth + 1);
  const std::optional<Cubic> b = Polynomial(m, node->inputs[1], x, depth + 1);
  if (!a || !b) return std::nullopt;
  if (node->function == kMul) return Times(*a, *b);
  if (node->function == kAdd) {
    Cubic sum = *a;
    for (size_t i = 0; i < sum.size(); ++i) sum[i] += (*b)[i];
    return sum;
  }
  if (node->function == kDiv && *b == Cubic{(*b)[0]}) return Times(*a, {1 / (*b)[0]});
  const std::optional<Cubic> square = node->function == kPow ? Times(*a, *a) : std::nullopt;
  if (square && *b == Cubic{3}) return Times(*square, *a);
  return *b == Cubic{2} ? square : std::nullopt;
}

bool FuseGated(Matcher& m, ValueId x, ValueId gate) {
  double one = 0;
  const ValueId curve = m.Beside(gate, kAdd, one);
  if (one != 1 || &m.b.dtype(x) != &m.type()) return false;
  const Node* tanh = m.Maker(curve, "tanh");
  const Node* node = tanh != nullptr ? tanh : m.Maker(curve, kErf);
  const std::optional<Cubic> found =
      node != nullptr ? Polynomial(m, node->inputs[0], x) : std::nullopt;
  const Dims dims = m.b.dims(x);
  if (!found || dims.empty() || dims != m.b.dims(m.root().output)) return false;
  constexpr double kSlope = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  const Cubic wanted =
      tanh != nullptr ? Cubic{0, kSlope, 0, kSlope * 0.044715} : Cubic{0, 1 / std::numbers::sqrt2};
  for (size_t i = 0; i < wanted.size(); ++i) {
    if (!m.Near((*found)[i], wanted[i])) return false;
  }
  const std::vector<int> region = m.Region({x});
  if (region.empty()) return false;
  const ValueId y = m.b.Op("gelu", {x}, dims, {{"tanh_form", tanh != nullptr}});
  m.Replace(region, y, y);
  return true;
}

}  // namespace

bool FuseGelu(Matcher& m) {
  const Factors product = m.Factorise(m.root().output);
  const std::vector<ValueId>& both = product.factors;
  return product.coefficient == 0.5 && product.divisors.empty() && both.size() == 2 &&
         (FuseGated(m, both[0], both[1]) || FuseGated(m, both[1], both[0]));
}

}  // namespace assay::importer
