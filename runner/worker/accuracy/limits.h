// Works out how wrong a correct kernel can be, for each element of an output, from the reference's
// Answer and the kernel's traits. Nobody picks a tolerance. docs/accuracy.md derives the formulas.
//
// Let u be the accumulator's roundoff, n the number of terms summed and M the sum of their
// magnitudes. No order of summation errs by more than n·u·M, which bounds each element. Summing
// benign terms in order typically errs by less than √n·u·M/4, which bounds the statistics.
#ifndef ASSAY_RUNNER_WORKER_ACCURACY_LIMITS_H_
#define ASSAY_RUNNER_WORKER_ACCURACY_LIMITS_H_

#include <cmath>
#include <cstdint>
#include <optional>
#include <unordered_map>

#include "runner/worker/accuracy/lanes.h"
#include "runner/worker/accuracy/solution.h"

namespace assay {

// What one element may be off by.
template <class T>
struct Allowance {
  T limit;      // A correct kernel's error never exceeds this.
  T deviation;  // The root mean square error stays below this, by a wide margin.
  T bias;       // The mean signed error stays below this.
};

// The sizes that an Answer holds for one element, or for a vector of them.
template <class T>
struct Sizes {
  T size;  // Of the value.
  T magnitude;
  T sensitivity;
  T staged;
  T typical_staged;
};

// The formulas, with their coefficients for one output. They are written once for two uses: with
// double as both `Number` and T, and, in the fast path, with float and Floats.
template <class Number>
struct LimitFormula {
  // The relative error allowed for one step of an op, at most and typically. It covers a formula's
  // few roundings, and library functions that are off by a few units in the last place.
  static constexpr Number kStep = 16 * 0x1p-24;
  static constexpr Number kTypicalStep = 3 * 0x1p-24;
  // Whatever the traits, sums and steps err by no more than this share of the sizes behind them.
  static constexpr Number kMostInexact = 0.08;
  // In the statistics, loose steps never excuse more than this share of the signal.
  static constexpr Number kMostLoose = 0.02;

  // The distance between neighbouring values of the output's type, around `size`.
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
    const T rounded = Min(sum * magnitude + step * steps, kMostInexact * steps);
    const T inexact = magnitude <= exact_up_to ? kStep * of.size : rounded;
    const T slack = inexact + stage * of.staged + Floor(of);
    return Spacing(of.size + slack) / 2 + slack;
  }

  // Returns the allowance in units of the limit, of which `per_limit` is the reciprocal. In those
  // units the squares stay within the range of floats.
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
    const T staged = stage * of.typical_staged * per_limit;
    return {1 - T{}, Sqrt(spacing * spacing * Number{1.0F / 12} + staged * staged / 4 + arithmetic),
            spacing / 4 + staged * staged_bias + 2 * Sqrt(arithmetic)};
  }

  // These three describe the output's type.
  Number relative_spacing = 0;
  Number least_spacing = 1;
  Number least_normal = 0;
  // These three multiply the magnitude, the size of the steps and the staged size in the limit.
  Number sum = 0;
  Number step = kStep;
  Number stage = 0;
  // These two are added to the limit for values that underflow.
  Number floor = 0;
  Number staged_floor = 0;
  Number staged_bias = 0;  // The share of the staged values' rounding that may show as bias.
  // Sums of integers are exact in any order while their magnitude is at most this.
  Number exact_up_to = -1;
  Number spread = 0;  // The least magnitude, where a transform mixes all elements' errors.
  // The rest are for the statistics. The loose ones are what the kernel's traits add.
  Number typical_sum = 0;
  Number typical_drift = 0;
  Number loose_step = 0;
  Number loose_sum = 0;
  Number signal = HUGE_VAL;  // The RMS of the values, where there are enough for it to be steady.
};

// An error of this many times the derived limit is a jump, and no rounding error.
inline constexpr double kJump = 4;

// Changes to the derived limits of one run's output, which a closer look at it has called for. See
// output_check.h.
struct Leeway {
  bool by_element() const {
    return traced != nullptr || noise.data() != nullptr || ceiling.data() != nullptr ||
           !widened.empty();
  }

  bool half_range = false;         // Values may have passed through f16, subnormal or not.
  bool worst_case_sums = false;    // The errors of an estimated sum may all go one way.
  bool rows_share_errors = false;  // See DerivedLimits::rows_share_errors.
  bool noise_is_biased = false;    // All elements' noise may go one way.
  Doubles noise;    // A measured RMS error that each element gets besides. May be null.
  Doubles ceiling;  // No element's limit is above this. May be null.
  const TracedLimits* traced = nullptr;  // Each element is allowed at least this. May be null.
  // Larger limits, by index. An infinite one admits any value.
  std::unordered_map<int64_t, double> widened;
};

