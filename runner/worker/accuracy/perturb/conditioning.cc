#include "runner/worker/accuracy/perturb/conditioning.h"

#include <algorithm>
#include <cmath>

#include "runner/worker/accuracy/compare.h"
#include "runner/worker/accuracy/plain.h"

namespace assay {
namespace {

// The inputs move by about this fraction of themselves, in each of this many trials.
constexpr double kInputChange = 0.02;
constexpr int kConditioningTrials = 6;
// A problem is well conditioned if its outputs move by at most this many times as much. With few
// elements that is less certain, and half as much is allowed.
constexpr double kMostCondition = 5;
constexpr double kFewElements = 16;
// The most that a whole output may be off by.
constexpr double kMostRelativeError = 0.09;
// One element may be off by this many times its movement, if that is more.
constexpr double kMostMovements = 8;

// The movement of each element, made steadier by its row, since a few trials may all miss.
Doubles Steadied(const Answer& answer, const Doubles& movement) {
  Doubles steady(answer.operand.elements, true);
  // A short row says little. There, a sum moves at least as far as its magnitude implies.
  const double per_magnitude =
      static_cast<double>(answer.width) < kFewElements
          ? kInputChange / std::sqrt(static_cast<double>(std::max<int64_t>(answer.terms, 1)))
          : 0;
  answer.ForEachRow([&](int64_t begin, int64_t end) {
    double row = 0;
    for (int64_t i = begin; i < end; ++i) row += FiniteOrZero(movement[i]);
    row /= static_cast<double>(end - begin);
    for (int64_t i = begin; i < end; ++i) {
      const double most = 4 * kInputChange * (answer.magnitude[i] + answer.sensitivity[i]);
      steady[i] = std::max({movement[i], std::min(row, most), per_magnitude * answer.magnitude[i],
                            kInputChange * std::abs(answer.values[i]) / 2});
    }
  });
  return steady;
}

// Sums over the elements, each in units of its own movement. So the few elements that are ill
// conditioned count for little, and so does the scale of a row.
struct WeightedSums {
  double count = 0;
  double signal = 0;
  double noise = 0;  // What quantisation is expected to add.
  double error = 0;
  double gain = 0;  // Errors times values.
  // The same two, and the error of a result that is 10% off, less what a tolerance entry allows.
  double excess_error = 0;
  double excess_gain = 0;
  double excess_perturbed = 0;
};

}  // namespace

std::vector<Doubles> MeasureConditioning(const InputPerturber& perturber,
                                         const std::vector<Answer>& answers) {
  return MeasureMovement(answers, kConditioningTrials, [&](int trial) {
    return perturber.Run(
        trial, [](const InputElement& x) { return x.value * (1 + kInputChange * ToBell(x.own)); });
  });
}

bool MayReachCeiling(const DerivedLimits& limits, const std::byte* data) {
  const Answer& answer = limits.answer();
  const double root = std::sqrt(static_cast<double>(std::max<int64_t>(answer.terms, 1)));
  bool found = false;
  ForEachValue(answer, data, [&](int64_t i, double got) {
    const double error = std::abs(got - answer.values[i]);
    const double size = std::max(std::abs(answer.values[i]), answer.magnitude[i] / (4 * root));
    found = found || (error > kPerturbation / 2 * size && std::isfinite(error) &&
                      error > limits.Unavoidable(i));
  });
  return found;
}

Ceiling FindCeiling(const DerivedLimits& limits, const Leeway& leeway, const Doubles& movement,
                    const proto::Tolerance& tolerance, const std::byte* data) {
  const Answer& answer = limits.answer();
  Doubles ceilings = Steadied(answer, movement);
  const bool quantized = limits.quantized_elements() > 0;
  // An element that no input reaches, as in a wide pad, still gets the errors of its tile.
  constexpr double kMixedShare = 0.02;
  double mixed = 0;
  if (limits.mixes_neighbours()) {
    answer.ForEachElement([&](int64_t i) {
      mixed = std::max(mixed, kMixedShare * std::abs(FiniteOrZero(answer.values[i])));
    });
  }
  WeightedSums sums;
  ForEachValue(answer, data, [&](int64_t i, double got) {
    const double value = answer.values[i];
    const double size = std::abs(value);
    const double unavoidable = std::max(2 * limits.Unavoidable(i), mixed);
    const double unit = std::hypot(ceilings[i], unavoidable);
    const double noise = leeway.noise.data() != nullptr ? leeway.noise[i] : 0;
    const double error = got - value;
    const bool excused = !std::isfinite(unit + error) || limits.Jumps(i) ||
                         answer.ignored.contains(i) ||
                         (std::abs(error) > limits.At(i).limit &&
                          limits.Excuses(i, got) != DerivedLimits::Excuse::kNone);
    ceilings[i] = excused ? HUGE_VAL
                          : unavoidable + kMostMovements * noise +
                                std::max(LimitFormula<double>::kMostInexact * size,
                                         kMostMovements * ceilings[i]);
    if (excused || size == 0) return;
    const double tolerated = Widen(0, size, tolerance);
    const double excess = std::copysign(std::max(std::abs(error) - tolerated, 0.0), error);
    const auto add = [&](double& sum, double a, double b) { sum += a / unit * (b / unit); };
    const double perturbed = std::max(kPerturbation * size - tolerated, 0.0);
    ++sums.count;
    add(sums.signal, value, value);
    add(sums.noise, noise, noise);
    add(sums.error, error, error);
    add(sums.gain, error, value);
    add(sums.excess_error, excess, excess);
    add(sums.excess_gain, excess, value);
    add(sums.excess_perturbed, perturbed, perturbed);
  });

  Ceiling ceiling;
  const double most_movement = kInputChange * kMostCondition / (sums.count < kFewElements ? 2 : 1);
  if (sums.signal == 0 || sums.signal * most_movement * most_movement < sums.count) return ceiling;
  ceiling.limits = std::move(ceilings);
  const auto relative = [&](double error, double gain) {
    // Four bits leave nearly 10% of noise, so there only the error along the answer is held.
    return quantized ? std::abs(gain) / sums.signal : std::sqrt(error / sums.signal);
  };
  if (quantized) {
    // Rows share their errors as far as they are alike, which random ones hardly are.
    const auto width = static_cast<double>(answer.width);
    const double independent =
        std::min({sums.count, limits.quantized_elements(),
                  (limits.benign() ? 8 : 1) * std::max(width, sums.count / width)});
    if (5 * std::sqrt(sums.noise / sums.signal / independent) > kMostRelativeError) return ceiling;
  }
  const double most = kMostRelativeError * (tolerance.scale() > 0 ? tolerance.scale() : 1);
  ceiling.ratio = relative(sums.excess_error, sums.excess_gain) / most;
  ceiling.derived_ratio = relative(sums.error, sums.gain) / kMostRelativeError;
  ceiling.rejects_perturbed = std::sqrt(sums.excess_perturbed / sums.signal) > most;
  return ceiling;
}

Doubles AmplifiedErrors(const DerivedLimits& limits, const Doubles& movement) {
  const Answer& answer = limits.answer();
  Doubles errors = Steadied(answer, movement);
  answer.ForEachRow([&](int64_t begin, int64_t end) {
    double row = 0;
    for (int64_t i = begin; i < end; ++i) row += std::abs(FiniteOrZero(answer.values[i]));
    const double unamplified = 3 * row / static_cast<double>(end - begin);
    for (int64_t i = begin; i < end; ++i) {
      const double moves = FiniteOrZero(errors[i]) / kInputChange;
      errors[i] = 2 * limits.loose_step() * std::max(moves - unamplified, 0.0);
    }
  });
  return errors;
}

}  // namespace assay
