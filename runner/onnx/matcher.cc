#include "runner/onnx/matcher.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <utility>

namespace assay::importer {

Matcher::Matcher(Builder& builder, const DType* run_type)
    : b(builder),
      run_type_(run_type),
      root_(static_cast<int>(b.draft().nodes.size())),
      readers_(b.draft().values.size()),
      replaced_(root_) {
  for (const ValueId output : b.draft().outputs) ++readers_[output];
  for (int i = root_ - 1; i >= 0; --i) {
    const Node& node = b.draft().nodes[i];
    if (readers_[node.output] == 0) continue;
    for (const ValueId input : node.inputs) {
      if (input != kAbsent) ++readers_[input];
    }
  }
}

bool Matcher::Next() {
  while (--root_ >= 0) {
    const Node& node = b.draft().nodes[root_];
    type_ = &b.dtype(node.output);
    if (replaced_[root_] || readers_[node.output] == 0 || b.IsConstant(node.output) ||
        !type_->floating() || FloatingCast(node.output) != nullptr)
      continue;
    b.Describe(node.name, node.origin);
    return true;
  }
  return false;
}

const Node* Matcher::FloatingCast(ValueId x) const {
  const Node* node = b.Maker(x);
  const bool casts = node != nullptr && node->kind == Node::Kind::kMap && node->function == kCast;
  return casts && b.dtype(x).floating() && b.dtype(node->inputs[0]).floating() ? node : nullptr;
}

const Node* Matcher::Maker(ValueId x) const {
  while (const Node* cast = FloatingCast(x)) x = cast->inputs[0];
  return b.IsConstant(x) || !b.dtype(x).floating() ? nullptr : b.Maker(x);
}

const Node* Matcher::Maker(ValueId x, Function function) const {
  const Node* node = Maker(x);
  return node != nullptr && node->kind == Node::Kind::kMap && node->function == function ? node
                                                                                         : nullptr;
}

const Node* Matcher::Maker(ValueId x, std::string_view op) const {
  const Node* node = Maker(x);
  return node != nullptr && node->op == op ? node : nullptr;
}

ValueId Matcher::Uncast(ValueId x) const {
  ValueId before = x;
  while (&b.dtype(before) != type_) {
    const Node* cast = FloatingCast(before);
    if (cast == nullptr) return x;
    before = cast->inputs[0];
  }
  return before;
}

bool Matcher::IsPrivate(ValueId x) const {
  while (x < std::ssize(readers_) && readers_[x] == 1) {
    const Node* cast = FloatingCast(x);
    if (cast == nullptr) return true;
    x = cast->inputs[0];
  }
  return false;
}

std::optional<double> Matcher::Scalar(ValueId x) const {
  if (!b.IsConstant(x) || b.elements(x) != 1) return std::nullopt;
  try {
    return b.Numbers(x)[0];
  } catch (const InputError&) {
    return std::nullopt;  // It takes a large weight to work it out.
  }
}

ValueId Matcher::Beside(ValueId x, Function function, double& number) const {
  const Node* node = Maker(x, function);
  const bool commutes = function == kAdd || function == kMul;
  for (int side = 1; node != nullptr && side >= (commutes ? 0 : 1); --side) {
    const std::optional<double> found = Scalar(node->inputs[side]);
    if (!found) continue;
    number = *found;
    return node->inputs[1 - side];
  }
  return kAbsent;
}

ValueId Matcher::Unscaled(ValueId x, double& factor) const {
  const bool divides = Maker(x, kDiv) != nullptr;
  double number = 1;
  const ValueId y = Beside(x, divides ? kDiv : kMul, number);
  factor = divides ? factor / number : factor * number;
  return y;
}

void Matcher::Factorise(ValueId x, bool divides, int depth, Factors& into) const {
  constexpr int kDeepest = 6;
  const Node* quotient = Maker(x, kDiv);
  const Node* node = quotient != nullptr ? quotient : Maker(x, kMul);
  if (const std::optional<double> number = Scalar(x)) {
    into.coefficient = divides ? into.coefficient / *number : into.coefficient * *number;
  } else if (node != nullptr && depth < kDeepest && (depth == 0 || IsPrivate(x))) {
    Factorise(node->inputs[0], divides, depth + 1, into);
    Factorise(node->inputs[1], divides != (quotient != nullptr), depth + 1, into);
  } else {
    (divides ? into.divisors : into.factors).push_back(Uncast(x));
  }
}

Factors Matcher::Factorise(ValueId x) const {
  Factors factors;
  Factorise(x, false, 0, factors);
  return factors;
}

bool Matcher::Near(double given, double exact) const {
  const int bits = std::max(type_->precision, run_type_ != nullptr ? run_type_->precision : 0);
  return std::abs(given - exact) <= std::ldexp(std::abs(exact), 2 - bits);
}

std::vector<int> Matcher::Region(const std::vector<ValueId>& leaves) const {
  constexpr size_t kLargest = 64;
  const Draft& draft = b.draft();
  std::set<int> region = {root_};
  std::map<ValueId, int> read_inside;
  // A node comes after its makers, so going down visits each once.
  for (auto at = region.end(); at != region.begin();) {
    for (const ValueId input : draft.nodes[*--at].inputs) {
      if (input == kAbsent || b.IsConstant(input) || std::ranges::count(leaves, input) > 0)
        continue;
      const DType& dtype = b.dtype(input);
      if (draft.makers[input] < 0 || region.size() > kLargest ||
          (dtype.floating() && dtype.precision < type_->precision))
        return {};
      ++read_inside[input];
      region.insert(draft.makers[input]);
    }
  }
  for (const auto& [value, count] : read_inside) {
    if (count != readers_[value]) return {};
  }
  return {region.begin(), region.end()};
}

void Matcher::Replace(const std::vector<int>& region, ValueId fused, ValueId result,
                      const std::function<ValueId(ValueId)>& arrange) {
  Draft& draft = b.draft();
  const ValueId output = draft.nodes[root_].output;
  std::vector<Node> unfused;
  for (const int index : region) {
    unfused.push_back(draft.nodes[index]);
    replaced_[index] = true;
  }
  unfused.back().output = b.AddValue(draft.values[output], Draft::Known::kInRun);
  if (const Node* step = arrange ? b.Maker(arrange(unfused.back().output)) : nullptr)
    unfused.push_back(*step);
  if (b.dims(fused) == b.dims(unfused.back().output)) {
    unfused.back().output = fused;
  } else {
    Node view = unfused.back();
    view.kind = Node::Kind::kView;
    view.op.clear();
    view.inputs = {std::exchange(view.output, fused)};
    unfused.push_back(std::move(view));
  }
  // The last of the new nodes takes the root's place and its output.
  const ValueId last = b.View(result, b.dims(output));
  if (last == fused) unfused.back().output = output;
  draft.nodes[draft.makers[fused]].unfused = std::move(unfused);
  draft.nodes[root_] = draft.nodes[draft.makers[last]];
  draft.nodes[root_].output = output;
}

}  // namespace assay::importer
