// Convolution, as a matrix product for each band of lines of the output.
#include <algorithm>
#include <cmath>
#include <vector>

#include "reference/conv_parts.h"
#include "reference/families.h"
#include "reference/product.h"
#include "reference/tasks.h"

namespace assay::reference {
namespace {

// About this many positions of the output share one product.
constexpr int64_t kBandPositions = 256;

// Multiplies the filters in `rows` with some lines' patches, a few channels at a time.
struct BandProduct {
  // `folding` may be null.
  void Run(const double* planes, int64_t channels, const std::array<WindowAxis, 2>& axes,
           AssayRange lines, const Folding* folding) {
    const int64_t taps = axes[0].taps * axes[1].taps;
    const int64_t width = folding != nullptr ? folding->width() : axes[1].Steps();
    const int64_t positions = (lines.end - lines.begin) * width;
    const int64_t step = std::clamp<int64_t>(kTermsAtOnce / taps, 1, channels);
    const int64_t plane = axes[0].size * axes[1].size;
    patches.resize(step * taps * positions);
    for (int64_t c = 0; c < channels; c += step) {
      const int64_t count = std::min(step, channels - c);
      if (folding == nullptr) GatherPatches(planes + c * plane, count, axes, lines, patches.data());
      for (int64_t i = 0; folding != nullptr && i < count; ++i)
        FoldPatches(planes + (c + i) * plane, axes, lines, *folding,
                    &patches[i * taps * positions]);
      multiplier.Load({patches.data(), count * taps, positions});
      multiplier.Multiply(rows, {count * taps, positions, c * taps});
    }
  }

  // As GatherPatches for one plane, with each line folded.
  void FoldPatches(const double* plane, const std::array<WindowAxis, 2>& axes, AssayRange lines,
                   const Folding& folding, double* folded) {
    const int64_t count = axes[0].taps * axes[1].taps * (lines.end - lines.begin);
    const int64_t width = axes[1].Steps();
    unfolded.resize(count * width);
    GatherPatches(plane, 1, axes, lines, unfolded.data());
    for (int64_t i = 0; i < count; ++i)
      folding.Apply(&unfolded[i * width], 1, folded + i * folding.width());
  }

  std::vector<ProductRow> rows;
  std::vector<double> patches;
  std::vector<double> unfolded;
  Multiplier multiplier;
};

struct ConvDefinition : ConvShapes<Conv> {
  static constexpr bool kRowRanges = true;

  void Reference(RefIn x, RefIn w, RefIn bias, RefOut y) const { Convolve(x, w, bias, nullptr, y); }
  void Fold(Folding folding, RefIn x, RefIn w, RefIn bias, RefOut y) const {
    Convolve(x, w, bias, &folding, y);
  }

  void Convolve(const RefIn& x, const RefIn& w, const RefIn& bias, const Folding* folding,
                const RefOut& y) const {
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
    const std::vector<bool> wanted = WantedRows(y, width);
    const int64_t band = (kBandPositions + width - 1) / width;
    const int64_t bands = (height + band - 1) / band;
    // A slab is one group of one image.
    RunTasks<BandProduct>(y, x.dim(0) * groups * bands, [&](BandProduct& product, int64_t task) {
      const int64_t slab = task / bands;
      const auto row = [&](int64_t k, int64_t p) { return (slab * filters + k) * height + p; };
      const auto same_filters = [&](int64_t p, int64_t other) {
        for (int64_t k = 0; k < filters; ++k) {
          if (wanted[row(k, p)] != wanted[row(k, other)]) return false;
        }
        return true;
      };
      const int64_t last = std::min(height, (task % bands + 1) * band);
      for (int64_t p = task % bands * band, end = p; p < last; p = end) {
        while (end < last && same_filters(p, end)) ++end;
        product.rows.clear();
        for (int64_t k = 0; k < filters; ++k) {
          if (!wanted[row(k, p)]) continue;
          product.rows.push_back({w.data() + (slab % groups * filters + k) * terms,
                                  y.data() + row(k, p) * width, magnitude + row(k, p) * width});
        }
        if (product.rows.empty()) continue;
        product.Run(x.data() + slab * channels * x.dim(2) * x.dim(3), channels, axes, {p, end},
                    folding);
      }
    });
    if (bias.present()) AddBias(bias, wanted, folding, y);
  }

