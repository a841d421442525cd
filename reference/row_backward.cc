// The gradients of the ops that work on rows: the two norms and softmax.
#include <Eigen/Core>
#include <algorithm>
#include <cmath>
#include <span>

#include "reference/exp.h"
#include "reference/families.h"
#include "reference/inputs.h"
#include "reference/rows.h"
#include "reference/shapes.h"

namespace assay::reference {
namespace {

// In a row of very few elements these gradients cancel almost wholly, and nothing can be checked.
void AddBackwardRowSpace(Space& space, const char* long_recipe) {
  space.AddSize("B", {2}).Least(2).Most(4).Longest(4);
  space.AddSize("ROWS", {16, 1, 4}).Most(2048).Longest(1 << 17).Batch();
  space.AddSize("WIDTH", {128, 768, 64, 1024})
      .Least(5)
      .Most(16384)
      .Longest(1 << 17)
      .WhenLong(long_recipe);
  space.AddShapes({"BxROWSxWIDTH"});
}

void AddBackwardRowCases(CaseList& cases) {
  cases.Since(2);
  for (const Shape& dims : {Shape{5, 7},
                            {7, 72},
                            {3, 1023},
                            {3, 8200},
                            {1, 64},
                            {0, 64},
                            {2, 3, 64},
                            {131, 320},
                            {4099, 24}})
    cases.Add(dims);
  cases.Add({4, 256}).Probe();
  cases.Add({19, 37}).Probe();
}

// Both norms. With m = dy · gain, dx = rstd · (m - mean(m) - x̂ · mean(m · x̂)), where only
// layer_norm has the means of x and of m.
template <class Op, bool kCentred>
struct NormBackward : Op {
  // x and gain come first, then the saved statistics, and then dy.
  static constexpr int kDy = kCentred ? 4 : 3;

  static Shapes InputShapes(const Shape& dims) {
    RequireMinRank("x", dims, 2, "[ROWS,WIDTH]");
    RequireRows("x", dims);
    Shapes in(kDy + 1, Shape(dims.begin(), dims.end() - 1));
    in[0] = in[kDy] = dims;
    in[1] = {dims.back()};
    return in;
  }
  Shapes OutputShapes(const Shapes& in) const {
    RequireEpsilon(this->epsilon);
    const Shapes expected = InputShapes(in[0]);
    for (int i = 1; i <= kDy; ++i) RequireShape(Op::kOperands[i].abi.name, in[i], expected[i]);
    Shapes out(kCentred ? 3 : 2, in[1]);
    out[0] = in[0];
    return out;
  }
  static double Flops(const Shapes& in) { return (kCentred ? 13 : 10) * Count(in[0]); }

  // A row's mean and rstd, summed in order, since they are inputs too.
  std::pair<double, double> Statistics(std::span<const double> x) const {
    double mean = 0;
    double squares = 0;
    for (const double value : x) mean += kCentred ? value / static_cast<double>(x.size()) : 0;
    for (const double value : x) squares += (value - mean) * (value - mean);
    return {mean, 1 / std::sqrt(squares / static_cast<double>(x.size()) + this->epsilon)};
  }

  // dy leans toward x̂ and has a mean, or else the terms with means would fade as rows grow longer.
  void MakeInputs(InputMaker& maker) const {
    const Tensor x = maker.input(0);
    const Tensor dy = maker.input(kDy);
    const int64_t width = x.width();
    for (int64_t row = 0; row < x.rows(); ++row) {
      const auto [mean, rstd] = Statistics({&x[row * width], static_cast<size_t>(width)});
      if (kCentred) maker.input(2)[row] = mean;
      maker.input(kDy - 1)[row] = rstd;
      for (int64_t i = row * width; i < (row + 1) * width; ++i)
        dy[i] += 0.25 + std::clamp((x[i] - mean) * rstd, -4.0, 4.0) / 2;
    }
    Scale(dy, 0.125);
  }

