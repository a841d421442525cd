// Pooling over a sliding window. Global pooling is with the reductions.
#include <type_traits>
#include <vector>

#include "reference/families.h"
#include "reference/reduce.h"
#include "reference/shapes.h"
#include "reference/window.h"

namespace assay::reference {
namespace {

// Whether every window has a tap in x. One that starts in x does.
bool AlwaysTouches(const WindowAxis& axis, int64_t steps) {
  for (int64_t step = 0; step < steps && axis.At(step, 0) < 0; ++step) {
    const int64_t tap = (axis.dilation - 1 - axis.At(step, 0)) / axis.dilation;
    if (tap >= axis.taps || !axis.Inside(axis.At(step, tap))) return false;
  }
  return axis.At(steps - 1, 0) < axis.size;
}

// The taps in x or its padding, without those that ceil_mode lets overhang.
int64_t PaddedTaps(const WindowAxis& axis, int64_t step) {
  return std::min(axis.taps, (axis.size + axis.after - 1 - axis.At(step, 0)) / axis.dilation + 1);
}

template <class Op>
struct Pool : Op {
  static constexpr const char* kShape = "NxCxHxW";
  static constexpr bool kRowRanges = true;
  static constexpr bool kAverages = std::is_same_v<Op, AveragePool>;

  std::array<WindowAxis, 2> Axes(const Shape& x) const {
    return MakeWindow(x, this->window, this->strides, this->pads, this->dilations);
  }
  Shapes OutputShapes(const Shapes& in) const {
    const auto axes = Axes(in[0]);
    Shape y = {in[0][0], in[0][1]};
    for (const WindowAxis& axis : axes) {
      y.push_back(axis.Steps(this->ceil_mode));
      Require(AlwaysTouches(axis, y.back()),
              "expected every window to hold an element of x, found one that lies wholly in the "
              "pads " +
                  Text(this->pads));
    }
    return {y};
  }
  double Flops(const Shapes& in) const { return Count(OutputShapes(in)[0]) * Count(this->window); }

  void Reference(RefIn x, RefOut y) const {
    const auto [down, across] = Axes(x.shape());
    y.SetTerms(kAverages ? down.taps * across.taps : 1);
    if (!kAverages) y.SetExact();
    const int64_t height = y.dim(2);
    const int64_t width = y.dim(3);
    std::vector<double> terms;
    for (int64_t row = y.row_begin(); row < y.row_end(); ++row) {
      const double* plane = x.data() + row / height * down.size * across.size;
      const int64_t p = row % height;
      for (int64_t q = 0; q < width; ++q) {
        terms.clear();
        for (int64_t r = 0; r < down.taps; ++r) {
          if (!down.Inside(down.At(p, r))) continue;
          const double* line = plane + down.At(p, r) * across.size;
          for (int64_t s = 0; s < across.taps; ++s) {
            if (across.Inside(across.At(q, s))) terms.push_back(line[across.At(q, s)]);
          }
        }
        if constexpr (kAverages) {
          const int64_t count = this->count_include_pad
                                    ? PaddedTaps(down, p) * PaddedTaps(across, q)
                                    : std::ssize(terms);
          SetSum(terms, count, y, row * width + q);
        } else {
          SetExtreme(terms, 1, y, row * width + q);
        }
      }
    }
  }

  static Op With(Shape sides, Shape steps, Shape padding = {0, 0, 0, 0}, bool ceil = false,
                 Shape gaps = {1, 1}) {
    Op op;
    op.window = std::move(sides);
    op.strides = std::move(steps);
    op.pads = std::move(padding);
    op.dilations = std::move(gaps);
    op.ceil_mode = ceil;
    return op;
  }

  static std::string OutputAxes() { return "image,channel,row,column"; }

  static void CaseSpace(Space& space) {
    AddImageSpace(space, "");
    space.AddSize("R", {3, 2}).Most(16).Longest(512);
    space.AddSize("S", {3, 2}).Most(16).Longest(512).Like("R");
    space.AddOptions({"window={R}x{S}"});
    space.AddOptions({"", "strides=2x2", "strides={R}x{S}", "strides=1x2", "strides=3x1"});
    space.AddOptions({"", "pads=1x1x1x1", "pads=0x0x1x1", "pads=2x1x2x1", "pads=0x2x1x0"});
    space.AddOptions({"", "dilations=2x2", "dilations=1x3"});
    space.AddOptions({"", "ceil_mode"});
    space.AddModes({"R=2,S=2,strides=2x2,pads=0x0x0x0|pads=0x0x1x1,dilations=1x1",
                    "R=3,S=3,strides=2x2|strides=1x1,pads=1x1x1x1|pads=0x0x0x0,dilations=1x1"});
    if (kAverages) {
      space.AddOptions({"", "count_include_pad"});
      space.AddRecipes({"positive", "offset", "large", "nan"});
    } else {
      space.AddRecipes({"negative", "rising", "large", "zero_max", "nan", "nan_rows"});
    }
  }

  static void Cases(CaseList& cases) {
    const Op halving = With({2, 2}, {2, 2});
    const Op stem = With({3, 3}, {2, 2}, {1, 1, 1, 1});
    for (const int64_t size : {3, 8, 9, 17, 33, 72}) {
      cases.Add({2, size, 6, 7}, halving);
      cases.Add({2, 3, 5, size}, stem);
    }
    for (const Op& op :
         {stem, With({3, 3}, {1, 1}, {1, 1, 1, 1}), With({5, 4}, {3, 2}, {1, 0, 2, 3}),
          With({3, 2}, {2, 3}, {2, 1, 0, 1}, false, {3, 2}),
          With({3, 3}, {2, 2}, {0, 0, 0, 0}, true),
          // The first overhangs its padding. The second's extra window would start in it.
          With({3, 3}, {2, 2}, {1, 1, 1, 1}, true), With({2, 2}, {3, 3}, {1, 1, 1, 1}, true)}) {
      cases.Add({2, 3, 11, 14}, op);
      Op counting = op;
      if constexpr (kAverages) counting.count_include_pad = true;
      cases.Add({1, 16, 14, 20}, counting).Recipe(kAverages ? "positive" : "negative");
    }
    cases.Add({1, 2, 40, 48}, With({33, 32}, {3, 4})).Recipe(kAverages ? "offset" : "rising");
    cases.Add({2, 8, 12, 16}, stem).Recipe("large");
    cases.Add({2, 8, 12, 16}, stem).Recipe("nan");
    cases.Add({0, 8, 4, 4}, halving);
    cases.Add({65537, 1, 2, 2}, halving);
    cases.Add({1, 65537, 2, 2}, halving);
    cases.Add({2, 16, 8, 12}).Probe();
    cases.Add({3, 5, 13, 19}, stem).Probe();
    if (kAverages) {
      cases.Add({1, 256, 28, 28}, halving).Timed();             // ResNet-50-D's shortcuts
      cases.Add({1, 960, 7, 7}, With({7, 7}, {1, 1})).Timed();  // MobileNetV3's head
      TimeOnGpus(cases.Add({128, 256, 28, 28}, halving));       // A batch of those shortcuts
    } else {
      cases.Add({1, 64, 112, 112}, stem).Timed();       // ResNet-50's stem
      cases.Add({1, 512, 14, 14}, halving).Timed();     // VGG-16's last
      TimeOnGpus(cases.Add({32, 64, 112, 112}, stem));  // A batch in that stem
    }
  }
};

}  // namespace

void AddPools(Registry& registry) {
  registry.AddOp<Pool<MaxPool>>();
  registry.AddOp<Pool<AveragePool>>();
}

}  // namespace assay::reference
