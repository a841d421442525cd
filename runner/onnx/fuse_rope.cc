// Finds x · cos + concat(−x₂, x₁) · sin, where x₁ and x₂ are the halves of each head. That turns
// pairs of elements, as the op `rope` does, if both halves of each table are the same.
#include <algorithm>
#include <optional>

#include "runner/onnx/graph/steps.h"
#include "runner/onnx/matcher.h"

namespace assay::importer {
namespace {

// If `half` is the first or the second half of each row of a value, returns that value.
ValueId Halved(const Matcher& m, ValueId half, bool second) {
  const Node* copy = m.Maker(half);
  if (copy == nullptr || copy->kind != Node::Kind::kCopy) return kAbsent;
  Dims dims = m.b.dims(half);
  const int64_t width = dims.back();
  dims.back() *= 2;
  Dims strides = BroadcastStrides(dims, dims.size());
  if (width == 1) strides.back() = 0;
  const bool halves = m.b.dims(copy->inputs[0]) == dims && copy->strides == strides &&
                      copy->offset == (second ? width : 0);
  return halves ? m.Uncast(copy->inputs[0]) : kAbsent;
}

// The x of concat(−x₂, x₁).
ValueId QuarterTurned(const Matcher& m, ValueId turned) {
  const Node* concat = m.Maker(turned);
  if (concat == nullptr || concat->kind != Node::Kind::kConcat || concat->inputs.size() != 2 ||
      m.b.rank(turned) != 4 || concat->axis != 3)
    return kAbsent;
  const Node* negation = m.Maker(concat->inputs[0], kNeg);
  const ValueId x = Halved(m, concat->inputs[1], false);
  return negation != nullptr && Halved(m, negation->inputs[0], true) == x ? x : kAbsent;
}

bool NumbersRepeat(const Builder& b, ValueId table, int64_t width) {
  try {
    const std::vector<double> numbers = b.Numbers(table);
    for (auto row = numbers.begin(); row != numbers.end(); row += width) {
      if (!std::equal(row, row + width / 2, row + width / 2)) return false;
    }
    return true;
  } catch (const InputError&) {
    return false;  // It is too large to work out.
  }
}

// Whether each row of `table`, broadcast to `width`, has equal halves whatever the inputs are.
bool HalvesAgree(const Builder& b, ValueId table, int64_t width, int depth = 0) {
  constexpr int kDeepest = 10;
  const int64_t length = Padded(b.dims(table), 1).back();
  if (length != width) return length == 1;
  if (const Node* node = depth < kDeepest ? b.Maker(table) : nullptr) {
    const auto agree = [&](ValueId x) { return HalvesAgree(b, x, width, depth + 1); };
    const ValueId first = node->inputs[0];
    const bool on_rows = node->axis < b.rank(first) - 1;
    const auto whole_rows = [&](int64_t step) { return step % width == 0; };
    const bool moves_rows =
        node->kind == Node::Kind::kView || node->op == "embedding" ||
        (node->kind == Node::Kind::kGather && on_rows) ||
        (node->kind == Node::Kind::kCopy && node->strides.back() == 1 && whole_rows(node->offset) &&
         std::all_of(node->strides.begin(), node->strides.end() - 1, whole_rows));
    if (moves_rows && b.dims(first).back() == width && agree(first)) return true;
    if (node->kind == Node::Kind::kMap && std::ranges::all_of(node->inputs, agree)) return true;
    if (node->kind == Node::Kind::kConcat && !on_rows && node->inputs == std::vector{first, first})
      return true;
  }
  return b.IsConstant(table) && NumbersRepeat(b, table, width);
}

// The axis of x, 1 or 2, that holds the heads. Tables of `angles` do not vary along it.
std::optional<int> AxisOfHeads(const Dims& x, const Dims& angles) {
  if (angles[2] == 1 && (angles[1] != 1 || x[1] == 1)) return 2;
  return angles[1] == 1 ? std::optional(1) : std::nullopt;
}

// If x[B,H,S,D] was transposed from [B,S,H,D], returns that value, and otherwise x.
ValueId BeforeHeadsMoved(const Matcher& m, ValueId x) {
  const Node* copy = m.b.Maker(x);
  const Dims dims = m.b.dims(x);
  Dims strides = BroadcastStrides({dims[0], dims[2], dims[1], dims[3]}, 4);
  std::swap(strides[1], strides[2]);
  const bool moved = copy != nullptr && copy->kind == Node::Kind::kCopy && copy->offset == 0 &&
                     copy->strides == strides && m.b.elements(copy->inputs[0]) == Product(dims);
  return moved ? copy->inputs[0] : x;
}

bool FuseRotation(Matcher& m, ValueId x, ValueId cos, ValueId sin) {
  Builder& b = m.b;
  const Dims dims = b.dims(x);
  if (dims != b.dims(m.root().output) || &b.dtype(x) != &m.type()) return false;
  for (const ValueId table : {cos, sin}) {
    if (&b.dtype(table) != &m.type() || !HalvesAgree(b, table, dims[3])) return false;
  }
  const Dims angles = Padded(Broadcast(b.dims(cos), b.dims(sin)), 4);
  const std::optional<int> heads = AxisOfHeads(dims, angles);
  if (!heads) return false;
  const ValueId source = heads == 1 ? BeforeHeadsMoved(m, x) : x;
  std::vector<int> region = m.Region({source, cos, sin});
  if (region.empty()) region = m.Region({x, cos, sin});
  if (region.empty()) return false;

  const Dims inside = {dims[0], dims[3 - *heads], dims[*heads], dims[3]};
  // Where each batch has its own positions, all are laid end to end.
  const Dims joined = {dims[0] / angles[0], angles[0] * inside[1], inside[2], inside[3]};
  const auto half = [&](ValueId table) {
    Dims full = {angles[0], dims[1], dims[2], dims[3]};
    full[*heads] = 1;
    return b.View(b.Slice(b.Expand(table, full), 3, 0, dims[3] / 2), {joined[1], dims[3] / 2});
  };
  const auto arrange = [&](ValueId value) { return b.MoveAxis(value, *heads, 2); };
  const ValueId y = b.Op(
      "rope", {b.View(source != x ? source : arrange(x), joined), half(cos), half(sin), kAbsent},
      joined);
  m.Replace(region, y, b.MoveAxis(b.View(y, inside), 2, *heads), arrange);
  return true;
}

// The root is `straight` plus `crossed`.
bool FuseTerms(Matcher& m, ValueId straight, ValueId crossed) {
  if (m.Maker(straight, kMul) == nullptr || m.Maker(crossed, kMul) == nullptr) return false;
  const std::vector<ValueId> with_cos = m.Maker(straight)->inputs;
  const std::vector<ValueId> with_sin = m.Maker(crossed)->inputs;
  for (int i = 0; i < 2; ++i) {
    const ValueId x = QuarterTurned(m, with_sin[i]);
    for (int j = 0; j < 2; ++j) {
      if (m.Uncast(with_cos[j]) == x)
        return FuseRotation(m, x, m.Uncast(with_cos[1 - j]), m.Uncast(with_sin[1 - i]));
    }
  }
  return false;
}

}  // namespace

bool FuseRope(Matcher& m) {
  const Node root = m.root();
  return m.Maker(root.output, kAdd) != nullptr && (FuseTerms(m, root.inputs[0], root.inputs[1]) ||
                                                   FuseTerms(m, root.inputs[1], root.inputs[0]));
}

}  // namespace assay::importer
