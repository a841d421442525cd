// Reductions that keep several partial results in vectors, in an order that is the same on any CPU.
#ifndef ASSAY_RUNNER_ACCURACY_LANES_H_
#define ASSAY_RUNNER_ACCURACY_LANES_H_

#include <cstddef>
#include <cstring>
#include <span>

namespace assay {

// As the standard's, whose references keep a loop from being vectorised.
inline double Max(double a, double b) { return a < b ? b : a; }
inline double Min(double a, double b) { return b < a ? b : a; }

// `add(result, value)` takes in one value, and `join(result, other)` another result. Both work on
// numbers and on vectors. It starts from zeros.
template <class Add, class Join>
[[gnu::always_inline]] inline double ReduceInLanes(std::span<const double> values, Add add,
                                                   Join join) {
  using Vector [[gnu::vector_size(32)]] = double;
  Vector lanes[4] = {};
  size_t i = 0;
  for (; i + 16 <= values.size(); i += 16) {
#pragma GCC unroll 4
    for (size_t k = 0; k < 4; ++k) {
      Vector next;
      std::memcpy(&next, &values[i + 4 * k], sizeof next);
      add(lanes[k], next);
    }
  }
  join(lanes[0], lanes[1]);
  join(lanes[2], lanes[3]);
  join(lanes[0], lanes[2]);
  double result = lanes[0][0];
  for (const double lane : {lanes[0][1], lanes[0][2], lanes[0][3]}) join(result, lane);
  for (; i < values.size(); ++i) add(result, values[i]);
  return result;
}

inline double Sum(std::span<const double> values) {
  const auto add = [](auto& sum, const auto& value) { sum += value; };
  return ReduceInLanes(values, add, add);
}

inline double SumOfSquares(std::span<const double> values) {
  return ReduceInLanes(
      values, [](auto& sum, const auto& value) { sum += value * value; },
      [](auto& sum, const auto& other) { sum += other; });
}

// Never below zero.
inline double Largest(std::span<const double> values) {
  const auto keep = [](auto& most, const auto& value) { most = most > value ? most : value; };
  return ReduceInLanes(values, keep, keep);
}

}  // namespace assay

#endif  // ASSAY_RUNNER_ACCURACY_LANES_H_
