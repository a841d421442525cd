// Finds softmax(scale · q · kᵀ + biases) · v. The scale may be spread over q, k and the scores, and
// the transposes on either side go too where the op's `heads_inside` can stand for them.
#include <algorithm>
#include <cmath>
#include <optional>

#include "runner/onnx/graph/steps.h"
#include "runner/onnx/matcher.h"

namespace assay::importer {
namespace {

// Turns strides in a copy's output into strides in its input, if there are such.
bool Undo(const Node& copy, const Dims& output, const Dims& dims, Dims& strides) {
  // Neighbouring axes that are neighbours in the input too count as one.
  struct Run {
    int64_t size;
    int64_t in_output;
    int64_t in_input;
    int64_t reach = 0;
  };
  std::vector<Run> runs;
  for (size_t i = output.size(); i-- > 0;) {
    if (output[i] == 1) continue;
    if (!runs.empty() && copy.strides[i] == runs.back().in_input * runs.back().size) {
      runs.back().size *= output[i];
    } else {
      runs.push_back({output[i], Product(output, i + 1, output.size()), copy.strides[i]});
    }
  }
  for (size_t i = 0; i < dims.size(); ++i) {
    if (dims[i] == 1) continue;
    const auto run =
        std::ranges::find_if(runs, [&](const Run& r) { return strides[i] < r.in_output * r.size; });
    if (run == runs.end() || strides[i] <= 0 || strides[i] % run->in_output != 0) return false;
    const int64_t step = strides[i] / run->in_output;
    run->reach += (dims[i] - 1) * step;
    if (run->reach >= run->size) return false;
    strides[i] = step * run->in_input;
  }
  return copy.offset == 0;
}

struct TracedOperand {
  ValueId value;
  double factor;  // The operand is this times the value's elements.
};

// Follows an operand of attention back through the transposes and factors in front of it. Element
// [i, j, …] of the operand, which has `dims`, is element i · strides[0] + j · strides[1] + … of x.
// Returns the earliest value in which the strides are `wanted` instead. It goes past a factor only
// if `scalable` is set.
std::optional<TracedOperand> TraceOperand(const Matcher& m, ValueId x, const Dims& dims,
                                          Dims strides, const Dims& wanted, bool scalable) {
  std::optional<TracedOperand> earliest;
  double factor = 1;
  while (x != kAbsent && m.b.elements(x) == Product(dims)) {
    x = m.Uncast(x);
    bool fits = &m.b.dtype(x) == &m.type();
    for (size_t i = 0; i < dims.size(); ++i)
      fits = fits && (dims[i] == 1 || strides[i] == wanted[i]);
    if (fits) earliest = {x, factor};
    const Node* node = m.IsPrivate(x) ? m.Maker(x) : nullptr;
    if (node == nullptr) break;
    if (node->kind == Node::Kind::kView ||
        (node->kind == Node::Kind::kCopy && Undo(*node, m.b.dims(x), dims, strides))) {
      x = node->inputs[0];
    } else {
      x = scalable ? m.Unscaled(x, factor) : kAbsent;
    }
  }
  return earliest;
}

// Something added to the scores, or put in the place of some.
struct Bias {
  ValueId value;
  Dims scores;    // Their dimensions at that point.
  double factor;  // What they are multiplied by afterwards.
  // If this is set, `value` holds truth values that say where it goes.
  std::optional<double> filler;
  bool keeps_where_true = false;
};

struct Scores {
  ValueId q = kAbsent;
  ValueId k = kAbsent;  // Transposed.
  double factor = 1;
  std::vector<Bias> biases;
  Dims heads;  // [B,H], if any step has both.
};

// Goes back past a view that keeps the last two axes.
ValueId Regrouped(const Matcher& m, ValueId x) {
  const Node* node = m.Maker(x);
  if (node == nullptr || node->kind != Node::Kind::kView) return x;
  const Dims after = m.b.dims(x);
  const Dims before = m.b.dims(node->inputs[0]);
  return std::min(after.size(), before.size()) >= 2 &&
                 std::equal(after.end() - 2, after.end(), before.end() - 2)
             ? node->inputs[0]
             : x;
}

// A generated mask starts with a one, and may have no zero. So whatever the seed, its first key
// tells a mask of the keys to keep from one of those to drop, which may drop them all.
bool KeepsFirstKey(const Matcher& m, const Bias& bias, size_t keys) {
  try {
    const std::vector<double> flags = m.b.SeededNumbers(bias.value);
    for (size_t i = 0; i < flags.size(); i += keys) {
      if ((flags[i] != 0) != bias.keeps_where_true) return false;
    }
    return true;
  } catch (const InputError&) {
    return false;  // It takes a kernel or a large weight to work it out.
  }
}

// Adding a very negative number is as good as putting it there, unless that hits a whole row.
bool MasksLikeABias(const Matcher& m, const Bias& bias) {
  if (!(*bias.filler * bias.factor <= -1e4)) return false;
  const Dims dims = Padded(m.b.dims(bias.value), 2);
  if (std::isinf(*bias.filler)) return true;
  if (m.b.known(bias.value) == Draft::Known::kInRun)
    return dims.end()[-2] == 1 && dims.back() > 1 && KeepsFirstKey(m, bias, dims.back());
  if (Product(dims) > int64_t{1} << 22U) return false;
  const std::vector<double> flags = m.b.Numbers(bias.value);
  for (auto row = flags.begin(); row != flags.end(); row += dims.back()) {
    if (std::count(row, row + dims.back(), bias.keeps_where_true ? 1 : 0) == 0) return false;
  }
  return true;
}

std::optional<Scores> FindScores(const Matcher& m, ValueId x, Scores scores, int depth = 0) {
  constexpr int kDeepest = 10;
  const Dims dims = m.b.dims(x);
  const Node* node = m.Maker(x);
  if (node == nullptr || depth == kDeepest || dims.size() < 3 || dims.size() > 4)
    return std::nullopt;
  if (dims.size() == 4 && scores.heads.empty()) scores.heads = {dims[0], dims[1]};
  if (node->op == "matmul") {
    scores.q = node->inputs[0];
    scores.k = node->inputs[1];
    return scores;
  }
  if (Regrouped(m, x) != x) return FindScores(m, Regrouped(m, x), scores, depth + 1);
  const auto from = [&](ValueId earlier, const Bias* bias) -> std::optional<Scores> {
    if (earlier == kAbsent || m.b.dims(earlier) != dims) return std::nullopt;
    Scores further = scores;
    if (bias != nullptr) further.biases.push_back(*bias);
    return FindScores(m, earlier, further, depth + 1);
  };
  for (int side = 0; side < 2 && m.Maker(x, kAdd) != nullptr; ++side) {
    const Bias bias = {m.Uncast(node->inputs[1 - side]), dims, scores.factor, {}};
    if (auto found = from(node->inputs[side], &bias)) return found;
  }
  for (int side = 1; side < 3 && m.Maker(x, kSelect) != nullptr; ++side) {
    const Bias bias = {node->inputs[0], dims, scores.factor, m.Scalar(node->inputs[3 - side]),
                       side == 1};
    if (bias.filler && MasksLikeABias(m, bias)) return from(node->inputs[side], &bias);
  }
  return from(m.Unscaled(x, scores.factor), nullptr);
}

// The x of `x is NaN ? 0 : x`, with which PyTorch zeroes the rows that are wholly masked.
ValueId Unguarded(const Matcher& m, ValueId x) {
  const Node* select = m.Maker(x, kSelect);
  if (select == nullptr || m.Scalar(select->inputs[1]) != 0) return x;
  const Node* test = m.b.Maker(select->inputs[0]);
  const ValueId kept = select->inputs[2];
  const bool guards = test != nullptr && test->kind == Node::Kind::kMap &&
                      test->function == kNotEqual && test->inputs == std::vector{kept, kept};
  return guards && m.b.dims(kept) == m.b.dims(x) ? kept : x;
}

bool MayMaskWholeRows(const Matcher& m, const Scores& scores) {
  if (scores.biases.size() != 1) return !scores.biases.empty();
  const Node* select = m.Maker(scores.biases[0].value, kSelect);
  const auto finite = [&](size_t i) {
    return std::isfinite(m.Scalar(select->inputs[i]).value_or(HUGE_VAL));
  };
  return select == nullptr || !finite(1) || !finite(2);
}

// A bias's dimensions among the op's [B,H,L,S], or none if it does not fit them.
Dims BiasDims(const Matcher& m, const Bias& bias, const Dims& heads) {
  Dims dims = Padded(m.b.dims(bias.value), 4);
  const Dims scores = Padded(bias.scores, 4);
  if (!bias.filler && &m.b.dtype(bias.value) != &m.type()) return {};
  if (dims[0] * dims[1] == Product(heads)) return {heads[0], heads[1], dims[2], dims[3]};
  return dims[0] * dims[1] == 1 || heads == Dims{scores[0], scores[1]} ? dims : Dims();
}

ValueId SumOfBiases(Matcher& m, const Scores& scores) {
  Builder& b = m.b;
  ValueId sum = kAbsent;
  for (const Bias& bias : scores.biases) {
    ValueId term = b.View(bias.value, BiasDims(m, bias, scores.heads));
    if (bias.filler) {
      const ValueId zero = b.Fill(m.type(), {}, 0);
      const ValueId filler = b.Fill(m.type(), {}, *bias.filler);
      term = bias.keeps_where_true ? b.Map(kSelect, {term, zero, filler})
                                   : b.Map(kSelect, {term, filler, zero});
    }
    if (bias.factor != 1) term = b.Map(kMul, {term, b.Scalar(term, bias.factor)});
    sum = sum == kAbsent ? term : b.Map(kAdd, {sum, term});
  }
  return sum;
}

// One of q, k and v.
struct Operand {
  // The strides of [B,H,sequence,depth] in the op's operand.
  Dims Wanted(bool inside) const {
    return inside ? Dims{dims[1] * dims[2] * dims[3], dims[3], dims[1] * dims[3], 1}
                  : BroadcastStrides(dims, 4);
  }
  Dims Stored(bool inside) const {
    return inside ? Dims{dims[0], dims[2], dims[1], dims[3]} : dims;
  }

