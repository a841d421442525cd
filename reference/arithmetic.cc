// Arithmetic with broadcasting.
#include <cmath>
#include <functional>

#include "reference/families.h"
#include "reference/shapes.h"

namespace assay::reference {
namespace {

// Where row `row` of y starts in an operand with these broadcast strides.
int64_t RowStart(int64_t row, const Shape& y, const Shape& strides) {
  int64_t start = 0;
  for (int axis = static_cast<int>(y.size()) - 2; axis >= 0; row /= y[axis--]) {
    start += row % y[axis] * strides[axis];
  }
  return start;
}

template <class Op, class Function>
struct Arithmetic : Op {
  static constexpr bool kRowRanges = true;

  static Shapes OutputShapes(const Shapes& in) {
    const size_t longer = in[0].size() < in[1].size() ? 1 : 0;
    const Shape& other = in[1 - longer];
    Shape y = in[longer];
    for (size_t back = 1; back <= other.size(); ++back) {
      int64_t& size = y[y.size() - back];
      const int64_t theirs = other[other.size() - back];
      Require(size == theirs || size == 1 || theirs == 1,
              "expected shapes that broadcast, found a" + Text(in[0]) + " and b" + Text(in[1]));
      if (size == 1) size = theirs;
    }
    return {y};
  }
  static double Flops(const Shapes& in) { return Count(OutputShapes(in)[0]); }

  static void Reference(RefIn a, RefIn b, RefOut y) {
    y.SetTerms(1);
    double* sensitivity = y.sensitivity();
    const Shape shape = y.rank() > 0 ? y.shape() : Shape{1};
    const Shape a_strides = BroadcastStrides(a.shape(), shape.size());
    const Shape b_strides = BroadcastStrides(b.shape(), shape.size());
    for (int64_t row = y.row_begin(); row < y.row_end(); ++row) {
      const double* left = a.data() + RowStart(row, shape, a_strides);
      const double* right = b.data() + RowStart(row, shape, b_strides);
      for (int64_t column = 0, i = row * shape.back(); column < shape.back(); ++column, ++i) {
        y[i] = Function()(left[column * a_strides.back()], right[column * b_strides.back()]);
        sensitivity[i] = std::abs(y[i]);
      }
    }
  }

  static void CaseSpace(Space& space) {
    space.AddSize("B", {2}).Least(2).Most(4).Longest(4);
    AddElementwiseSpace(space);
    space.AddShapes({"BxROWSxWIDTH"});
    space.AddOptions({"", "b={WIDTH}", "b={ROWS}x1", "b=1", "b={B}x1x{WIDTH}", "a={WIDTH}", "a=1",
                      "a={ROWS}x1-b=1x{WIDTH}",
                      // No two neighbouring axes of these can be joined into one.
                      "a={B}x3x{ROWS}x{WIDTH}-b=3x1x{WIDTH}",
                      "a={B}x2x1x2x1x3x{ROWS}x{WIDTH}-b={B}x1x3x1x2x1x{ROWS}x1",
                      "a=2x{B}x2x3x2x{ROWS}x{WIDTH}-b=2x1x2x1x2x1x{WIDTH}"});
  }

  static void Cases(CaseList& cases) {
    AddElementwiseCases(cases, Op());
    const Shape dims = {2, 3, 5, 24};
    for (const Shape& smaller : {Shape{1}, {24}, {5, 1}, {3, 1, 1}, {2, 1, 1, 24}, {1, 3, 5, 24}}) {
      cases.Add(dims).Reshape("b", smaller);
    }
    cases.Add(dims).Reshape("a", {1});
    cases.Add(dims).Reshape("a", {5, 24});
    cases.Add({7, 1, 37}).Reshape("b", {5, 1});
    cases.Add({19, 37}).Reshape("b", {37});
    cases.Add({0, 64}).Reshape("b", {64});
    cases.Add({128, 768}).Timed();                                     // BERT-base: a residual
    cases.Add({1, 120, 28, 28}).Reshape("b", {1, 120, 1, 1}).Timed();  // MobileNetV3: excitation
    TimeOnGpus(cases.Add({4096, 4096}));  // Llama 3 8B: a residual in prefill
  }
};

}  // namespace

void AddArithmetic(Registry& registry) {
  registry.AddOp<Arithmetic<Add, std::plus<>>>();
  registry.AddOp<Arithmetic<Sub, std::minus<>>>();
  registry.AddOp<Arithmetic<Mul, std::multiplies<>>>();
  registry.AddOp<Arithmetic<Div, std::divides<>>>();
}

}  // namespace assay::reference
