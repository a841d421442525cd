// Convolutions and pools. One spatial axis becomes two, of which the first has size 1.
#include <algorithm>

#include "runner/onnx/lower.h"

namespace assay::importer {
namespace {

Dims AsPlanes(Dims dims) {
  if (dims.size() == 3) dims.insert(dims.begin() + 2, 1);
  return dims;
}

struct Windows {
  Windows(Call& c, const Dims& given, bool ceil_mode);
  std::vector<NodeAttribute> Attributes() const {
    return {{"strides", strides}, {"pads", pads}, {"dilations", dilations}};
  }

  Dims x;  // [N,C,H,W]
  Dims y;
  Dims window;
  Dims strides;
  Dims pads;
  Dims dilations;
};

Dims Checked(const char* name, const Dims& list, size_t count, int64_t lowest) {
  constexpr int64_t kHighest = 1 << 20;
  Require(list.size() == count &&
              std::ranges::all_of(list, [&](int64_t n) { return n >= lowest && n <= kHighest; }),
          "expected {} numbers from {} to {} as `{}`, found {}", count, lowest, kHighest, name,
          Text(list));
  return list;
}

Windows::Windows(Call& c, const Dims& given, bool ceil_mode)
    : x(AsPlanes(c.b.dims(c.InOfRank(0, 3)))), y(x) {
  c.Support(x.size() == 4, "more than two spatial axes");
  const size_t axes = c.b.rank(c.In(0)) - 2;
  const auto list = [&](const char* name, size_t count, int64_t usual) {
    return Checked(name, c.Ints(name).value_or(Dims(count, usual)), count, usual);
  };
  window = Padded(Checked("kernel_shape", given, axes, 1), 2);
  strides = Padded(list("strides", axes, 1), 2);
  dilations = Padded(list("dilations", axes, 1), 2);
  pads = list("pads", 2 * axes, 0);
  if (axes == 1) pads = {0, pads[0], 0, pads[1]};
  const std::string rule = c.Word("auto_pad", "NOTSET");
  const bool same = rule == "SAME_UPPER" || rule == "SAME_LOWER";
  Require(same || rule == "VALID" || rule == "NOTSET" || rule.empty(),
          "expected NOTSET, VALID, SAME_UPPER or SAME_LOWER as `auto_pad`, found `{}`", rule);
  for (size_t i = 0; i < 2; ++i) {
    const int64_t size = x[2 + i];
    const int64_t reach = dilations[i] * (window[i] - 1) + 1;
    if (same) {
      const int64_t both =
          std::max<int64_t>((size - 1) / strides[i] * strides[i] + reach - size, 0);
      pads[i] = rule == "SAME_UPPER" ? both / 2 : both - both / 2;
      pads[2 + i] = both - pads[i];
    }
    const int64_t room = size + pads[i] + pads[2 + i] - reach;
    c.Support(room >= 0 || !ceil_mode, "ceil_mode and a window that is larger than its input");
    Require(room >= 0 && size > 0, "a window of {} does not fit into {}", Text(given),
            Text(c.b.dims(c.In(0))));
    y[2 + i] = room / strides[i] + 1;
    if (ceil_mode && room % strides[i] != 0 && y[2 + i] * strides[i] < size + pads[i]) ++y[2 + i];
  }
}

ValueId WithGivenRank(Call& c, ValueId y) {
  Dims dims = c.b.dims(y);
  if (c.b.rank(c.In(0)) == 3) dims.erase(dims.begin() + 2);
  return c.b.View(y, dims);
}

ValueId Conv(Call& c) {
  Builder& b = c.b;
  const Dims w = b.dims(c.InOfRank(1, 3));
  const Dims window(w.begin() + 2, w.end());
  Require(c.Ints("kernel_shape").value_or(window) == window,
          "expected `kernel_shape` to be that of the weights, {}", Text(window));
  Windows windows(c, window, false);
  const int64_t channels = windows.x[1];
  const int64_t groups = c.Int("group", 1);
  Require(groups > 0 && channels > 0 && channels % groups == 0 && channels / groups == w[1] &&
              w[0] % groups == 0,
          "cannot apply weights of {} to {} channels in {} groups", Text(w), channels, groups);
  windows.y[1] = w[0];
  const ValueId bias = c.Optional(2) == kAbsent ? kAbsent : b.View(c.In(2), {w[0]});
  std::vector<NodeAttribute> attributes = windows.Attributes();
  attributes.push_back({"groups", groups});
  return WithGivenRank(
      c, b.Op("conv", {b.View(c.In(0), windows.x), b.View(c.In(1), AsPlanes(w)), bias}, windows.y,
              attributes));
}

ValueId Pool(Call& c, const char* op, std::vector<NodeAttribute> attributes) {
  const bool ceil_mode = c.Flag("ceil_mode");
  const Windows windows(c, c.NeededInts("kernel_shape"), ceil_mode);
  for (size_t i = 0; i < 4; ++i) {
    const int64_t gap = windows.dilations[i % 2];
    const bool touches = windows.pads[i] <= gap * (windows.window[i % 2] - 1) &&
                         (windows.pads[i] == 0 || gap <= windows.x[2 + i % 2]);
    c.Support(touches, "windows that may hold only padding");
  }
  for (NodeAttribute& attribute : windows.Attributes()) attributes.push_back(std::move(attribute));
  attributes.push_back({"window", windows.window});
  attributes.push_back({"ceil_mode", ceil_mode});
  return WithGivenRank(
      c, c.b.Op(op, {c.b.View(c.In(0), windows.x)}, windows.y, std::move(attributes)));
}

ValueId MaxPool(Call& c) {
  c.Ignore({"storage_order"});  // Concerns only the indices.
  return Pool(c, "max_pool", {});
}

ValueId AveragePool(Call& c) {
  return Pool(c, "average_pool", {{"count_include_pad", c.Flag("count_include_pad")}});
}

}  // namespace

std::span<const Lowering> WindowLowerings() {
  static constexpr Lowering kAll[] = {
      {"AveragePool", AveragePool}, {"Conv", Conv}, {"MaxPool", MaxPool}};
  return kAll;
}

}  // namespace assay::importer
