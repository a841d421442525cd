// Softmax and its logarithm.
//
// Kernels may form an exponent as x - max, as x - logsumexp or as x·log2(e) - max·log2(e), so it
// may be off by a few roundings of |x| + |max|.
#include <cmath>

#include "reference/families.h"
#include "reference/rounding.h"
#include "reference/rows.h"
#include "reference/shapes.h"

namespace assay::reference {
namespace {

// Eigen's own exp clamps its argument, and masked elements must give zero.
double Exp(double x) { return std::exp(x); }

// A row of the lowest number counts as wholly masked too, as base-2 exponents overflow on it.
void AcceptMasked(const RefOut& y, int64_t index, double max,
                  std::initializer_list<double> values) {
  if (!(max <= kLowestScore)) return;
  for (const double value : values) y.AlsoAccept(index, value);
  if (std::isfinite(max)) y.AlsoAccept(index, kNan);
}

template <class Op>
struct SoftmaxFamily : Op {
  static constexpr bool kRowRanges = true;

  static Shapes OutputShapes(const Shapes& in) {
    RequireRows("x", in[0]);
    return {in[0]};
  }
  static double Flops(const Shapes& in) { return 5 * Count(in[0]); }

  static void CaseSpace(Space& space) {
    AddRowSpace(space, "mostly_masked");
    space.AddRecipes({"large", "negative", "offset", "rising", "falling", "dominant", "masked",
                      "lowest", "nan"});
  }

  static void AddSharedCases(CaseList& cases) {
    AddRowShapesOfAnyRank(cases, Op());
    AddRowRecipes(cases, Op(), {"large", "negative", "rising", "falling", "masked", "nan"});
    AddLongRows(cases, Op(), "rising");
    cases.Add({6, 3136}).Recipe("constant");
    cases.Add({6, 8256}).Recipe("dominant");
    // A maximum that misses the tail of a vector loop.
    for (const int64_t width : {7, 72, 144, 320, 1280}) cases.Add({33, width}).Recipe("large");
    for (const int64_t width : {12288, 24576}) cases.Add({2, width}).Since(2);  // Rows of 48 KiB.
  }
};

struct SoftmaxDefinition : SoftmaxFamily<Softmax> {
  static void Reference(RefIn x, RefOut y) {
    y.SetTerms(x.width());
    for (int64_t row = y.row_begin(); row < y.row_end(); ++row) {
      OutputRow out(y, row);
      const double max = Row(x, row).maxCoeff<Eigen::PropagateNaN>();
      out.value = (Row(x, row) - max).unaryExpr(&Exp);
      out.value /= out.value.sum();
      out.magnitude = out.value;
      // The exponentials may be stored in y before they are summed and scaled.
      out.staged = 2 * out.value;
      for (int64_t i = 0; i < x.width(); ++i) {
        out.sensitivity[i] = kClampedExp + Sensitivity(out.value[i], x[out.first + i], max);
        AcceptMasked(y, out.first + i, max, {0});
      }
    }
  }

  // The limit allows 2^-20 of the result. Among huge logits the exponent's error is not small, and
  // its effect grows faster than linearly, though never past 1.
  static double Sensitivity(double y, double x, double max) {
    if (!(y > 0)) return 0;
    const double slip = 0x1p-22 * (std::abs(x) + std::abs(max));
    return 0x1p20 * std::min(1.0, y * (slip < 0x1p-6 ? slip : std::expm1(slip)));
  }

  static void Cases(CaseList& cases) {
    AddSharedCases(cases);
    AddLargeCases(cases, Softmax(), "rising");
    cases.Add({33, 768}).Recipe("offset");
    cases.Add({1536, 128}).Timed();        // BERT-base: 12 heads of 128 tokens
    cases.Add({1024, 256}).Timed();        // T5-small: 8 heads, 128 queries, 256 keys
    cases.Add({4, 32128}).Timed();         // T5-small's vocabulary
    TimeOnGpus(cases.Add({16384, 2048}));  // 8 heads of 2,048 tokens
    TimeOnGpus(cases.Add({64, 128256}));   // Llama 3's vocabulary in decode
  }
};

struct LogSoftmaxDefinition : SoftmaxFamily<LogSoftmax> {
  // However large the logits, their size excuses an error of at most 1/16. A kernel that adds the
  // sum's logarithm to a huge maximum loses all of it.
  static constexpr double kMostSlip = 0x1p16;

  static void Reference(RefIn x, RefOut y) {
    y.SetTerms(x.width());
    for (int64_t row = y.row_begin(); row < y.row_end(); ++row) {
      OutputRow out(y, row);
      const double max = Row(x, row).maxCoeff<Eigen::PropagateNaN>();
      out.value = Row(x, row) - max;
      const double log_sum = std::log(out.value.unaryExpr(&Exp).sum());
      for (int64_t i = 0; i < x.width(); ++i) {
        AcceptMasked(y, out.first + i, max, {-kInfinity, 0});
        if (!std::isfinite(out.value[i])) continue;
        out.magnitude[i] = 1;
        const double slip = (std::abs(x[out.first + i]) + std::abs(max)) / 4;
        out.sensitivity[i] = std::min(slip, kMostSlip - out.value[i]) + log_sum;
        out.staged[i] = -out.value[i];  // x - max may be stored in y first.
      }
      out.value -= log_sum;
    }
  }

  static void Cases(CaseList& cases) {
    AddSharedCases(cases);
    cases.Add({4, 32128}).Timed();         // T5-small's vocabulary
    cases.Add({64, 1000}).Timed();         // ImageNet's classes
    TimeOnGpus(cases.Add({256, 128256}));  // Llama 3's vocabulary
  }
};

}  // namespace

void AddSoftmaxes(Registry& registry) {
  registry.AddOp<SoftmaxDefinition>();
  registry.AddOp<LogSoftmaxDefinition>();
}

}  // namespace assay::reference