  // A kernel may round m and x̂ to the dtype, and take sums of x where the formula has x - mean.
  // `dbias` may be null.
  void Differentiate(const RefIn& x, const Eigen::ArrayXd& gain, const RefIn& dy, const RefOut& dx,
                     const RefOut& dgain, const RefOut* dbias) const {
    const int64_t width = x.width();
    const auto count = static_cast<double>(width);
    const double tiny = SmallestNormal(x.dtype());
    dx.SetTerms(width);
    dx.SetExact();
    dgain.SetTerms(std::max(x.rows(), width));
    const double row_share = std::sqrt(count / static_cast<double>(std::max(x.rows(), width)));
    OutputRow of_gain(dgain, 0);
    Eigen::ArrayXd gain_squares = Eigen::ArrayXd::Zero(width);
    Eigen::ArrayXd normed;
    Eigen::ArrayXd reach;
    Eigen::ArrayXd m;
    for (int64_t row = 0; row < x.rows(); ++row) {
      const auto [mean, rstd] = Statistics({Row(x, row).data(), static_cast<size_t>(width)});
      normed = (Row(x, row) - mean) * rstd;
      const double shift = kCentred ? Row(x, row).abs().mean() * rstd : 0;
      reach = normed.abs() + shift;
      m = Row(dy, row) * gain;
      const double level = kCentred ? m.mean() : 0;
      const double slope = (m * normed).mean();
      const double level_size = kCentred ? m.abs().mean() : 0;
      OutputRow out(dx, row);
      out.value = rstd * (m - level - normed * slope);
      out.magnitude =
          out.value.abs() +
          rstd * (level_size + reach * (2 * std::abs(slope) + (m.abs() * reach).mean()));
      out.sensitivity = rstd * m.abs();
      const double slope_noise = kMostOverTypical * (m * normed).matrix().norm() / count;
      out.staged =
          rstd *
          (m.abs().max(tiny) + std::min(level_size, kMostOverTypical * m.matrix().norm() / count) +
           normed.abs() * (std::abs(slope) + std::min(slope_noise, 2 * (m * normed).abs().mean())));
      of_gain.value += Row(dy, row) * normed;
      of_gain.magnitude += Row(dy, row).abs() * (normed.abs() + row_share * reach);
      of_gain.sensitivity += Row(dy, row).abs() * shift;
      of_gain.staged += 2 * (Row(dy, row) * normed).abs().max(tiny);
      gain_squares += 2 * (Row(dy, row) * normed).abs().max(tiny).square();
      if (dbias == nullptr) continue;
      OutputRow of_bias(*dbias, 0);
      of_bias.value += Row(dy, row);
      of_bias.magnitude += Row(dy, row).abs();
    }
    Eigen::Map<Eigen::ArrayXd>(dgain.typical_staged(), width) = gain_squares.sqrt();
    // Rows that repeat a value repeat its rounding too.
    of_gain.staged =
        of_gain.staged.min(kMostOverTypical * gain_squares.sqrt() + of_gain.value.abs());
  }

  static void CaseSpace(Space& space) {
    AddBackwardRowSpace(space, "sparse");
    space.AddOptions({"", "epsilon=0.001"});
    if (!kCentred) space.AddOptions({"", "gain_offset=1"});
    space.AddRecipes({"large", "tiny", "outliers", "rising", "positive", "dy=large", "dy=nan"});
  }

