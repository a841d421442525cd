#include "runner/worker/accuracy/strays.h"

#include <algorithm>
#include <cmath>

#include "runner/worker/accuracy/plain.h"

namespace assay {
namespace {

// One element in this many may stray.
constexpr double kOneStrayIn = 64;
// It may be off by this share of the output's mean size, in f32 and in 16 bits.
constexpr double kSlightShare = 0.001;
constexpr double kNarrowSlightShare = 0.03;
// On hard inputs it may also be off by this many times its limit.
constexpr double kMostStray = 8;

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
  const double slight =
      (HasNarrowOutput(limits) ? kNarrowSlightShare : kSlightShare) * total / count;
  const bool coarse = HasNarrowOutput(limits) || limits.loose_step() > 0;
  leeway.rows_share_errors = true;
  for (const Miss& miss : misses) {
    // In coarse arithmetic, a multiple of the limit could hide an error of 10%.
    const bool held = coarse && miss.limit < kPerturbation * std::abs(miss.expected);
    const double limit = std::max(slight, held || limits.benign() ? 0 : kMostStray * miss.limit);
    if (std::abs(miss.got - miss.expected) <= limit) leeway.widened[miss.index] = limit;
  }
}

}  // namespace assay
