// Ops that move elements about in a way that does not depend on any of them.
#include <algorithm>
#include <numeric>

#include "runner/onnx/graph/steps.h"
#include "runner/onnx/lower.h"

namespace assay::importer {
namespace {

ValueId Identity(Call& c) { return c.In(0); }

ValueId Reshape(Call& c) {
  const ValueId x = c.In(0);
  const Dims from = c.b.dims(x);
  const Dims asked = c.NeededInts("shape", 1);
  Dims to = asked;
  const bool keeps_zeros = c.Flag("allowzero");
  for (size_t i = 0; i < to.size() && i < from.size(); ++i) {
    if (to[i] == 0 && !keeps_zeros) to[i] = from[i];
  }
  if (const auto open = std::ranges::find(to, -1); open != to.end()) {
    *open = 1;
    CheckDims(to);
    Require(Product(to) > 0 && Product(from) % Product(to) == 0, "cannot reshape {} to {}",
            Text(from), Text(asked));
    *open = Product(from) / Product(to);
  }
  return c.b.View(x, to);
}

ValueId Flatten(Call& c) {
  const ValueId x = c.In(0);
  const Dims dims = c.b.dims(x);
  const size_t axis = c.Int("axis", 1) == std::ssize(dims) ? dims.size() : c.Axis(x, 1);
  return c.b.View(x, {Product(dims, 0, axis), Product(dims, axis, dims.size())});
}

ValueId Squeeze(Call& c) {
  Dims dims = c.b.dims(c.In(0));
  const std::optional<Dims> axes = c.Ints("axes", 1);
  constexpr int64_t kGone = -1;
  for (const int64_t axis : axes.value_or(Dims())) {
    int64_t& size = dims[CheckedAxis(axis, dims.size())];
    Require(size == 1 || size == kGone, "expected size 1 on axis {}, found {}", axis, size);
    size = kGone;
  }
  std::erase(dims, axes ? kGone : 1);
  return c.b.View(c.In(0), dims);
}

ValueId Unsqueeze(Call& c) {
  Dims dims = c.b.dims(c.In(0));
  const Dims given = c.NeededInts("axes", 1);
  std::set<int> axes;
  for (const int64_t axis : given) axes.insert(CheckedAxis(axis, dims.size() + given.size()));
  Require(axes.size() == given.size(), "expected each axis once, found {}", Text(given));
  for (const int axis : axes) dims.insert(dims.begin() + axis, 1);
  return c.b.View(c.In(0), dims);
}

ValueId Transpose(Call& c) {
  Dims reversed(c.b.rank(c.In(0)));
  std::iota(reversed.rbegin(), reversed.rend(), 0);
  return c.b.Transpose(c.In(0), c.Ints("perm").value_or(reversed));
}

ValueId Expand(Call& c) {
  return c.b.Expand(c.In(0), Broadcast(c.b.dims(c.In(0)), c.NeededInts("shape", 1)));
}

ValueId Tile(Call& c) {
  ValueId x = c.In(0);
  Dims dims = c.b.dims(x);
  const Dims repeats = c.NeededInts("repeats", 1);
  Require(repeats.size() == dims.size(), "expected {} repeats, found {}", dims.size(),
          repeats.size());
  for (size_t i = 0; i < dims.size(); ++i) {
    const int64_t inner = Product(dims, i, dims.size());
    x = c.b.Copy(x, {Product(dims, 0, i), repeats[i], inner}, {inner, 0, 1});
    CheckDims({dims[i], repeats[i]});
    dims[i] *= repeats[i];
    x = c.b.View(x, dims);
  }
  return x;
}

ValueId Concat(Call& c) {
  std::vector<ValueId> parts = c.Inputs();
  // PyTorch passes over an empty list, whatever the rank of the others.
  std::erase_if(parts, [&](ValueId part) { return c.b.dims(part) == Dims{0}; });
  if (parts.empty()) parts = {c.In(0)};
  return c.b.Concat(parts, c.Axis(parts[0], 1));
}

ValueId Split(Call& c) {
  const ValueId x = c.In(0);
  const int axis = c.Axis(x, 0);
  const int64_t size = c.b.dims(x)[axis];
  const int64_t count = std::ssize(c.node().outputs);
  Require(c.Int("num_outputs", count) == count, "expected num_outputs to be {}", count);
  Dims equal(count, (size + count - 1) / count);
  equal.back() = size - (count - 1) * equal.back();
  const Dims sizes = c.Ints("split", 1).value_or(equal);
  Require(std::ssize(sizes) == count, "expected {} sizes, found {}", count, sizes.size());
  std::vector<ValueId> parts;
  int64_t first = 0;
  for (const int64_t part : sizes) {
    parts.push_back(c.b.Slice(x, axis, first, part));
    c.Out(parts.size() - 1, parts.back());
    first += part;
  }
  Require(first == size, "expected sizes that add up to {}, found {}", size, Text(sizes));
  return parts[0];
}

ValueId Slice(Call& c) {
  const ValueId x = c.In(0);
  const Dims starts = c.NeededInts("starts", 1);
  const Dims ends = c.NeededInts("ends", 2);
  Dims axes(starts.size());
  std::iota(axes.begin(), axes.end(), 0);
  axes = c.Ints("axes", 3).value_or(axes);
  const Dims steps = c.Ints("steps", 4).value_or(Dims(starts.size(), 1));
  Require(
      ends.size() == starts.size() && axes.size() == starts.size() && steps.size() == starts.size(),
      "expected as many ends, axes and steps as starts");
  Dims dims = c.b.dims(x);
  Dims strides = BroadcastStrides(dims, dims.size());
  int64_t offset = 0;
  for (size_t i = 0; i < starts.size(); ++i) {
    const int axis = CheckedAxis(axes[i], dims.size());
    const int64_t size = dims[axis];
    const int64_t step = steps[i];
    Require(step != 0, "expected a step other than 0");
    if (size == 0) continue;
    const int64_t back = step < 0 ? 1 : 0;
    const auto place = [&](int64_t at, int64_t lowest) {
      return std::clamp(at < 0 ? at + size : at, lowest, size - back);
    };
    const int64_t start = place(starts[i], 0);
    const int64_t span = (place(ends[i], -back) - start) * (1 - 2 * back);
    dims[axis] = span > 0 ? (span - 1) / std::abs(step) + 1 : 0;
    offset += start * strides[axis];
    if (dims[axis] > 1) strides[axis] *= step;
  }
  return c.b.Copy(x, dims, strides, offset);
}

// The element of an axis of `size` that place i repeats.
int64_t Repeated(std::string_view mode, int64_t i, int64_t size) {
  if (mode == "edge" || size == 1) return std::clamp<int64_t>(i, 0, size - 1);
  const int64_t period = mode == "wrap" ? size : 2 * size - 2;
  const int64_t phase = (i % period + period) % period;
  return phase < size ? phase : period - phase;
}

ValueId Pad(Call& c) {
  ValueId x = c.In(0);
  const std::string mode = c.Word("mode", "constant");
  c.Support(mode == "constant" || mode == "edge" || mode == "reflect" || mode == "wrap",
            "the mode " + mode);
  const Dims pads = c.NeededInts("pads", 1);
  Dims axes(c.b.rank(x));
  std::iota(axes.begin(), axes.end(), 0);
  axes = c.Ints("axes", 3).value_or(axes);
  Require(pads.size() == 2 * axes.size(), "expected {} pads, found {}", 2 * axes.size(),
          pads.size());
  const ValueId filler =
      c.Optional(2) != kAbsent ? c.b.View(c.In(2), {}) : c.b.Scalar(x, c.Real("value", 0));
  for (size_t i = 0; i < axes.size(); ++i) {
    const int axis = CheckedAxis(axes[i], c.b.rank(x));
    const int64_t before = std::max<int64_t>(pads[i], 0);
    const int64_t after = std::max<int64_t>(pads[axes.size() + i], 0);
    const int64_t size = c.b.dims(x)[axis] + pads[i] - before + pads[axes.size() + i] - after;
    const auto border = [&](int64_t width) {
      Dims dims = c.b.dims(x);
      dims[axis] = width;
      return c.b.Expand(filler, dims);
    };
    if (size <= 0 && mode == "constant") {
      x = border(before + size + after);
      continue;
    }
    x = c.b.Slice(x, axis, before - pads[i], size);
    if (before + after == 0) continue;
    const auto source = [=](int64_t at) { return Repeated(mode, at - before, size); };
    x = mode == "constant"
            ? c.b.Concat({border(before), x, border(after)}, axis)
            : c.b.Gather(x, c.b.Table(Int64(), {before + size + after}, source), axis);
  }
  return x;
}

ValueId DepthToSpace(Call& c) {
  const Dims d = c.b.dims(c.InOfRank(0, 4));
  const int64_t n = c.Int("blocksize");
  CheckDims({n, n});
  Require(n > 0, "expected a blocksize above 0");
  const int64_t channels = d[1] / (n * n);
  const ValueId blocks =
      c.Word("mode", "DCR") == "DCR"
          ? c.b.Transpose(c.b.View(c.In(0), {d[0], n, n, channels, d[2], d[3]}), {0, 3, 4, 1, 5, 2})
          : c.b.Transpose(c.b.View(c.In(0), {d[0], channels, n, n, d[2], d[3]}),
                          {0, 1, 4, 2, 5, 3});
  return c.b.View(blocks, {d[0], channels, d[2] * n, d[3] * n});
}

}  // namespace

std::span<const Lowering> ShapeLowerings() {
  static constexpr Lowering kAll[] = {
      {"Concat", Concat},       {"DepthToSpace", DepthToSpace},
      {"Expand", Expand},       {"Flatten", Flatten},
      {"Identity", Identity},   {"Pad", Pad},
      {"Reshape", Reshape},     {"Slice", Slice},
      {"Split", Split},         {"Squeeze", Squeeze},
      {"Tile", Tile},           {"Transpose", Transpose},
      {"Unsqueeze", Unsqueeze},
  };
  return kAll;
}

}  // namespace assay::importer
