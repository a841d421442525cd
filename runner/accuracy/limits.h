// How wrong a correct kernel can be. docs/accuracy.md gives the derivations.
//
// With u the accumulator's roundoff, n the terms summed and M their magnitudes, no order of
// summation errs by more than n·u·M, and sequential summation of benign terms typically errs by
// less than √n·u·M/4. The first bounds each element; the second bounds the statistics.
#ifndef ASSAY_RUNNER_ACCURACY_LIMITS_H_
#define ASSAY_RUNNER_ACCURACY_LIMITS_H_

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>

#include "runner/accuracy/lanes.h"
#include "runner/accuracy/solution.h"

namespace assay {

// What one element may be off by.
struct Allowance {
  double limit;      // Never exceeded.
  double deviation;  // The root mean square error stays below this, by a wide margin.
  double bias;       // The mean signed error stays below this.
};

// An allowance before its square roots are taken.
struct SquaredAllowance {
  double deviation() const { return std::sqrt(variance); }
  double bias() const { return rounding_bias + 2 * std::sqrt(arithmetic_variance); }

  double limit;
  double variance;
  double arithmetic_variance;
  double rounding_bias;
};

class Limits {
 public:
  // Borrows `answer`.
  Limits(const Solution& solution, const Answer& answer, const proto::Traits& traits);

  // For a finite reference value.
  Allowance At(int64_t index) const {
    const SquaredAllowance allowed = For(std::abs(answer_.values[index]), answer_.magnitude[index],
                                         answer_.sensitivity[index], answer_.staged[index]);
    return {allowed.limit, allowed.deviation(), allowed.bias()};
  }
  SquaredAllowance For(double size, double own_magnitude, double sensitivity,
                       double staged_size) const {
    const double magnitude = Max(own_magnitude, spread_);
    const double staged = stage_ * staged_size;
    const double parts = magnitude + sensitivity;
    const double steps = parts > 0 ? Max(parts, size) : 0;
    const double inexact =
        magnitude <= exact_up_to_ ? kStep * size : sum_ * magnitude + step_ * steps;
    const double floor = floor_ + (staged > 0 ? staged_floor_ : 0);
    const double slack = inexact + staged + floor;

    const double summed = typical_sum_ * own_magnitude;
    const double drift = typical_drift_ * size;
    const double loose = loose_step_ * (size + sensitivity) + loose_sum_ * magnitude;
    const double stepped =
        kTypicalStep * (size + sensitivity) + floor + Min(loose, kMostLoose * Max(size, signal_));
    const double arithmetic = summed * summed + drift * drift + stepped * stepped;
    const double spacing = Spacing(size);
    return {Spacing(size + slack) / 2 + slack,
            spacing * spacing * (1.0 / 12) + staged * staged / 4 + arithmetic, arithmetic,
            spacing / 4 + staged * staged_bias_};
  }

  // Whether `got`, though beyond the limit or not finite, is a defensible answer.
  bool Excuses(int64_t index, double got) const;

 private:
  // A formula's few roundings, and library functions that are off by a few units.
  static constexpr double kStep = 16 * 0x1p-24;
  static constexpr double kTypicalStep = 3 * 0x1p-24;
  // Whatever the traits, their steps never explain more than this share of the signal.
  static constexpr double kMostLoose = 0.02;

  void Survey(bool transform);

  // Between neighbouring values of the output's type, around `size`.
  double Spacing(double size) const {
    const auto binade = std::bit_cast<double>(std::bit_cast<uint64_t>(size) & 0x7FF0000000000000U);
    return Max(binade * relative_spacing_, least_spacing_);
  }

  const Answer& answer_;
  double relative_spacing_ = 0;
  double least_spacing_ = 1;
  double sum_ = 0;
  double step_ = kStep;
  double stage_ = 0;
  double floor_ = 0;
  double staged_floor_ = 0;
  double staged_bias_ = 0;
  double exact_up_to_ = -1;
  double spread_ = 0;  // The least magnitude, where a transform mixes all elements' errors.
  bool spreads_nan_ = false;
  double overflows_from_ = HUGE_VAL;  // The magnitude at which partial sums may overflow.
  double typical_sum_ = 0;
  double typical_drift_ = 0;
  double loose_step_ = 0;
  double loose_sum_ = 0;
  double signal_ = HUGE_VAL;  // The RMS of the values, where there are enough for it to be steady.
};

}  // namespace assay

#endif  // ASSAY_RUNNER_ACCURACY_LIMITS_H_
