// How wrong a correct kernel can be. docs/accuracy.md gives the derivations.
//
// With u the accumulator's roundoff, n the terms summed and M their magnitudes, no order of
// summation errs by more than n·u·M, and sequential summation of benign terms typically errs by
// less than √n·u·M/4. The first bounds each element; the second bounds the statistics.
#ifndef ASSAY_RUNNER_WORKER_ACCURACY_LIMITS_H_
#define ASSAY_RUNNER_WORKER_ACCURACY_LIMITS_H_

#include <cmath>
#include <cstdint>

#include "runner/worker/accuracy/lanes.h"
#include "runner/worker/accuracy/solution.h"

namespace assay {

// What one element may be off by.
template <class T>
struct Allowance {
  T limit;      // Never exceeded.
  T deviation;  // The root mean square error stays below this, by a wide margin.
  T bias;       // The mean signed error stays below this.
};

// What the reference says of one element, or of a few. See assay::RefOut.
template <class T>
struct Sizes {
  T size;  // Of the value.
  T magnitude;
  T sensitivity;
  T staged;
};

// With doubles for both `Number` and T, or with float and Floats.
template <class Number>
struct LimitFormula {
  // A formula's few roundings, and library functions that are off by a few units.
  static constexpr Number kStep = 16 * 0x1p-24;
  static constexpr Number kTypicalStep = 3 * 0x1p-24;
  // Whatever the traits, their steps never explain more than this share of the signal.
  static constexpr Number kMostLoose = 0.02;

  // Between neighbouring values of the output's type, around `size`.
  template <class T>
  [[gnu::always_inline]] T Spacing(T size) const {
    return Max(Binade(size) * relative_spacing, least_spacing);
  }

  template <class T>
  [[gnu::always_inline]] T Floor(const Sizes<T>& of) const {
    return of.staged > 0 ? floor + staged_floor - T{} : floor - T{};
  }

  // A value below this may be flushed to zero, perhaps before a last multiplication.
  template <class T>
  [[gnu::always_inline]] T Flushable(T staged) const {
    return staged > 0 ? 4 * least_normal - T{} : least_normal - T{};
  }

  template <class T>
  [[gnu::always_inline]] T Limit(const Sizes<T>& of) const {
    const T magnitude = Max(of.magnitude, spread);
    const T parts = magnitude + of.sensitivity;
    const T steps = parts > 0 ? Max(parts, of.size) : T{};
    const T inexact = magnitude <= exact_up_to ? kStep * of.size : sum * magnitude + step * steps;
    const T slack = inexact + stage * of.staged + Floor(of);
    return Spacing(of.size + slack) / 2 + slack;
  }

  // In units of the limit, in which their squares stay within the range of floats.
  template <class T>
  [[gnu::always_inline]] Allowance<T> Relative(const Sizes<T>& of, T per_limit) const {
    const T moved = of.size + of.sensitivity;
    const T loose = loose_step * moved + loose_sum * Max(of.magnitude, spread);
    const T most_loose = kMostLoose * Max(of.size, signal);
    const T stepped = (kTypicalStep * moved + Floor(of) + Min(loose, most_loose)) * per_limit;
    const T summed = typical_sum * of.magnitude * per_limit;
    const T drift = typical_drift * of.size * per_limit;
    const T arithmetic = summed * summed + drift * drift + stepped * stepped;
    const T spacing = Spacing(of.size) * per_limit;
    const T staged = stage * of.staged * per_limit;
    return {1 - T{}, Sqrt(spacing * spacing * Number{1.0F / 12} + staged * staged / 4 + arithmetic),
            spacing / 4 + staged * staged_bias + 2 * Sqrt(arithmetic)};
  }

  Number relative_spacing = 0;
  Number least_spacing = 1;
  Number least_normal = 0;
  Number sum = 0;
  Number step = kStep;
  Number stage = 0;
  Number floor = 0;
  Number staged_floor = 0;
  Number staged_bias = 0;
  Number exact_up_to = -1;
  Number spread = 0;  // The least magnitude, where a transform mixes all elements' errors.
  Number typical_sum = 0;
  Number typical_drift = 0;
  Number loose_step = 0;
  Number loose_sum = 0;
  Number signal = HUGE_VAL;  // The RMS of the values, where there are enough for it to be steady.
};

class DerivedLimits {
 public:
  // Borrows `answer`.
  DerivedLimits(const Solution& solution, const Answer& answer, const proto::Traits& traits);

  // For a finite reference value.
  Allowance<double> At(int64_t index) const {
    const Sizes<double> of = {std::abs(answer_.values[index]), answer_.magnitude[index],
                              answer_.sensitivity[index], answer_.staged[index]};
    const double limit = formula_.Limit(of);
    const Allowance<double> relative = formula_.Relative(of, 1 / limit);
    return {limit, limit * relative.deviation, limit * relative.bias};
  }
  // Whether `got`, though beyond the limit or not finite, is a defensible answer.
  bool Excuses(int64_t index, double got) const;

  double Flushable(int64_t index) const { return formula_.Flushable(answer_.staged[index]); }

  LimitFormula<float> InFloats() const;

  const Answer& answer() const { return answer_; }
  // Whether the rounding errors are independent, so that their statistics can be judged too.
  bool benign() const { return benign_; }

 private:
  void Survey(bool transform);

  const Answer& answer_;
  bool benign_;
  LimitFormula<double> formula_;
  bool spreads_nan_ = false;
  double overflows_from_ = HUGE_VAL;  // The magnitude at which partial sums may overflow.
};

}  // namespace assay

#endif  // ASSAY_RUNNER_WORKER_ACCURACY_LIMITS_H_
