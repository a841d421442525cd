// Reductions that keep several partial results, which lets the compiler vectorise them without
// leaving the order of the arithmetic to it.
#ifndef ASSAY_RUNNER_ACCURACY_LANES_H_
#define ASSAY_RUNNER_ACCURACY_LANES_H_

#include <array>
#include <cstddef>
#include <span>

namespace assay {

// As the standard's, whose references keep a loop from being vectorised.
inline double Max(double a, double b) { return a < b ? b : a; }
inline double Min(double a, double b) { return b < a ? b : a; }

// `term` maps each value, and `join` combines. It starts from zeros.
template <class Term, class Join>
double ReduceInLanes(std::span<const double> values, Term term, Join join) {
  constexpr size_t kLanes = 16;
  std::array<double, kLanes> lanes = {};
  size_t i = 0;
  for (; i + kLanes <= values.size(); i += kLanes) {
#pragma GCC unroll 1
    for (size_t lane = 0; lane < kLanes; ++lane)
      lanes[lane] = join(lanes[lane], term(values[i + lane]));
  }
  for (size_t lane = 0; lane < kLanes / 4; ++lane) {
    lanes[lane] = join(join(lanes[lane], lanes[lane + 4]), join(lanes[lane + 8], lanes[lane + 12]));
  }
  double result = join(join(lanes[0], lanes[2]), join(lanes[1], lanes[3]));
  for (; i < values.size(); ++i) result = join(result, term(values[i]));
  return result;
}

inline double Sum(std::span<const double> values) {
  return ReduceInLanes(
      values, [](double value) { return value; }, [](double a, double b) { return a + b; });
}

inline double SumOfSquares(std::span<const double> values) {
  return ReduceInLanes(
      values, [](double value) { return value * value; }, [](double a, double b) { return a + b; });
}

// Never below zero.
inline double Largest(std::span<const double> values) {
  return ReduceInLanes(
      values, [](double value) { return value; }, [](double a, double b) { return a > b ? a : b; });
}

}  // namespace assay

#endif  // ASSAY_RUNNER_ACCURACY_LANES_H_