// The type that an ordinary kernel may store intermediates in: the coarsest 16-bit type in use, or
// else f32.
const DType& StagingType(const Packing& packing);

// The limits of one output for one kernel.
class DerivedLimits {
 public:
  // Why a value is defensible although it is beyond its limit or not finite.
  enum class Excuse {
    kNone,
    kConvention,  // The op accepts it too, or the output's type cannot hold the answer.
    kArithmetic,  // The kernel's arithmetic may give anything here, so nothing was checked.
  };

  // Borrows `answer` and `leeway`, which may be null.
  DerivedLimits(const Solution& solution, const Answer& answer, const proto::Traits& traits,
                const Leeway* leeway = nullptr);

  // The allowance of an element whose reference value is finite.
  Allowance<double> At(int64_t index) const {
    const Sizes<double> of = SizesAt(index);
    const double limit = formula_.Limit(of);
    const Allowance<double> relative = formula_.Relative(of, 1 / limit);
    const Allowance<double> allowed = {limit, limit * relative.deviation, limit * relative.bias};
    return by_element_ ? WithLeeway(index, allowed) : allowed;
  }
  // The allowance of an element that is zero, and is so small that it may have been flushed.
  std::optional<Allowance<double>> IfFlushed(int64_t index, double got) const;
  Excuse Excuses(int64_t index, double got) const;
  // Whether the element's limit was widened for a jump, such as a tie.
  bool Jumps(int64_t index) const;

  double Flushable(int64_t index) const { return formula_.Flushable(answer_.staged[index]); }
  // The part of an element's limit that does not grow with the length of its sums.
  double Unavoidable(int64_t index) const;
  // How far a kernel may be from another answer for this element, which is `other`.
  double Around(int64_t index, double other) const;
  // Below this size, even a correctly rounded result may be 10% off.
  double LeastCheckable() const { return 5 * formula_.least_spacing + 0x1p-112; }

  LimitFormula<float> InFloats() const;

  const Answer& answer() const { return answer_; }
  // Whether the rounding errors are independent, so that their statistics can be judged too.
  bool benign() const { return benign_; }
  // Whether a row's errors may all come from a few noisy values, such as quantised scores, so that
  // their RMS says no more than one element does.
  bool rows_share_errors() const { return rows_share_errors_; }
  // Whether InFloats leaves something out.
  bool by_element() const { return by_element_; }
  // The relative error that the kernel's traits add to each step.
  double loose_step() const { return formula_.loose_step; }
  // What f32's errors are multiplied by. It is below 1 only where every operand is f64.
  double narrowing() const { return narrowing_; }
  // Whether a transform mixes each element with its neighbours.
  bool mixes_neighbours() const { return formula_.spread > 0; }
  // The number of elements in the smallest quantised input, or zero if there is none.
  double quantized_elements() const { return quantized_elements_; }

 private:
  Sizes<double> SizesAt(int64_t index) const {
    return {std::abs(answer_.values[index]), answer_.magnitude[index], answer_.sensitivity[index],
            answer_.staged[index], answer_.TypicalStaged()[index]};
  }
  Allowance<double> WithLeeway(int64_t index, Allowance<double> allowed) const;
  // Flushing to zero is harmless only while it takes little of the signal.
  double HarmlessFlush(int64_t index) const;
  void SetSums(const proto::Traits& traits);
  void SetQuantization(const Packing& packing, const proto::Traits& traits);
  // Finds the figures that depend on the whole output: its RMS and its largest magnitude.
  void Survey(bool transform);

  const Answer& answer_;
  const Leeway* leeway_;
  bool benign_;
  bool by_element_;
  LimitFormula<double> formula_;
  double narrowing_ = 1;
  bool spreads_nan_ = false;
  double overflows_from_ = HUGE_VAL;  // The magnitude at which partial sums may overflow.
  double quantized_elements_ = 0;
  double quantized_step_ = 0;  // The relative error of inputs that all round one way.
  bool rows_share_errors_;
  double noise_weight_;  // What measured noise counts for in the statistics.
  mutable std::optional<double> rms_;
};

}  // namespace assay

#endif  // ASSAY_RUNNER_WORKER_ACCURACY_LIMITS_H_