  static void Cases(CaseList& cases) {
    AddBackwardRowCases(cases);
    for (const char* recipe : {"large", "tiny", "outliers"}) cases.Add({33, 768}).Recipe(recipe);
    // Terms of one sign show sums over the rows that are kept in a narrow type, even in many parts.
    cases.Add({20011, 8}).Recipe("positive");
    for (const Shape& dims : {Shape{73739, 8}, {32771, 64}, {16411, 128}, {4099, 1024}})
      cases.Add(dims).Recipe("positive").Costly();
    cases.Add({128, 768}).Timed();  // GPT-2's width
    cases.Add({32, 4096}).Timed();  // Llama 3 8B's
    TimeOnGpus(cases.Add({4096, 4096}));
  }
};

struct RmsNormBackwardDefinition : NormBackward<RmsNormBackward, false> {
  void Reference(RefIn x, RefIn gain, RefIn /*rstd*/, RefIn dy, RefOut dx, RefOut dgain) const {
    RequireFinite("gain_offset", gain_offset);
    Differentiate(x, Row(gain) + gain_offset, dy, dx, dgain, nullptr);
    // gain + gain_offset may be rounded too.
    if (gain_offset != 0)
      std::for_each_n(dx.staged(), dx.size(), [](double& staged) { staged *= 2; });
  }
};

struct LayerNormBackwardDefinition : NormBackward<LayerNormBackward, true> {
  void Reference(RefIn x, RefIn gain, RefIn /*mean*/, RefIn /*rstd*/, RefIn dy, RefOut dx,
                 RefOut dgain, RefOut dbias) const {
    dbias.SetTerms(x.rows());
    dbias.SetDirectSum(false);
    dbias.SetExact();
    Differentiate(x, Row(gain), dy, dx, dgain, &dbias);
  }
};

struct SoftmaxBackwardDefinition : SoftmaxBackward {
  static constexpr bool kRowRanges = true;

  static Shapes OutputShapes(const Shapes& in) {
    RequireRows("y", in[0]);
    RequireShape("dy", in[1], in[0]);
    return {in[0]};
  }
  static double Flops(const Shapes& in) { return 4 * Count(in[0]); }

  // The recipe shapes the logits. dy has a mean, so that its weighted sum is never negligible.
  static void MakeInputs(InputMaker& maker) {
    const Tensor y = maker.input(0);
    for (int64_t row = 0; row < y.rows(); ++row)
      PortableSoftmax({&y[row * y.width()], static_cast<size_t>(y.width())});
    // In f16, most of a long row's weight lies in subnormal numbers.
    const Grid grid(y.dtype());
    Change(y, [&](double value) { return value < 0x1p-126 ? 0 : grid.Round(value); });
    ChangeAndRound(maker.input(1), [](double value) { return 8 * value + 4; });
  }

  // Each product y · dy, their sum and dy - sum may be rounded to the dtype. A kernel may also take
  // a row of y to add up to 1, which it does only before it is rounded.
  static void Reference(RefIn y, RefIn dy, RefOut dx) {
    const double roundings_in_one = std::ldexp(1, Grid(y.dtype()).precision);
    dx.SetTerms(y.width());
    for (int64_t row = dx.row_begin(); row < dx.row_end(); ++row) {
      const auto terms = Row(y, row) * Row(dy, row);
      const double sum = terms.sum();
      const double size = terms.abs().sum();
      OutputRow out(dx, row);
      out.value = terms - Row(y, row) * sum;
      out.magnitude = Row(y, row).abs() * size;
      out.sensitivity = terms.abs();
      out.staged = terms.abs() * (1 + std::abs(1 - Row(y, row).sum()) * roundings_in_one) +
                   out.value.abs() +
                   Row(y, row).abs() *
                       (std::abs(sum) + std::min(size, kMostOverTypical * terms.matrix().norm()));
    }
  }

  static void CaseSpace(Space& space) {
    AddBackwardRowSpace(space, "mostly_masked");
    space.AddRecipes({"masked", "rising", "constant", "dy=outliers", "dy=nan"});
  }

  static void Cases(CaseList& cases) {
    AddBackwardRowCases(cases);
    cases.Add({33, 768}).Recipe("masked");
    cases.Add({1536, 128}).Timed();  // BERT-base: 12 heads of 128 tokens
    TimeOnGpus(cases.Add({16384, 2048}));
  }
};

}  // namespace

void AddRowBackwards(Registry& registry) {
  registry.AddOp<RmsNormBackwardDefinition>();
  registry.AddOp<LayerNormBackwardDefinition>();
  registry.AddOp<SoftmaxBackwardDefinition>();
}

}  // namespace assay::reference
