// Ops that pick elements by their indices.
#include <algorithm>

#include "runner/onnx/lower.h"
#include "runner/onnx/passes.h"

namespace assay::importer {
namespace {

// An embedding kernel may read anywhere if its indices are out of range.
bool SurelyInRange(Builder& b, ValueId indices, int64_t size) {
  if (b.known(indices) == Draft::Known::kInRun)
    return UnderlyingInput(b.draft(), indices) != kAbsent;
  return std::ranges::all_of(b.Numbers(indices), [&](double index) {
    return index >= 0 && index < static_cast<double>(size);
  });
}

// Each round of an embedding bag's loop looks up a slice of one list of indices. This looks up the
// whole list, once for all rounds, and returns the slice's rows. Otherwise it returns kAbsent.
ValueId RowsOfWholeLookup(Builder& b, ValueId table, ValueId indices) {
  const Node* slice = b.Maker(indices);
  if (slice == nullptr || slice->kind != Node::Kind::kCopy || b.rank(indices) != 1 ||
      (b.elements(indices) > 1 && slice->strides[0] != 1))
    return kAbsent;
  const ValueId list = slice->inputs[0];
  const int64_t first = slice->offset;
  if (b.rank(list) != 1) return kAbsent;
  const auto is_lookup = [&](const Node& node) {
    if (node.op != "embedding" || node.inputs[0] != table) return false;
    const Node* cast = &b.dtype(list) != &Int64() ? b.Maker(node.inputs[1]) : nullptr;
    const bool casts = cast != nullptr && cast->kind == Node::Kind::kMap && cast->function == kCast;
    return (casts ? cast->inputs[0] : node.inputs[1]) == list;
  };
  const std::vector<Node>& nodes = b.draft().nodes;
  const auto earlier = std::find_if(nodes.rbegin(), nodes.rend(), is_lookup);
  ValueId rows = earlier != nodes.rend() ? earlier->output : kAbsent;
  if (rows == kAbsent) {
    if (!SurelyInRange(b, list, b.dims(table)[0])) return kAbsent;
    rows = b.Op("embedding", {table, b.Cast(list, Int64())}, {b.elements(list), b.dims(table)[1]});
  }
  return b.Slice(rows, 0, first, b.elements(indices));
}

ValueId Gather(Call& c) {
  const ValueId x = c.In(0);
  const ValueId indices = c.In(1);
  const int axis = c.Axis(x, 0);
  const ValueId gathered = c.b.Gather(x, indices, axis);
  const bool looks_up = axis == 0 && c.b.rank(x) == 2 && c.b.dtype(x).floating() &&
                        c.b.rank(indices) > 0 && !c.b.IsConstant(gathered);
  const ValueId rows = looks_up && c.in_loop() ? RowsOfWholeLookup(c.b, x, indices) : kAbsent;
  if (rows != kAbsent) return rows;
  if (!looks_up || !SurelyInRange(c.b, indices, c.b.dims(x)[0])) return gathered;
  return c.b.Op("embedding", {x, c.b.Cast(indices, Int64())}, c.b.dims(gathered));
}

// How far indices into `axis` lead in a flat tensor. Looking that up also checks their range.
ValueId Offsets(Builder& b, const Dims& dims, size_t axis, ValueId indices) {
  const int64_t stride = Product(dims, axis + 1, dims.size());
  return b.Gather(b.Table(Int64(), {dims[axis]}, [=](int64_t i) { return i * stride; }), indices,
                  0);
}

// 0 to size - 1 along one of `rank` axes.
ValueId Iota(Builder& b, size_t rank, size_t axis, int64_t size) {
  Dims dims(rank, 1);
  dims[axis] = size;
  return b.Table(Int64(), dims, [](int64_t i) { return i; });
}

ValueId GatherElements(Call& c) {
  const ValueId x = c.In(0);
  const Dims dims = c.b.dims(x);
  const Dims picked = c.b.dims(c.In(1));
  const size_t axis = c.Axis(x, 0);
  Require(picked.size() == dims.size(), "expected indices with {} axes, found {}", dims.size(),
          picked.size());
  ValueId offsets = c.b.Fill(Int64(), {}, 0);
  for (size_t i = 0; i < dims.size(); ++i) {
    if (i == axis) continue;
    Require(picked[i] <= dims[i], "expected indices that fit into {}, found {}", Text(dims),
            Text(picked));
    offsets = c.b.Map(kAdd, {offsets, Offsets(c.b, dims, i, Iota(c.b, dims.size(), i, picked[i]))});
  }
  offsets = c.b.Map(kAdd, {offsets, Offsets(c.b, dims, axis, c.In(1))});
  return c.b.Gather(c.b.View(x, {Product(dims)}), offsets, 0);
}

ValueId GatherND(Call& c) {
  const Dims dims = c.b.dims(c.In(0));
  const ValueId indices = c.InOfRank(1, 1);
  Dims picked = c.b.dims(indices);
  const int64_t depth = picked.back();
  picked.pop_back();
  const int64_t batch = c.Int("batch_dims", 0);
  Require(batch >= 0 && batch <= std::ssize(picked) && depth >= 1 &&
              batch + depth <= std::ssize(dims) &&
              std::equal(dims.begin(), dims.begin() + batch, picked.begin()),
          "cannot index {} with {} after {} batch axes", Text(dims), Text(c.b.dims(indices)),
          batch);
  const Dims indexed(dims.begin(), dims.begin() + batch + depth);
  ValueId offsets = c.b.Fill(Int64(), {}, 0);
  for (int64_t i = 0; i < batch + depth; ++i) {
    const ValueId index =
        i < batch ? Iota(c.b, picked.size(), i, picked[i])
                  : c.b.View(c.b.Slice(indices, c.b.rank(indices) - 1, i - batch, 1), picked);
    offsets = c.b.Map(kAdd, {offsets, Offsets(c.b, indexed, i, index)});
  }
  Dims rows(dims.begin() + batch + depth - 1, dims.end());
  rows[0] = Product(indexed);
  return c.b.Gather(c.b.View(c.In(0), rows), offsets, 0);
}

ValueId Trilu(Call& c) {
  const ValueId x = c.InOfRank(0, 2);
  const Dims dims = c.b.dims(x);
  const int64_t width = dims.back();
  const double diagonal = c.Optional(1) != kAbsent ? c.Number(1) : 0;
  const ValueId kept = c.b.Table(Bool(), {dims.end() - 2, dims.end()},
                                 [=, upper = c.Flag("upper", true)](int64_t i) {
                                   const int64_t above = i % width - i / width;
                                   return upper ? static_cast<double>(above) >= diagonal
                                                : static_cast<double>(above) <= diagonal;
                                 });
  return c.b.Map(kSelect, {kept, x, c.b.Scalar(x, 0)});
}

}  // namespace

std::span<const Lowering> IndexLowerings() {
  static constexpr Lowering kAll[] = {
      {"Gather", Gather},
      {"GatherElements", GatherElements},
      {"GatherND", GatherND},
      {"Trilu", Trilu},
  };
  return kAll;
}

}  // namespace assay::importer