  static void AddBias(const RefIn& bias, const std::vector<bool>& wanted, const Folding* folding,
                      const RefOut& y) {
    const int64_t width = y.width();
    const double one = 1;
    std::vector<double> times(width, one);
    if (folding != nullptr) folding->Apply(&one, 0, times.data());
    for (int64_t row = 0; row < std::ssize(wanted); ++row) {
      if (!wanted[row]) continue;
      const double own = bias[row / y.dim(2) % y.dim(1)];
      for (int64_t column = 0, i = row * width; column < width; ++column, ++i) {
        const double added = own * times[column];
        y.staged()[i] = std::abs(y[i]);  // The bias may be added in a second pass over y.
        y[i] += added;
        y.magnitude()[i] += std::abs(added);
      }
    }
  }

  static std::string OutputAxes() { return "image,channel,row,column"; }

  static void CaseSpace(Space& space) {
    space.AddSize("N", {1, 2}).Most(8).Batch();
    space.AddSize("G", {1, 1, 2}).Most(32).Longest(1 << 17);
    space.AddSize("C", {16, 1, 3, 64}).Times("G").Most(512).WhenLong("integers");
    space.AddSize("K", {16, 1, 8, 64}).Times("G").Most(256).Like("C");
    space.AddSize("H", {8, 7, 14, 1}).Most(32);
    space.AddSize("W", {16, 7, 14}).Most(256).Like("H").Cheap();
    space.AddSize("R", {3, 1}).Most(8).Longest(512);
    space.AddSize("S", {3, 1}).Most(32).Longest(512).Like("R");
    space.AddModes({"C=1", "C=1,K=1,R=3,S=3", "R=1,S=1", "R=3,S=3"});
    for (const std::string layer : {
             "G=1,R=3,S=3,strides=1x1|strides=2x2,pads=1x1x1x1|pads=0x0x1x1",
             "G=1,C=3,R=7,S=7,strides=2x2,pads=3x3x3x3|pads=2x2x3x3",  // A stem.
             "G=1,C=3,R=4|16,S=4|16,strides={R}x{S},pads=0x0x0x0",     // Patches.
             "C=1,K=1,R=3,S=3,strides=1x1|strides=2x2,pads=1x1x1x1|pads=0x0x1x1",
             "C=1,K=1,R=5,S=5,strides=1x1|strides=2x2,pads=2x2x2x2|pads=1x1x2x2",
             "C=1,K=1,R=7,S=7,strides=1x1,pads=3x3x3x3",
             "C=1,K=1,H=1,R=1,S=4,strides=1x1,pads=0x3x0x0|pads=0x3x0x3",  // Causal, as in Mamba.
             "G=1,H=1,R=1,S=3,strides=1x1|strides=1x2,pads=0x1x0x1",       // Audio.
         })
      space.AddModes({layer + ",dilations=1x1"});
    space.AddModes(
        {"C=1|16,K=1|16,R=3,S=3,strides=1x1,pads=12x12x12x12,dilations=12x12"});  // DeepLab
    space.AddOptions({"groups={G}"});
    space.AddOptions({"", "bias"});
    space.AddOptions({"", "strides=2x2", "strides=1x2", "strides=3x1"});
    space.AddOptions({"", "pads=1x1x1x1", "pads=0x0x1x1", "pads=3x2x3x2", "pads=0x4x1x0"});
    space.AddOptions({"", "dilations=2x2", "dilations=1x3", "dilations=2x1"});
    space.AddRecipes({"positive", "integers", "outliers", "large", "nan"});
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
    TimeOnGpus(cases.Add({64, 64, 56, 56, 64, 3, 3}, Padded(1)));       // ResNet-50
    TimeOnGpus(cases.Add({128, 1024, 14, 14, 256, 1, 1}));              // ResNet-50
  }
};

}  // namespace

void AddConvs(Registry& registry) { registry.AddOp<ConvDefinition>(); }

}  // namespace assay::reference
