// Convolution, as one small matrix product for each line of the output.
#include <cmath>
#include <vector>

#include "reference/families.h"
#include "reference/product.h"
#include "reference/shapes.h"
#include "reference/window.h"

namespace assay::reference {
namespace {

// Fills patches[C·R·S, Q] with what line `p` of the output sees of `channels` planes.
void GatherPatches(const double* planes, int64_t channels, const std::array<WindowAxis, 2>& axes,
                   int64_t p, double* patches) {
  const auto& [down, across] = axes;
  const int64_t width = across.Steps();
  for (int64_t c = 0; c < channels; ++c) {
    for (int64_t r = 0; r < down.taps; ++r) {
      const int64_t h = down.At(p, r);
      for (int64_t s = 0; s < across.taps; ++s) {
        for (int64_t q = 0; q < width; ++q) {
          const int64_t w = across.At(q, s);
          const bool inside = down.Inside(h) && across.Inside(w);
          *patches++ = inside ? planes[(c * down.size + h) * across.size + w] : 0;
        }
      }
    }
  }
}

Conv Padded(int64_t pad, int64_t stride = 1, int64_t groups = 1) {
  return {.strides = {stride, stride}, .pads = {pad, pad, pad, pad}, .groups = groups};
}

struct ConvDefinition : Conv {
  static constexpr const char* kShape = "NxCxHxWxKxRxS";
  static constexpr bool kRowRanges = true;

  void RequireGroups(int64_t inputs, int64_t outputs) const {
    Require(
        groups > 0 && inputs > 0 && outputs > 0 && inputs % groups == 0 && outputs % groups == 0,
        "expected C and K to be positive multiples of groups, found C = " + std::to_string(inputs) +
            ", K = " + std::to_string(outputs) + " and groups = " + std::to_string(groups));
  }
  std::array<WindowAxis, 2> Axes(const Shape& x, const Shape& w) const {
    RequireRank("w", w, 4, "[K,C/groups,R,S]");
    return MakeWindow(x, {w[2], w[3]}, strides, pads, dilations);
  }
  Shapes InputShapes(const Shape& dims) const {
    RequireRank("the shape", dims, 7, kShape);
    RequireGroups(dims[1], dims[4]);
    return {{dims[0], dims[1], dims[2], dims[3]},
            {dims[4], dims[1] / groups, dims[5], dims[6]},
            {dims[4]}};
  }
  Shapes OutputShapes(const Shapes& in) const {
    const Shape& x = in[0];
    const Shape& w = in[1];
    const auto [down, across] = Axes(x, w);
    RequireGroups(x[1], w[0]);
    RequireShape("w", w, {w[0], x[1] / groups, w[2], w[3]});
    if (!in[2].empty()) RequireShape("bias", in[2], {w[0]});
    return {{x[0], w[0], down.Steps(), across.Steps()}};
  }
  double Flops(const Shapes& in) const {
    return 2 * Count(OutputShapes(in)[0]) * Count(in[1]) / in[1][0];
  }

  void Reference(RefIn x, RefIn w, RefIn bias, RefOut y) const {
    if (bias.present()) RequireShape("bias", bias.shape(), {w.dim(0)});
    const auto axes = Axes(x.shape(), w.shape());
    const int64_t channels = w.dim(1);
    const int64_t filters = w.dim(0) / groups;
    const int64_t terms = channels * w.dim(2) * w.dim(3);
    const int64_t height = y.dim(2);
    const int64_t width = y.dim(3);
    y.SetTerms(terms + 1);
    y.SetDirectSum(x.SmallIntegers() && w.SmallIntegers() && bias.SmallIntegers());
    double* magnitude = y.magnitude();
    std::vector<double> patches(terms * width);
    for (int64_t slab = 0; slab < x.dim(0) * groups; ++slab) {
      const double* planes = x.data() + slab * channels * axes[0].size * axes[1].size;
      const Factor weights{w.data() + slab % groups * filters * terms, filters, terms};
      for (int64_t p = 0; p < height; ++p) {
        const int64_t first = slab * filters * height + p;
        const Range wanted = WantedRows(y, first, height, filters);
        if (wanted.size() <= 0) continue;
        GatherPatches(planes, channels, axes, p, patches.data());
        const int64_t at = (first + wanted.begin * height) * width;
        Multiply(weights.Rows(wanted.begin, wanted.end), {patches.data(), terms, width},
                 y.data() + at, magnitude + at, height * width);
      }
    }
    if (bias.present()) AddBias(bias, y);
  }