  ValueId value;
  Dims dims;
  Dims strides;
  std::optional<TracedOperand> traced = {};
};

// `product` is the second matrix product. With `inside`, the root transposes it.
bool FuseProducts(Matcher& m, ValueId product, bool inside) {
  Builder& b = m.b;
  const Node* second = m.Maker(product, "matmul");
  if (second == nullptr) return false;
  const ValueId weights = Regrouped(m, second->inputs[0]);
  const Node* softmax = m.Maker(Regrouped(m, Unguarded(m, weights)), "softmax");
  const Dims y = b.dims(m.root().output);
  Scores start;
  if (inside) start.heads = {y[0], y[2]};
  std::optional<Scores> scores =
      softmax != nullptr ? FindScores(m, softmax->inputs[0], start) : std::nullopt;
  if (!scores || b.elements(scores->q) == 0) return false;
  if (scores->heads.empty()) scores->heads = {b.dims(scores->q)[0], 1};
  const auto dims = [&](int64_t length, int64_t depth) {
    return Dims{scores->heads[0], scores->heads[1], length, depth};
  };
  const int64_t queries = b.dims(product).end()[-2];
  const int64_t keys = b.dims(weights).back();
  const int64_t depth = b.dims(scores->q).back();
  const Operand result = {product, dims(queries, b.dims(product).back()), {}};
  Operand operands[] = {
      {scores->q, dims(queries, depth), BroadcastStrides(dims(queries, depth), 4)},
      {scores->k, dims(keys, depth), {scores->heads[1] * keys * depth, keys * depth, 1, keys}},
      {second->inputs[1], dims(keys, result.dims[3]),
       BroadcastStrides(dims(keys, result.dims[3]), 4)}};
  if (inside && result.Stored(true) != y) return false;

  double scale = scores->factor;
  std::vector<ValueId> leaves;
  for (Operand& operand : operands) {
    operand.traced = TraceOperand(m, operand.value, operand.dims, operand.strides,
                                  operand.Wanted(inside), &operand != &operands[2]);
    leaves.push_back(operand.traced ? operand.traced->value : m.Uncast(operand.value));
    if ((inside && !operand.traced) || &b.dtype(leaves.back()) != &m.type()) return false;
    if (operand.traced) scale *= operand.traced->factor;
  }
  for (const Bias& bias : scores->biases) {
    if (BiasDims(m, bias, scores->heads).empty()) return false;
    leaves.push_back(bias.value);
  }
  const std::vector<int> region = m.Region(leaves);
  if (region.empty() || !(scale > 1e-30 && scale < 1e30)) return false;

  const bool guard = Unguarded(m, weights) != weights && MayMaskWholeRows(m, *scores);
  const bool usual = m.Near(scale, 1 / std::sqrt(static_cast<double>(depth)));
  std::vector<ValueId> inputs;
  for (const Operand& operand : operands) {
    const ValueId leaf = leaves[inputs.size()];
    inputs.push_back(operand.traced ? b.View(leaf, operand.Stored(inside))
                                    : b.Copy(leaf, operand.dims, operand.strides));
  }
  inputs.push_back(SumOfBiases(m, *scores));
  inputs.push_back(kAbsent);  // No sinks.
  const ValueId fused =
      b.Op("attention", inputs, result.Stored(inside),
           {{"scale", usual ? 0.0 : static_cast<float>(scale)}, {"heads_inside", inside}});
  m.Replace(region, fused, guard ? b.ZeroForNaN(fused) : fused);
  return true;
}

}  // namespace

bool FuseAttention(Matcher& m) {
  const Node root = m.root();
  if (root.kind != Node::Kind::kCopy) return FuseProducts(m, root.output, false);
  const Dims y = m.b.dims(root.output);
  if (y.size() != 4 || root.offset != 0 || m.b.elements(root.inputs[0]) != Product(y)) return false;
  Dims transposing = BroadcastStrides({y[0], y[2], y[1], y[3]}, 4);
  std::swap(transposing[1], transposing[2]);
  return root.strides == transposing && FuseProducts(m, Regrouped(m, root.inputs[0]), true);
}

}  // namespace assay::importer
