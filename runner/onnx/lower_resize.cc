// Resize, one axis at a time. Each new element is a weighted sum of a few old ones, so an axis
// becomes a gather and a product for each of those, and their sum.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "runner/onnx/lower.h"

namespace assay::importer {
namespace {

struct ResizedAxis {
  int axis;
  int64_t from;
  int64_t to;
  double scale;
  double length;  // `to` before it was rounded.
};

std::vector<ResizedAxis> ResizedAxes(Call& c) {
  const Dims dims = c.b.dims(c.In(0));
  Dims axes(dims.size());
  std::iota(axes.begin(), axes.end(), 0);
  axes = c.Ints("axes").value_or(axes);
  const auto list = [&](size_t input) {
    return c.Optional(input) != kAbsent ? c.b.Numbers(c.In(input)) : std::vector<double>();
  };
  const std::vector<double> scales = list(2);
  const std::vector<double> sizes = list(3);
  Require(scales.empty() || sizes.empty(), "expected scales or sizes, found both");
  const std::vector<double>& given = sizes.empty() ? scales : sizes;
  Require(given.size() == axes.size(), "expected {} scales or sizes, found {}", axes.size(),
          given.size());
  const std::string policy = c.Word("keep_aspect_ratio_policy", "stretch");
  c.Support(policy == "stretch", "the keep_aspect_ratio_policy " + policy);

  std::vector<ResizedAxis> resized;
  std::set<int> seen;
  for (size_t i = 0; i < axes.size(); ++i) {
    const int axis = CheckedAxis(axes[i], dims.size());
    Require(seen.insert(axis).second, "expected each axis once, found {}", Text(axes));
    const auto from = static_cast<double>(dims[axis]);
    // ONNX works out the size in f32, where 10 times 0.7 is 7.
    const double length = sizes.empty() ? static_cast<float>(from * given[i]) : given[i];
    if (length == from) continue;
    Require(from > 0 && given[i] > 0 && length < 0x1p53, "cannot resize an axis of {} to {}", from,
            length);
    resized.push_back({axis, dims[axis], static_cast<int64_t>(length),
                       sizes.empty() ? given[i] : length / from, length});
  }
  return resized;
}

// Says where in the old axis each new element lies.
std::function<double(int64_t)> SourcePlaces(Call& c, const std::string& mode,
                                            const ResizedAxis& r) {
  const auto from = static_cast<double>(r.from);
  const auto to = static_cast<double>(r.to);
  const auto line = [scale = r.scale](double before, double after) {
    return [=](int64_t i) { return (static_cast<double>(i) + before) / scale + after; };
  };
  if (mode == "asymmetric") return line(0, 0);
  if (mode == "tf_half_pixel_for_nn") return line(0.5, 0);
  if (mode == "half_pixel_symmetric") return line(0.5, from / 2 * (1 - to / r.length) - 0.5);
  if (mode == "half_pixel" || (mode == "pytorch_half_pixel" && r.to > 1)) return line(0.5, -0.5);
  c.Support(mode == "align_corners" || mode == "pytorch_half_pixel",
            "the coordinate_transformation_mode " + mode);
  // ONNX's own tests divide by the unrounded size in version 1.12, and by the rounded one in 1.24.
  c.Support(r.to <= 1 || to == r.length, "align_corners and a scale that gives no whole size");
  return [=](int64_t i) { return i == 0 ? 0 : static_cast<double>(i) * (from - 1) / (to - 1); };
}

std::function<double(double)> NearestRounding(Call& c) {
  const std::string mode = c.Word("nearest_mode", "round_prefer_floor");
  if (mode == "floor") return [](double x) { return std::floor(x); };
  if (mode == "ceil") return [](double x) { return std::ceil(x); };
  if (mode == "round_prefer_ceil") return [](double x) { return std::floor(x + 0.5); };
  c.Support(mode == "round_prefer_floor", "the nearest_mode " + mode);
  return [](double x) { return std::ceil(x - 0.5); };
}

// Takes the element at place(i) for each new element i. Places beyond an end give that end.
ValueId Pick(Builder& b, ValueId x, const ResizedAxis& r, std::function<double(int64_t)> place) {
  const auto inside = [last = static_cast<double>(r.from - 1), place = std::move(place)](
                          int64_t i) { return std::clamp(place(i), 0.0, last); };
  return b.Gather(x, b.Table(Int64(), {r.to}, inside), r.axis);
}

// How much an old element counts, by its distance from a new one.
struct Filter {
  double radius() const { return cubic ? 2 : 1; }
  double Weight(double distance) const {
    const double d = std::abs(distance);
    if (d >= radius()) return 0;
    if (!cubic) return 1 - d;
    return d <= 1 ? ((a + 2) * d - (a + 3)) * d * d + 1 : a * (((d - 5) * d + 8) * d - 4);
  }

  bool cubic;
  double a;
  bool excludes_outside;
};

ValueId Interpolate(Builder& b, ValueId x, const ResizedAxis& r, const Filter& filter,
                    const std::function<double(int64_t)>& place) {
  const int taps = 2 * static_cast<int>(filter.radius());
  const auto source = [=](int64_t i, int tap) {
    return std::floor(place(i)) + 1 - filter.radius() + tap;
  };
  const auto weight = [=](int64_t i, int tap) {
    const double at = source(i, tap);
    const bool outside = at < 0 || at >= static_cast<double>(r.from);
    return outside && filter.excludes_outside ? 0 : filter.Weight(at - place(i));
  };
  Dims along(b.rank(x) - r.axis, 1);
  along[0] = r.to;
  ValueId sum = kAbsent;
  for (int tap = 0; tap < taps; ++tap) {
    const ValueId shares = b.Table(b.dtype(x), along, [=](int64_t i) {
      double total = 0;
      for (int each = 0; each < taps; ++each) total += weight(i, each);
      return weight(i, tap) / total;
    });
    const ValueId term =
        b.Map(kMul, {Pick(b, x, r, [=](int64_t i) { return source(i, tap); }), shares});
    sum = sum == kAbsent ? term : b.Map(kAdd, {sum, term});
  }
  return sum;
}

ValueId Resize(Call& c) {
  c.Support(c.opset() >= 11, "an opset before 11");
  const std::string transformation = c.Word("coordinate_transformation_mode", "half_pixel");
  c.Support(transformation != "tf_crop_and_resize",
            "the coordinate_transformation_mode " + transformation);
  // These two belong to that mode alone.
  c.Optional(1);
  c.Ignore({"extrapolation_value"});
  ValueId x = c.In(0);
  const std::string mode = c.Word("mode", "nearest");
  const bool nearest = mode == "nearest";
  c.Support(nearest || mode == "linear" || mode == "cubic", "the mode " + mode);
  c.Support(nearest || c.b.dtype(x).floating(), "integers and the mode " + mode);
  const bool antialias = c.Flag("antialias");
  const auto round = NearestRounding(c);
  const Filter filter = {mode == "cubic", c.Real("cubic_coeff_a", -0.75F),
                         c.Flag("exclude_outside")};
  for (const ResizedAxis& r : ResizedAxes(c)) {
    // It changes nothing where an axis grows.
    c.Support(!antialias || r.scale > 1, "antialias");
    const auto place = SourcePlaces(c, transformation, r);
    x = nearest ? Pick(c.b, x, r, [=](int64_t i) { return round(place(i)); })
                : Interpolate(c.b, x, r, filter, place);
  }
  return x;
}

}  // namespace

std::span<const Lowering> ResizeLowerings() {
  static constexpr Lowering kAll[] = {{"Resize", Resize}};
  return kAll;
}

}  // namespace assay::importer
