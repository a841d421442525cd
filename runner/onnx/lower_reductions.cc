// Ops along axes. The catalogue's work on the last, so others are moved there.
#include <algorithm>
#include <cmath>
#include <utility>

#include "runner/onnx/lower.h"

namespace assay::importer {
namespace {

struct Reducer {
  const char* op;  // Null if the catalogue has none.
  Function function;
  double neutral;
  bool averages = false;
  const char* pool = nullptr;  // The op for the planes of an image.
};
constexpr Reducer kSum = {"reduce_sum", kAdd, 0};
constexpr Reducer kMean = {"reduce_mean", kAdd, 0, true, "global_average_pool"};
constexpr Reducer kMaximum = {"reduce_max", kMax, -HUGE_VAL, false, "global_max_pool"};
constexpr Reducer kMinimum = {"reduce_min", kMin, HUGE_VAL};
constexpr Reducer kProduct = {nullptr, kMul, 1};

bool NeedsKernel(const Builder& b, ValueId x) {
  return b.dtype(x).floating() && !b.IsConstant(x) && b.elements(x) > 0;
}

// x[…,N] gives y[…,1]. What no kernel does is done by maps, which halve the rows in turn.
ValueId ReduceRows(Builder& b, const Reducer& reducer, ValueId x) {
  Dims dims = b.dims(x);
  const int64_t width = std::exchange(dims.back(), 1);
  if (reducer.op != nullptr && NeedsKernel(b, x)) return b.Op(reducer.op, {x}, dims);
  const int last = b.rank(x) - 1;
  if (width == 0) x = b.Fill(b.dtype(x), dims, reducer.neutral);
  for (int64_t left = width; left > 1; left -= left / 2) {
    const int64_t half = left / 2;
    const ValueId pairs =
        b.Map(reducer.function, {b.Slice(x, last, 0, half), b.Slice(x, last, half, half)});
    x = b.Concat({pairs, b.Slice(x, last, 2 * half, left % 2)}, last);
  }
  return reducer.averages ? b.Map(kDiv, {x, b.Scalar(x, static_cast<double>(width))}) : x;
}

// Keeps the axes, with size 1.
ValueId Reduce(Builder& b, const Reducer& reducer, ValueId x, const std::set<int>& axes) {
  if (axes.empty()) return x;
  Dims result = b.dims(x);
  Dims order;
  Dims rows;
  for (int i = 0; i < b.rank(x); ++i) {
    if (axes.contains(i)) continue;
    order.push_back(i);
    rows.push_back(result[i]);
  }
  rows.push_back(1);
  for (const int axis : axes) {
    order.push_back(axis);
    rows.back() *= std::exchange(result[axis], 1);
  }
  if (reducer.pool != nullptr && b.rank(x) == 4 && axes == std::set{2, 3} && NeedsKernel(b, x))
    return b.Op(reducer.pool, {x}, result);
  return b.View(ReduceRows(b, reducer, b.View(b.Transpose(x, order), rows)), result);
}

std::set<int> Axes(Call& c) {
  const int rank = c.b.rank(c.In(0));
  std::set<int> axes;
  for (const int64_t axis : c.Ints("axes", 1).value_or(Dims()))
    axes.insert(CheckedAxis(axis, rank));
  if (c.Flag("noop_with_empty_axes") || !axes.empty()) return axes;
  for (int i = 0; i < rank; ++i) axes.insert(i);
  return axes;
}

ValueId KeepOrDrop(Call& c, ValueId y, const std::set<int>& axes) {
  if (c.Flag("keepdims", true)) return y;
  Dims dims = c.b.dims(y);
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) dims.erase(dims.begin() + *axis);
  return c.b.View(y, dims);
}

ValueId ReduceAsAsked(Call& c, const Reducer& reducer, ValueId x) {
  const std::set<int> axes = Axes(c);
  return KeepOrDrop(c, Reduce(c.b, reducer, x, axes), axes);
}

template <const Reducer& kReducer>
ValueId Plain(Call& c) {
  return ReduceAsAsked(c, kReducer, c.In(0));
}

ValueId ReduceL1(Call& c) { return ReduceAsAsked(c, kSum, c.b.Map(kAbs, {c.In(0)})); }
ValueId ReduceSumSquare(Call& c) {
  return ReduceAsAsked(c, kSum, c.b.Map(kMul, {c.In(0), c.In(0)}));
}
ValueId ReduceL2(Call& c) { return c.b.Map(kSqrt, {ReduceSumSquare(c)}); }
ValueId ReduceLogSum(Call& c) { return c.b.Map(kLog, {Plain<kSum>(c)}); }

template <const Reducer& kReducer>
ValueId GlobalPool(Call& c) {
  std::set<int> axes;
  for (int i = 2; i < c.b.rank(c.InOfRank(0, 3)); ++i) axes.insert(i);
  return Reduce(c.b, kReducer, c.In(0), axes);
}

// The first or last place that holds the extreme. A NaN counts as one.
template <const Reducer& kReducer>
ValueId Argument(Call& c) {
  Builder& b = c.b;
  const ValueId x = c.In(0);
  const int axis = c.Axis(x, 0);
  Dims along(b.rank(x) - axis, 1);
  along[0] = b.dims(x)[axis];
  Require(along[0] > 0, "expected an axis that is not empty");
  const bool last = c.Flag("select_last_index");
  // Maps are exact, and agree with one another on NaN.
  const ValueId extreme = Reduce(b, {nullptr, kReducer.function, 0}, x, {axis});
  const ValueId hits = b.Map(kMax, {b.Map(kEqual, {x, extreme}), b.Map(kNotEqual, {x, x})});
  const ValueId places = b.Table(Int64(), along, [](int64_t i) { return i; });
  const ValueId found =
      b.Map(kSelect, {hits, places, b.Scalar(places, last ? 0 : static_cast<double>(along[0]))});
  return KeepOrDrop(c, Reduce(b, last ? kMaximum : kMinimum, found, {axis}), {axis});
}

// Each round adds the sums so far, moved twice as far as in the round before.
ValueId CumSum(Call& c) {
  Builder& b = c.b;
  ValueId x = c.In(0);
  const Dims given = c.NeededInts("axis", 1);
  Require(given.size() == 1, "expected one axis, found {}", given.size());
  const int axis = CheckedAxis(given[0], b.rank(x));
  const int64_t size = b.dims(x)[axis];
  const bool reverse = c.Flag("reverse");
  const auto moved = [&](int64_t by) {
    Dims gap = b.dims(x);
    gap[axis] = by;
    const ValueId zeros = b.Fill(b.dtype(x), gap, 0);
    const ValueId rest = b.Slice(x, axis, reverse ? by : 0, size - by);
    return reverse ? b.Concat({rest, zeros}, axis) : b.Concat({zeros, rest}, axis);
  };
  if (c.Flag("exclusive") && size > 0) x = moved(1);
  for (int64_t by = 1; by < size; by *= 2) x = b.Map(kAdd, {x, moved(by)});
  return x;
}

ValueId Normalise(Call& c, const char* op) {
  const ValueId x = c.In(0);
  const Dims dims = c.b.dims(x);
  const int last = c.b.rank(x) - 1;
  const int axis = c.Axis(x, c.opset() < 13 ? 1 : -1);
  if (c.opset() < 13 && axis != last) {
    const Dims rows = {Product(dims, 0, axis), Product(dims, axis, dims.size())};
    return c.b.View(c.b.Op(op, {c.b.View(x, rows)}, rows), dims);
  }
  const ValueId rows = c.b.MoveAxis(x, axis, last);
  return c.b.MoveAxis(c.b.Op(op, {rows}, c.b.dims(rows)), last, axis);
}

ValueId Softmax(Call& c) { return Normalise(c, "softmax"); }
ValueId LogSoftmax(Call& c) { return Normalise(c, "log_softmax"); }

}  // namespace

std::span<const Lowering> ReductionLowerings() {
  static constexpr Lowering kAll[] = {
      {"ArgMax", Argument<kMaximum>},
      {"ArgMin", Argument<kMinimum>},
      {"CumSum", CumSum},
      {"GlobalAveragePool", GlobalPool<kMean>},
      {"GlobalMaxPool", GlobalPool<kMaximum>},
      {"LogSoftmax", LogSoftmax},
      {"ReduceL1", ReduceL1},
      {"ReduceL2", ReduceL2},
      {"ReduceLogSum", ReduceLogSum},
      {"ReduceMax", Plain<kMaximum>},
      {"ReduceMean", Plain<kMean>},
      {"ReduceMin", Plain<kMinimum>},
      {"ReduceProd", Plain<kProduct>},
      {"ReduceSum", Plain<kSum>},
      {"ReduceSumSquare", ReduceSumSquare},
      {"Softmax", Softmax},
  };
  return kAll;
}

}  // namespace assay::importer
