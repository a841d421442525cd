// A vector of as many floats as the CPU works on at once, with the few operations that the
// comparator's fast path (plain.h) needs. It is built on the compiler's vector extension.
#ifndef ASSAY_RUNNER_WORKER_ACCURACY_LANES_H_
#define ASSAY_RUNNER_WORKER_ACCURACY_LANES_H_

#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <span>

namespace assay {

#ifdef __AVX__
inline constexpr int64_t kLanes = 8;
#else
inline constexpr int64_t kLanes = 4;
#endif

using Floats [[gnu::vector_size(kLanes * sizeof(float))]] = float;
// What comparing Floats gives: all ones in a lane, or all zeros.
using Mask = decltype(Floats{} < Floats{});

// These work on numbers and on Floats, for formulas that are written once for both.
template <class T, class U>
[[gnu::always_inline]] inline T Max(T a, U b) {
  return a < b ? b - T{} : a;
}
template <class T, class U>
[[gnu::always_inline]] inline T Min(T a, U b) {
  return b < a ? b - T{} : a;
}

inline double Sqrt(double value) { return std::sqrt(value); }
inline Floats Sqrt(Floats values) {
  Floats roots = {};
  for (int i = 0; i < kLanes; ++i) roots[i] = std::sqrt(values[i]);
  return roots;
}

// The power of two at or below a size, and zero for a subnormal one.
inline double Binade(double size) {
  return std::bit_cast<double>(std::bit_cast<uint64_t>(size) & 0x7FF0000000000000U);
}
inline Floats Binade(Floats sizes) {
  return std::bit_cast<Floats>(std::bit_cast<Mask>(sizes) & 0x7F800000);
}

inline Floats Abs(Floats values) {
  return std::bit_cast<Floats>(std::bit_cast<Mask>(values) & INT32_MAX);
}
// Negated in the lanes where `sign` is negative.
inline Floats TimesSign(Floats values, Floats sign) {
  return std::bit_cast<Floats>(std::bit_cast<Mask>(values) ^
                               (std::bit_cast<Mask>(sign) & INT32_MIN));
}
// Zero in the other lanes.
inline Floats Where(Mask mask, Floats values) {
  return std::bit_cast<Floats>(std::bit_cast<Mask>(values) & mask);
}

inline double Sum(Floats values) {
  float sum = 0;
  for (int i = 0; i < kLanes; ++i) sum += values[i];
  return sum;
}
inline double Largest(Floats values) {
  float most = values[0];
  for (int i = 1; i < kLanes; ++i) most = Max(most, values[i]);
  return most;
}
inline double Sum(std::span<const float> values) {
  Floats sums = {};
  size_t i = 0;
  for (; i + kLanes <= values.size(); i += kLanes) {
    Floats next;
    std::memcpy(&next, &values[i], sizeof next);
    sums += next;
  }
  double sum = Sum(sums);
  for (; i < values.size(); ++i) sum += values[i];
  return sum;
}

}  // namespace assay

#endif  // ASSAY_RUNNER_WORKER_ACCURACY_LANES_H_
