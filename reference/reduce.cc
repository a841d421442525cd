// Reductions over the last axis, and global pooling, which is the same over the last two.
#include "reference/reduce.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "reference/families.h"
#include "reference/rounding.h"
#include "reference/rows.h"
#include "reference/shapes.h"

namespace assay::reference {

void SetSum(std::span<const double> terms, double divisor, const RefOut& y, int64_t index) {
  // Eigen's sum would start at the first aligned term, and so vary with where `terms` lies.
  double sum = 0;
  double magnitude = 0;
  for (const double term : terms) {
    sum += term;
    magnitude += std::abs(term);
  }
  y[index] = sum / divisor;
  y.magnitude()[index] = magnitude / divisor;
}

void SetExtreme(std::span<const double> terms, double sign, const RefOut& y, int64_t index) {
  double best = -kInfinity;
  bool nan = false;
  for (const double term : terms) {
    best = std::max(best, sign * term);
    nan = nan || std::isnan(term);
  }
  y[index] = nan ? kNan : sign * best;
  if (nan) y.AlsoAccept(index, sign * best);
}

namespace {

enum class Kind { kSum, kMean, kMax, kMin };

template <class Op, Kind kKind>
struct Reduction : Op {
  static constexpr bool kSums = kKind == Kind::kSum || kKind == Kind::kMean;

  static double Flops(const Shapes& in) { return Count(in[0]); }

  static void Reference(RefIn x, RefOut y) {
    const int64_t count = y.size();
    const int64_t length = x.size() / std::max<int64_t>(count, 1);
    y.SetTerms(kSums ? length : 1);
    if (kSums) {
      y.SetDirectSum(kKind == Kind::kSum && x.SmallIntegers());
    } else {
      y.SetExact();
    }
    for (int64_t i = 0; i < count; ++i) {
      const std::span<const double> terms(x.data() + i * length, length);
      if (kSums) {
        SetSum(terms, kKind == Kind::kMean ? length : 1, y, i);
      } else {
        SetExtreme(terms, kKind == Kind::kMax ? 1 : -1, y, i);
      }
    }
  }

  // For a sum: a narrow accumulator and a lost term. Otherwise: a wrong start and a missed end.
  static std::array<const char*, 5> Recipes() {
    if (kKind == Kind::kSum) return {"positive", "integers", "outliers", "sparse", "nan"};
    if (kKind == Kind::kMean) return {"positive", "offset", "large", "sparse", "nan"};
    return {kKind == Kind::kMax ? "negative" : "offset", "large", "rising", "falling", "nan"};
  }
  static const char* LongRecipe() {
    return kSums ? "sparse" : (kKind == Kind::kMax ? "rising" : "falling");
  }
  // A mean is not exact on whole numbers, so among millions its few terms must not cancel.
  static const char* LongestRecipe() { return kKind == Kind::kMean ? "spikes" : LongRecipe(); }
  static void AddRecipes(Space& space) {
    if (kKind == Kind::kMax) space.AddRecipes({"zero_max"});
    const auto recipes = Recipes();
    space.AddRecipes({recipes.begin(), recipes.end()});
  }
};

template <class Op, Kind kKind>
struct RowReduction : Reduction<Op, kKind> {
  static Shapes OutputShapes(const Shapes& in) {
    RequireRows("x", in[0]);
    Shape y = in[0];
    y.back() = 1;
    return {y};
  }

  static std::string OutputAxes() { return "row,column"; }

  static void CaseSpace(Space& space) {
    AddRowSpace(space, RowReduction::LongestRecipe());
    RowReduction::AddRecipes(space);
  }

  static void Cases(CaseList& cases) {
    AddRowShapesOfAnyRank(cases, Op());
    for (const char* recipe : RowReduction::Recipes()) AddRowRecipes(cases, Op(), {recipe});
    AddLongRows(cases, Op(), RowReduction::LongRecipe());
    cases.Add({1031, 64}).Recipe("positive");  // Enough outputs to show a bias in their rounding.
    cases.Add({128, 768}).Timed();             // BERT-base's norms, taken apart
    cases.Add({4, 32128}).Timed();             // T5-small's vocabulary
    TimeOnGpus(cases.Add({8192, 4096}));       // Llama 3 8B's norms in prefill
  }
};

template <class Op, Kind kKind>
struct GlobalPool : Reduction<Op, kKind> {
  static constexpr const char* kShape = "NxCxHxW";

  static Shapes OutputShapes(const Shapes& in) {
    const Shape& x = in[0];
    RequireRank("x", x, 4, "[N,C,H,W]");
    Require(x[2] > 0 && x[3] > 0, "expected planes that are not empty, found x" + Text(x));
    return {{x[0], x[1], 1, 1}};
  }

  static std::string OutputAxes() { return "image,channel,row,column"; }

  static void CaseSpace(Space& space) {
    AddImageSpace(space, GlobalPool::LongestRecipe());
    GlobalPool::AddRecipes(space);
  }

  static void Cases(CaseList& cases) {
    for (const int64_t channels : {1, 3, 8, 17, 72}) cases.Add({2, channels, 5, 7});
    for (const int64_t side : {1, 2, 4, 8, 16, 32, 112}) {
      cases.Add({2, 3, side, side});
      cases.Add({3, 2, side, side + 1});
    }
    cases.Add({0, 8, 4, 4});
    cases.Add({1, 65537, 2, 2});
    cases.Add({65537, 1, 1, 3});
    cases.Add({2, 16, 8, 8}).Probe();
    cases.Add({3, 19, 5, 7}).Probe();
    for (const char* recipe : GlobalPool::Recipes()) {
      cases.Add({2, 9, 3, 7}).Recipe(recipe);
      cases.Add({1, 8, 16, 128}).Recipe(recipe);
    }
    cases.Add({1, 2048, 7, 7}).Timed();        // ResNet-50
    cases.Add({1, 120, 28, 28}).Timed();       // MobileNetV3: squeeze and excitation
    TimeOnGpus(cases.Add({256, 2048, 7, 7}));  // ResNet-50
  }
};

}  // namespace

void AddReductions(Registry& registry) {
  registry.AddOp<RowReduction<ReduceSum, Kind::kSum>>();
  registry.AddOp<RowReduction<ReduceMean, Kind::kMean>>();
  registry.AddOp<RowReduction<ReduceMax, Kind::kMax>>();
  registry.AddOp<RowReduction<ReduceMin, Kind::kMin>>();
  registry.AddOp<GlobalPool<GlobalAveragePool, Kind::kMean>>();
  registry.AddOp<GlobalPool<GlobalMaxPool, Kind::kMax>>();
}

}  // namespace assay::reference
