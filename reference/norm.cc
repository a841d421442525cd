// Normalisations over the last axis.
#include <algorithm>
#include <cmath>

#include "assay/wanted.h"
#include "reference/families.h"
#include "reference/rounding.h"
#include "reference/rows.h"
#include "reference/shapes.h"

namespace assay::reference {
namespace {

Shape GainShape(const Shape& x) {
  RequireRows("x", x);
  return {x.back()};
}

// `roundings` counts those that a kernel may make to the dtype on the way to y.
void RmsRow(const Eigen::Ref<const Eigen::ArrayXd>& x, const RefIn& gain, double epsilon,
            int roundings, const RefOut& y, int64_t row) {
  OutputRow out(y, row);
  out.value = x / std::sqrt(x.square().mean() + epsilon) * Row(gain);
  out.magnitude = out.value.abs();
  // What is rounded before the gain may be subnormal, and the gain then scales its error.
  out.staged = (roundings * out.magnitude).max(SmallestNormal(y.dtype()) * Row(gain).abs());
}

template <class Op>
void AddNormCases(CaseList& cases) {
  AddRowShapesOfAnyRank(cases, Op());
  AddRowRecipes(cases, Op(), {"large", "tiny", "outliers", "constant", "nan"});
  AddLongRows(cases, Op(), "sparse");
  cases.Add({6, 8256}).Recipe("positive");
  for (const float epsilon : {1e-12F, 1e-6F, 1e-3F}) {
    cases.Add({9, 37}, Op{epsilon}).Recipe("tiny");
    cases.Add({16, 128}, Op{epsilon}).Recipe("tiny");
  }
  for (const int64_t width : {1024, 4096, 16384}) cases.Add({3, width}, Op{1e-6F}).Recipe("tiny");
  cases.Add({4, 256}).Recipe("subnormal");
  cases.Add({16, 128}, Op{0.25F});
  // Widths of real models whose last tile is partly filled, and rows of 48 KiB.
  for (const int64_t width : {1152, 1408, 2304, 2880}) cases.Add({8, width}).Since(2);
  for (const int64_t width : {12288, 24576}) cases.Add({2, width}).Since(2);
}

void AddNormSpace(Space& space) {
  AddRowSpace(space, "sparse");
  space.AddOptions({"", "epsilon=0.001", "epsilon=1e-12"});
  space.AddRecipes(
      {"large", "tiny", "outliers", "constant", "offset", "sparse", "dominant", "nan"});
}

struct RmsNormDefinition : RmsNorm {
  static constexpr bool kRowRanges = true;

  static Shapes InputShapes(const Shape& dims) { return {dims, GainShape(dims)}; }
  Shapes OutputShapes(const Shapes& in) const {
    RequireEpsilon(epsilon);
    RequireShape("gain", in[1], GainShape(in[0]));
    return {in[0]};
  }
  static double Flops(const Shapes& in) { return 4 * Count(in[0]); }

  void Reference(RefIn x, RefIn gain, RefOut y) const {
    y.SetTerms(x.width());
    for (int64_t row = y.row_begin(); row < y.row_end(); ++row) {
      RmsRow(Row(x, row), gain, epsilon, 1, y, row);
    }
  }

  static void CaseSpace(Space& space) { AddNormSpace(space); }

  static void Cases(CaseList& cases) {
    AddNormCases<RmsNorm>(cases);
    AddLargeCases(cases, RmsNorm(), "sparse");
    cases.Add({33, 768}).Recipe("offset");
    cases.Add({128, 512}, RmsNorm{1e-6F}).Timed();  // T5-small
    cases.Add({128, 768}).Timed();                  // BERT-base's width
    cases.Add({64, 4096}).Timed();                  // Llama 7B
    TimeOnGpus(cases.Add({8192, 4096}));            // Llama 3 8B: prefill
    TimeOnGpus(cases.Add({256, 8192}));             // Llama 3 70B: decode
  }
};

struct AddRmsNormDefinition : AddRmsNorm {
  static constexpr bool kRowRanges = true;

  static Shapes InputShapes(const Shape& dims) { return {dims, dims, GainShape(dims)}; }
  Shapes OutputShapes(const Shapes& in) const {
    RequireEpsilon(epsilon);
    RequireShape("residual", in[1], in[0]);
    RequireShape("gain", in[2], GainShape(in[0]));
    return {in[0], in[0]};
  }
  static double Flops(const Shapes& in) { return 5 * Count(in[0]); }

  void Reference(RefIn x, RefIn residual, RefIn gain, RefOut y, RefOut sum) const {
    y.SetTerms(x.width());
    sum.SetTerms(1);
    double* sensitivity = sum.sensitivity();
    for (const auto [begin, end] : Wanted(sum).ranges()) {
      for (int64_t i = begin; i < end; ++i) {
        sum[i] = x[i] + residual[i];
        sensitivity[i] = std::abs(sum[i]);
      }
    }
    Eigen::ArrayXd added;
    for (const auto [begin, end] : Wanted(y).ranges()) {
      for (int64_t row = begin / y.width(); row < end / y.width(); ++row) {
        added = Row(x, row) + Row(residual, row);
        // The norm may be taken of the rounded sum, which moves both the element and the mean.
        RmsRow(added, gain, epsilon, 3, y, row);
      }
    }
  }

