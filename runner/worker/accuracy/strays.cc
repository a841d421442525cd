#include "runner/worker/accuracy/strays.h"

#include <algorithm>
#include <cmath>

#include "runner/worker/accuracy/plain.h"

namespace assay {
namespace {

// One element in this many may stray.
constexpr double kOneStrayIn = 256;
// It may be off by this many times its limit, or by the second figure if it is an f32 sum.
constexpr double kMostStray = 5;
constexpr double kMostSumStray = 32;
// Where that could hide an error of 10%, it may be off by this share of the output's mean size.
constexpr double kSlightShare = 0.03;
// From this size on, an f32 rounding of an exponent shows. It may excuse at most the second figure.
constexpr double kLargeInput = 128;
constexpr double kMostSlip = 0x1p-8;

bool HasNarrowOutput(const DerivedLimits& limits) {
  return limits.answer().operand.dtype->abi.bits <= 16;
}

}  // namespace

bool MayBeStrays(const DerivedLimits& limits, const proto::OutputAccuracy& facts) {
  return (!limits.benign() || (HasNarrowOutput(limits) && limits.answer().terms > kLocalTerms)) &&
         kOneStrayIn * facts.wrong() <= facts.checked() &&
         std::max(facts.rms_ratio(), facts.bias_ratio()) <= 1;
}

void ExcuseStrays(const DerivedLimits& limits, std::span<const Miss> misses, Leeway& leeway) {
  const Answer& answer = limits.answer();
  double total = 0;
  double count = 0;
  answer.ForEachElement([&](int64_t i) {
    total += std::abs(FiniteOrZero(answer.values[i]));
    ++count;
  });
  const bool coarse = HasNarrowOutput(limits) || limits.loose_step() > 0;
  const double most = coarse || answer.terms <= kLocalTerms ? kMostStray : kMostSumStray;
  leeway.rows_share_errors = true;
  for (const Miss& miss : misses) {
    const bool checked = coarse && miss.limit < kPerturbation * std::abs(miss.expected);
    const bool slight = std::abs(miss.got - miss.expected) <= kSlightShare * total / count;
    if (miss.ratio <= most && (slight || !(checked || limits.benign())))
      leeway.widened[miss.index] = most * miss.limit;
  }
}

void ExcuseRoundedExponents(const DerivedLimits& limits, std::span<const Miss> misses,
                            double largest_input, Leeway& leeway) {
  if (largest_input < kLargeInput) return;
  double largest = 0;
  limits.answer().ForEachElement([&](int64_t i) {
    largest = std::max(largest, std::abs(FiniteOrZero(limits.answer().values[i])));
  });
  // What comes out of such an exponential is a weight, which is at most 1.
  const double slip = std::min(0x1p-23 * largest_input, kMostSlip) * std::min(largest, 1.0);
  for (const Miss& miss : misses) {
    if (std::abs(miss.got - miss.expected) <= slip) leeway.widened[miss.index] = slip;
  }
}

}  // namespace assay
