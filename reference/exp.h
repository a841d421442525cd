// The exponential of the scores of attention. It takes half the time of Eigen's, which divides and
// must cover arguments that cannot occur here.
#ifndef ASSAY_REFERENCE_EXP_H_
#define ASSAY_REFERENCE_EXP_H_

#include <array>
#include <bit>
#include <cstdint>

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

}  // namespace assay::reference

#endif  // ASSAY_REFERENCE_EXP_H_
