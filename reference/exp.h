// Functions made of arithmetic alone, so that inputs which need them have the same bits on every
// machine. The exponential also serves attention's scores. It takes half the time of Eigen's, which
// divides and must cover arguments that cannot occur there.
#ifndef ASSAY_REFERENCE_EXP_H_
#define ASSAY_REFERENCE_EXP_H_

#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <numbers>
#include <span>

namespace assay::reference {

// Below this, the result would be subnormal.
inline constexpr double kLeastExponent = -708;

// For x from kLeastExponent to 0, within three ulp, or NaN. A loop over it is vectorised.
[[gnu::always_inline]] inline double ExpOfNegative(double x) {
  // Adding this rounds to a whole number n, and leaves 1023 + n in the lowest bits.
  constexpr double kRounder = 0x1.8p52 + 1023;
  const double rounded = x * 0x1.71547652b82fep0 + kRounder;
  const double n = rounded - kRounder;
  // x less n·ln 2, whose first part has few enough bits for the product to be exact.
  const double r = x - n * 0x1.62e42feep-1 - n * 0x1.a39ef35793c76p-33;
  constexpr auto kTaylor = [] {
    std::array<double, 14> terms = {1};
    for (int i = 1; i < 14; ++i) terms[i] = terms[i - 1] / i;
    return terms;
  }();
  // Two chains, which overlap.
  double even = kTaylor[12];
  double odd = kTaylor[13];
#pragma GCC unroll 5
  for (int i = 10; i > 0; i -= 2) {
    even = even * (r * r) + kTaylor[i];
    odd = odd * (r * r) + kTaylor[i + 1];
  }
  const double power = 1 + (r + r * r * (even + r * odd));
  return power * std::bit_cast<double>(std::bit_cast<uint64_t>(rounded) << 52U);
}

// For any x up to 0.
inline double PortableExp(double x) { return x < kLeastExponent ? 0 : ExpOfNegative(x); }

// For a positive x. It sums the series of 2 · atanh((m - 1) / (m + 1)) for the significand m.
inline double PortableLog(double x) {
  if (std::isnan(x)) return x;
  int exponent = 0;
  const double significand = 2 * std::frexp(x, &exponent);
  const double z = (significand - 1) / (significand + 1);
  double series = 0;
  for (int power = 35; power > 0; power -= 2) series = series * (z * z) + 1.0 / power;
  return 2 * z * series + (exponent - 1) * std::numbers::ln2;
}

// cap · tanh(x / cap), or x if `cap` is zero.
inline double PortableCap(double x, double cap) {
  if (cap == 0) return x;
  const double power = PortableExp(-2 * std::abs(x) / cap);
  return std::copysign(cap * (1 - power) / (1 + power), x);
}

// Turns `scores` into their softmax, and returns their log-sum-exp. If all are -inf, they become
// zeros.
inline double PortableSoftmax(std::span<double> scores) {
  double max = -HUGE_VAL;
  for (const double score : scores) max = score > max ? score : max;
  double sum = 0;
  for (double& score : scores) sum += score = max == -HUGE_VAL ? 0 : PortableExp(score - max);
  if (sum == 0) return max;
  for (double& score : scores) score /= sum;
  return max + PortableLog(sum);
}

}  // namespace assay::reference

#endif  // ASSAY_REFERENCE_EXP_H_
