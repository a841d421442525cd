// The product of activations with quantised weights.
//
// A kernel may round each weight to the dtype, or code · scale and zero · scale apart. Equal codes
// of a group round alike, so their errors add up as the activations in that group do.
#include <algorithm>
#include <cmath>
#include <vector>

#include "reference/families.h"
#include "reference/inputs.h"
#include "reference/matrix.h"
#include "reference/multiply.h"
#include "reference/shapes.h"

namespace assay::reference {
namespace {

struct QuantizedMatMulDefinition : QuantizedMatMul {
  static constexpr const char* kShape = "MxNxK";

  Shapes InputShapes(const Shape& dims) const {
    RequireRank("the shape", dims, 3, kShape);
    RequireWithin("group", static_cast<double>(group), 0);
    const Shape scale = {dims[1], group > 0 ? CeilDiv(dims[2], group) : 1};
    return {{dims[0], dims[2]}, {dims[1], dims[2]}, scale, scale, {dims[1]}, {dims[2]}};
  }
  Shapes OutputShapes(const Shapes& in) const {
    RequireRank("a", in[0], 2, "[M,K]");
    RequireRank("w", in[1], 2, "[N,K]");
    RequireRows("a", in[0]);
    const Shapes expected = InputShapes({in[0][0], in[1][0], in[0][1]});
    for (size_t i = 1; i < 3; ++i) RequireShape(kOperands[i].abi.name, in[i], expected[i]);
    for (size_t i = 3; i < 6; ++i) RequireOptional(kOperands[i].abi.name, in[i], expected[i]);
    return {{in[0][0], in[1][0]}};
  }
  static double Flops(const Shapes& in) { return 2 * Count(in[0]) * in[1][0]; }

  // Zero points take every value of the codes' range. Those of a floating-point type have
  // fractions.
  void MakeInputs(InputMaker& maker) const {
    const Grid codes(maker.input(1).dtype());
    const double usual = codes.floating() ? 2 : (codes.highest - codes.lowest) / 4;
    Draws draws(maker);
    if (codes.floating()) Scale(maker.input(1), usual);
    ChangeAndRound(maker.input(2),
                   [&](double value) { return value / usual * draws.PowerOfTwo(-3, -1); });
    const double least = codes.floating() ? 0 : codes.lowest;
    const double range = codes.floating() ? 1 : codes.highest - codes.lowest;
    Change(maker.input(3), [&](double /*old*/) { return least + range * draws.Uniform(); });
    const Tensor index = maker.input(5);
    for (int64_t k = 0; const int64_t place : draws.Shuffled(index.size()))
      index[k++] = static_cast<double>(group > 0 ? place / group : 0);
  }

  void Reference(RefIn a, RefIn w, RefIn scale, RefIn zero, RefIn bias, RefIn group_index,
                 RefOut y) const {
    const int64_t width = a.width();
    const int64_t groups = scale.width();
    const Grid codes(w.dtype());
    const double middle = codes.lowest == 0 ? (codes.highest + 1) / 2 : 0;
    Matrix weights(w.dim(0), width);
    Matrix sizes(w.dim(0), width);
    Matrix squares(w.dim(0), width);
    Matrix shared_squares = Matrix::Zero(w.dim(0), groups);
    Matrix group_sums = Matrix::Zero(a.dim(0), groups);
    std::vector<int64_t> group_of(width);
    std::vector<double> members(groups);
    for (int64_t k = 0; k < width; ++k) {
      group_of[k] = group_index.present() ? IndexAt("group_index", group_index, k, groups)
                                          : (group > 0 ? k / group : 0);
      group_sums.col(group_of[k]) += Rows(a).col(k);
      ++members[group_of[k]];
    }
    const double levels = std::ldexp(1, std::min<int>(w.dtype().bits, 8) - 1);
    for (int64_t n = 0; n < weights.rows(); ++n) {
      for (int64_t k = 0; k < width; ++k) {
        const int64_t at = n * groups + group_of[k];
        const double scaled = w[n * width + k] * scale[at];
        const double shift = (zero.present() ? zero[at] : middle) * scale[at];
        weights(n, k) = scaled - shift;
        sizes(n, k) = std::abs(scaled) + std::abs(shift);
        squares(n, k) = weights(n, k) * weights(n, k) + (zero.present() ? scaled * scaled : 0);
        shared_squares(n, group_of[k]) +=
            (squares(n, k) / levels + (zero.present() ? shift * shift : 0)) / members[group_of[k]];
      }
    }
    y.SetTerms(width + 1);
    const Matrix left = Rows(a);
    Rows(y, y.data()) = TimesTransposed(left, weights);
    Rows(y, y.magnitude()) = TimesTransposed(left.abs(), sizes);
    const Matrix typical = (TimesTransposed(left.square(), squares) +
                            TimesTransposed(group_sums.square(), shared_squares))
                               .sqrt();
    for (int64_t row = 0; bias.present() && row < y.rows(); ++row) AddBiasRow(bias.data(), row, y);
    Rows(y, y.typical_staged()) = Rows(y, y.staged()) + typical;
    Rows(y, y.staged()) += (kMostOverTypical * typical).min(2 * Rows(y, y.magnitude()));
  }

  static void CaseSpace(Space& space) {
    space.AddSize("M", {16, 1, 4, 64}).Most(512).Longest(1 << 16).Batch();
    space.AddSize("N", {64, 128, 256}).Least(4).Most(1024).Longest(1 << 16);
    space.AddSize("K", {128, 256, 512}).Least(2).Most(4096).Longest(1 << 16).WhenLong("sparse");
    space.AddModes({"M=1"});
    space.AddOptions({"", "group=32", "group=0", "group=64", "group=16"});
    space.AddOptions({"", "zero"});
    space.AddOptions({"", "bias"});
    space.AddOptions({"", "group_index"});
    space.AddRecipes({"positive", "outliers", "sparse", "large", "nan"});
  }

  static void Cases(CaseList& cases) {
    cases.Since(2);
    for (const QuantizedMatMul& op : {QuantizedMatMul(), QuantizedMatMul{32}, QuantizedMatMul{0}}) {
      cases.Add({1, 192, 640}, op);
      cases.Add({19, 72, 384}, op).With("zero").With("bias");
      cases.Add({4, 16, 4224}, op).Recipe("sparse");
    }
    cases.Add({5, 37, 200});
    cases.Add({7, 64, 512}).With("zero").With("group_index");
    cases.Add({8, 32, 4096}).Recipe("positive");
    cases.Add({0, 64, 128});
    cases.Add({16, 64, 256}).Probe();
    cases.Add({3, 128, 128}, QuantizedMatMul{32}).Probe();
    cases.Add({1, 512, 2048}).With("zero").Timed();          // Llama 3.2 1B's keys, as AWQ has them
    cases.Add({1, 512, 2048}, QuantizedMatMul{32}).Timed();  // and as ggml's Q4_0
    TimeOnGpus(cases.Add({16, 4096, 4096}));                 // Llama 3 8B, as GPTQ has it
  }
};

}  // namespace

void AddQuantizedMatMul(Registry& registry) { registry.AddOp<QuantizedMatMulDefinition>(); }

}  // namespace assay::reference