  static void AddBias(const RefIn& bias, const RefOut& y) {
    const int64_t width = y.width();
    for (int64_t row = y.row_begin(); row < y.row_end(); ++row) {
      const double added = bias[row / y.dim(2) % y.dim(1)];
      for (int64_t i = row * width; i < (row + 1) * width; ++i) {
        y.staged()[i] = std::abs(y[i]);  // The bias may be added in a second pass over y.
        y[i] += added;
        y.magnitude()[i] += std::abs(added);
      }
    }
  }

  static void Cases(CaseList& cases) {
    for (const int64_t size : {1, 7, 17, 24, 33, 72}) {
      cases.Add({1, size, 6, 7, 16, 3, 3}, Padded(1));
      cases.Add({2, 8, 5, 6, size, 1, 1}).With("bias");
      cases.Add({1, 8, 3, size, 8, 3, 3}, Padded(1));
    }
    // Every size and parameter differs from every other.
    const Conv uneven{.strides = {2, 3}, .pads = {1, 0, 2, 4}, .dilations = {3, 2}};
    cases.Add({2, 7, 19, 23, 11, 4, 5}, uneven).With("bias");
    cases.Add({2, 16, 19, 23, 32, 3, 2}, Conv{{3, 2}, {2, 1, 2, 1}, {1, 2}});
    cases.Add({1, 8, 14, 10, 16, 3, 3}, Conv{.strides = {2, 2}, .pads = {0, 0, 1, 1}});
    cases.Add({1, 16, 13, 17, 8, 3, 3}, Conv{.pads = {2, 2, 2, 2}, .dilations = {2, 2}});
    cases.Add({2, 3, 23, 30, 16, 7, 7}, Padded(3, 2)).With("bias");
    cases.Add({2, 32, 9, 14, 48, 1, 1}, Padded(0, 2));
    cases.Add({1, 8, 4, 5, 8, 1, 1}, Padded(2)).With("bias");  // Windows of padding alone.
    cases.Add({3, 8, 5, 6, 24, 5, 6});                         // One window.
    cases.Add({2, 16, 1, 131, 8, 1, 5});
    // Groups, and depthwise with and without a multiplier.
    cases.Add({2, 6, 9, 11, 15, 3, 2}, Padded(1, 1, 3)).With("bias");
    cases.Add({2, 32, 9, 11, 64, 3, 3}, Padded(1, 2, 4)).With("bias");
    cases.Add({2, 19, 9, 11, 19, 3, 3}, Padded(1, 1, 19)).With("bias");
    cases.Add({1, 72, 13, 18, 72, 5, 5}, Padded(2, 2, 72));
    cases.Add({2, 8, 9, 11, 24, 3, 3}, Padded(1, 1, 8));
    cases.Add({0, 8, 5, 6, 16, 3, 3});
    cases.Add({65537, 1, 1, 2, 2, 1, 2});
    cases.Add({1, 64, 8, 12, 128, 3, 3}, Padded(1)).Probe();
    cases.Add({3, 5, 9, 13, 7, 3, 2}).With("bias").Probe();
    for (const char* recipe : {"positive", "integers", "outliers", "nan"}) {
      cases.Add({1, 256, 6, 8, 16, 3, 3}, Padded(1)).Recipe(recipe);
      cases.Add({2, 37, 7, 9, 5, 3, 2}).With("bias").Recipe(recipe);
    }
    cases.Add({1, 64, 56, 56, 64, 3, 3}, Padded(1)).Timed();            // ResNet-50
    cases.Add({1, 1024, 14, 14, 256, 1, 1}).Timed();                    // ResNet-50
    cases.Add({1, 120, 28, 28, 120, 5, 5}, Padded(2, 1, 120)).Timed();  // MobileNetV3
  }
};

}  // namespace

void AddConvs(Registry& registry) { registry.AddOp<ConvDefinition>(); }

}  // namespace assay::reference