  // A recipe shapes x alone, and an ordinary residual would drown these three.
  static void MakeInputs(InputMaker& maker) {
    const std::string_view recipe = maker.recipe();
    if (recipe != "tiny" && recipe != "sparse" && recipe != "constant") return;
    const InputMaker::Tensor x = maker.input(0);
    const InputMaker::Tensor residual = maker.input(1);
    for (int64_t i = 0; i < std::min(x.size(), residual.size()); ++i) residual[i] = x[i] * 0.75;
  }

  static void CaseSpace(Space& space) {
    AddNormSpace(space);
    space.AddRecipes({"residual=large"});
  }

  static void Cases(CaseList& cases) {
    AddNormCases<AddRmsNorm>(cases);
    cases.Add({9, 192}).Recipe("nan", "residual");
    cases.Add({1, 4096}).Timed();  // Llama 7B, one token and a prompt
    cases.Add({64, 4096}).Timed();
    TimeOnGpus(cases.Add({4096, 4096}));  // Llama 3 8B: prefill
    TimeOnGpus(cases.Add({256, 8192}));   // Llama 3 70B: decode
  }
};

struct LayerNormDefinition : LayerNorm {
  static constexpr bool kRowRanges = true;

  static Shapes InputShapes(const Shape& dims) { return {dims, GainShape(dims), GainShape(dims)}; }
  Shapes OutputShapes(const Shapes& in) const {
    RequireEpsilon(epsilon);
    RequireShape("gain", in[1], GainShape(in[0]));
    RequireShape("bias", in[2], GainShape(in[0]));
    return {in[0]};
  }
  static double Flops(const Shapes& in) { return 7 * Count(in[0]); }

  void Reference(RefIn x, RefIn gain, RefIn bias, RefOut y) const {
    y.SetTerms(x.width());
    Eigen::ArrayXd scaled;
    for (int64_t row = y.row_begin(); row < y.row_end(); ++row) {
      scaled = Row(x, row) - Row(x, row).mean();
      const double deviation = std::sqrt(scaled.square().mean() + epsilon);
      // One pass may take the variance about the first element, which costs more the further that
      // lies from the mean.
      const double pivot = std::pow(scaled[0] / deviation, 2) * std::sqrt(x.width()) / 8;
      scaled *= Row(gain) / deviation;
      OutputRow out(y, row);
      out.value = scaled + Row(bias);
      // The variance's sum scales the element, and the mean's sum shifts it.
      out.magnitude = scaled.abs() + Row(gain).abs() * (Row(x, row).abs().mean() / deviation);
      out.sensitivity = Row(bias).abs() + pivot * scaled.abs();
      out.staged = 2 * scaled.abs();
    }
  }

  // Eight bits leave the squares of an `offset` row nearly exact in f32. Rows that differ from one
  // value in two places have a spread that is small enough in every dtype.
  static void MakeInputs(InputMaker& maker) {
    if (maker.recipe() != "nearly_constant") return;
    const InputMaker::Tensor x = maker.input(0);
    const int64_t width = x.width();
    for (int64_t row = 0; row < x.rows(); ++row) {
      std::fill_n(&x[row * width], width, 512 + 4 * (maker.Random(3 * row) % 126));
      for (const int draw : {1, 2}) x[row * width + maker.Random(3 * row + draw) % width] += 4;
    }
  }

  static void CaseSpace(Space& space) {
    AddNormSpace(space);
    space.AddRecipes({"rising"});
  }

  static void Cases(CaseList& cases) {
    AddNormCases<LayerNorm>(cases);
    AddLargeCases(cases, LayerNorm(), "sparse");
    AddRowRecipes(cases, LayerNorm(), {"offset"});
    // The limit on the mean grows with the width, so short rows show cancellation best.
    cases.Add({64, 64}).Recipe("offset");
    cases.Add({32, 256}).Recipe("offset");
    cases.Add({16, 768}).Recipe("nearly_constant");
    // Partial means that differ, for kernels that merge them.
    cases.Add({6, 1031}).Recipe("rising");
    cases.Add({6, 1088}).Recipe("rising");
    cases.Add({3, 12288}).Recipe("rising");
    cases.Add({128, 768}, LayerNorm{1e-12F}).Timed();  // BERT-base
    cases.Add({512, 768}, LayerNorm{1e-12F}).Timed();
    cases.Add({128, 512}).Timed();         // T5-small's width
    TimeOnGpus(cases.Add({32768, 1024}));  // BERT-large's width
    TimeOnGpus(cases.Add({8192, 4096}));   // GPT-J's
  }
};

}  // namespace

void AddNorms(Registry& registry) {
  registry.AddOp<RmsNormDefinition>();
  registry.AddOp<AddRmsNormDefinition>();
  registry.AddOp<LayerNormDefinition>();
}

}  // namespace assay::reference
