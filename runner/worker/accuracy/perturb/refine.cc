#include "runner/worker/accuracy/perturb/refine.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "runner/worker/accuracy/perturb/sizes.h"

namespace assay {
namespace {

// The second estimate takes three steps along each of this many directions. The steps are
// irregular, so that the reference's roundings at them are independent.
constexpr int kDirections = 6;
constexpr double kSecondStep = 0x1p-24;
constexpr std::array kSteps = {1.0, 1.713, 2.897};
// A reading of noise that is this many times any value in sight is a jump or a kink.
constexpr double kMostNoise = 1024;
constexpr double kMostPooledNoise = 3;
// In 1 - tanh(9), so small a step changes nothing. Where an output has values that small, this many
// more directions take a longer one. Below kLeastSeen not even those see the cancellation.
constexpr int kLongDirections = 3;
constexpr double kLongStep = 0x1p-16;
constexpr double kLeastSeen = 0x1p-39;

// A row of this many elements may be small by chance, by up to this factor. That is tried this many
// times, with changes of the inputs that make any row grow by about kUsualGrowth.
constexpr int64_t kLeastLuckyRow = 16;
constexpr double kMostLuck = 8;
constexpr int kLuckTrials = 4;
constexpr double kUsualGrowth = 1.4;

// A rounding of f32 that the root of a small epsilon has then divided, as a share of the terms.
constexpr double kResidue = 0x1p-16;

// Reads the movement and the noise of one element along one direction.
class Line {
 public:
  // `changes` are from the unmoved value, at kSteps.
  explicit Line(const std::array<double, 3>& changes)
      : slope_(std::abs(changes[0])), bend_(std::abs(changes[2] / kSteps[2] - changes[0])) {
    // The third divided difference cancels all that is smooth, and leaves the roundings.
    for (size_t i = 0; i < kSteps.size(); ++i) rough_ += kWeights[i] * changes[i];
    rough_ = std::abs(rough_);
  }

  // Zero at a jump.
  double Movement() const { return Straight() ? slope_ / kSecondStep : 0; }
  double Noise() const {
    // Each difference of an exponential is a like multiple of the one before.
    const bool smooth = Straight() && rough_ * slope_ < 8 * bend_ * bend_;
    return smooth ? 0 : FiniteOrZero(rough_ * 0x1p53);
  }
  // The same from a long step, at which a smooth formula would seem noisy too.
  double HiddenNoise() const {
    return kMostNoise * rough_ > slope_ ? FiniteOrZero(rough_ * 0x1p53) : 0;
  }

 private:
  bool Straight() const { return bend_ < slope_ / 4; }

  static constexpr std::array<double, 3> kWeights = [] {
    std::array<double, 3> weights = {};
    for (size_t i = 0; i < kSteps.size(); ++i) {
      weights[i] = 2 / kSteps[i];  // This factor makes one rounding of a value near 1 read as 1.
      for (size_t j = 0; j < kSteps.size(); ++j) weights[i] /= i == j ? 1 : kSteps[i] - kSteps[j];
    }
    return weights;
  }();

  double slope_;
  double bend_;
  double rough_ = 0;
};

double MedianOf(std::vector<double> values) {
  if (values.empty()) return 0;
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

// Returns what another formula's intermediates may add to each element's sensitivity. A softmax's
// largest element hardly moves with its inputs, yet exp(x - lse) rounds it as coarsely as the
// others. So each element gets the median relative movement of its row, or of the median row.
Doubles OtherFormulas(const Answer& answer, const Doubles& movement, const Doubles& noise) {
  Doubles added(answer.operand.elements, true);
  std::vector<double> rows;
  answer.ForEachRow([&](int64_t begin, int64_t end) {
    std::vector<double> relative;
    for (int64_t i = begin; i < end; ++i) {
      if (FiniteSize(movement[i] / answer.values[i]) > 0)
        relative.push_back(movement[i] / std::abs(answer.values[i]));
    }
    rows.push_back(MedianOf(std::move(relative)));
  });
  const double least = MedianOf(rows);
  double largest = 0;
  answer.ForEachElement(
      [&](int64_t i) { largest = std::max(largest, FiniteSize(answer.values[i])); });
  const double reach = 4 * (1 + std::sqrt(static_cast<double>(answer.terms)));
  auto row = rows.begin();
  answer.ForEachRow([&](int64_t begin, int64_t end) {
    const double relative = std::max(*row++, least);
    for (int64_t i = begin; i < end; ++i) {
      // The noise of p - 1 shows the size of p. Noise from inputs that cancel shows no such value.
      const double hidden = std::min(noise[i], std::max(largest, noise[i] - reach * movement[i]));
      added[i] = (FiniteSize(answer.values[i]) + hidden) * relative / 4;
    }
  });
  return added;
}

// Returns how far each element may move with intermediates that it shares with others, as a row of
// attention's gradient does with the stored output. Its own readings may be low by chance.
Doubles SharedIntermediates(const Answer& answer, const Doubles& movement, const Doubles& noise) {
  Doubles shared(answer.operand.elements, true);
  if (answer.operand.dtype->abi.bits > 16) return shared;
  std::vector<double> cancelled;
  answer.ForEachElement([&](int64_t i) {
    shared[i] = movement[i];
    cancelled.push_back(Cancelled(answer, i, movement[i], noise[i]));
  });
  if (answer.terms > kLocalTerms) PoolByRows(answer, 2, shared);
  const double usual = 2 * MedianOf(std::move(cancelled));
  answer.ForEachElement([&](int64_t i) { shared[i] = std::max(shared[i], usual); });
  return shared;
}

// For each row of each answer, how many times larger it is on quite different inputs. A row that is
// small by chance still has the usual intermediates, whose roundings show in a 16-bit output.
std::vector<Doubles> MeasureLuck(const InputPerturber& perturber,
                                 const std::vector<Answer>& answers) {
  const auto applies = [](const Answer& answer) {
    return answer.operand.dtype->abi.bits <= 16 && answer.width >= kLeastLuckyRow &&
           answer.terms > kLocalTerms;
  };
  std::vector<Doubles> luck;
  luck.reserve(answers.size());
  for (const Answer& answer : answers)
    luck.emplace_back(answer.operand.elements / std::max<int64_t>(answer.width, 1), true);
  for (int trial = 0; trial < kLuckTrials && std::ranges::any_of(answers, applies); ++trial) {
    const auto moved =
        perturber.Run(kDirections + kLongDirections + trial,
                      [](const InputElement& x) { return x.value * (1 + ToSigned(x.own)); });
    ForEachMoved(answers, moved, [&](const Answer& answer, size_t k, const Doubles& values) {
      if (!applies(answer)) return;
      answer.ForEachRow([&](int64_t begin, int64_t end) {
        double own = 0;
        double other = 0;
        for (int64_t i = begin; i < end; ++i) {
          own += FiniteSize(answer.values[i]);
          other += FiniteSize(values[i]);
        }
        double& most = luck[k][begin / answer.width];
        most = std::max(most, std::min(FiniteOrZero(other / own) / kUsualGrowth, kMostLuck));
      });
    });
  }
  return luck;
}

// Calls `visit(k, index, line)` for each element that needs trials, along one direction.
template <class Visit>
void FollowLine(const InputPerturber& perturber, const std::vector<Answer>& answers, int direction,
                double length, const Visit& visit) {
  std::array<std::vector<Answer>, 3> moved;
  for (size_t step = 0; step < kSteps.size(); ++step) {
    // The part that an operand's elements share shows sums of one sign.
    moved[step] = perturber.Run(direction, [&](const InputElement& x) {
      return x.value * (1 + length * kSteps[step] * (ToBell(x.own) + ToSigned(x.shared)));
    });
    if (moved[step].empty()) return;
  }
  ForEachMoved(answers, moved[2], [&](const Answer& answer, size_t k, const Doubles& last) {
    answer.ForEachElement([&](int64_t i) {
      const double value = answer.values[i];
      visit(k, i,
            Line({moved[0][k].values[i] - value, moved[1][k].values[i] - value, last[i] - value}));
    });
  });
}

bool HasValueBelow(const std::vector<Answer>& answers, double size) {
  return std::ranges::any_of(answers, [&](const Answer& answer) {
    bool found = false;
    answer.ForEachElement(
        [&](int64_t i) { found |= answer.values[i] != 0 && std::abs(answer.values[i]) < size; });
    return found && NeedsTrials(answer);
  });
}

Answer CopyOf(const Answer& answer) {
  Answer copy(answer.operand, true);
  copy.width = answer.width;
  copy.rows = answer.rows;
  copy.terms = answer.terms;
  copy.flags = answer.flags;
  copy.estimated = answer.estimated;
  copy.alternatives = answer.alternatives;
  copy.ignored = answer.ignored;
  if (!NeedsTrials(answer)) return copy;
  const bool typical = answer.typical_staged.data() != nullptr;
  if (typical) copy.typical_staged = Doubles(answer.operand.elements, true);
  answer.ForEachElement([&](int64_t i) {
    for (size_t k = 0; k < copy.arrays().size(); ++k)
      (*copy.arrays()[k])[i] = (*answer.arrays()[k])[i];
    if (typical) copy.typical_staged[i] = answer.typical_staged[i];
  });
  return copy;
}

// Whether other values of the first input change nothing, although a NaN there reaches every
// element.
bool FirstInputCancels(const InputPerturber& perturber, const Answer& answer, size_t output) {
  const auto everywhere = [&](const auto& move, const auto& holds) {
    const std::vector<Answer> moved = perturber.Run(0, [&](const InputElement& input) {
      return input.operand == 0 ? move(input) : input.value;
    });
    bool all = !moved.empty();
    answer.ForEachElement(
        [&](int64_t i) { all = all && holds(moved[output].values[i], answer.values[i]); });
    return all;
  };
  return everywhere([](const InputElement& input) { return 4 * ToSigned(input.own); },
                    [](double moved, double value) {
                      return std::abs(moved - value) <= 0x1p-40 * std::abs(value);
                    }) &&
         everywhere([](const InputElement&) { return std::nan(""); },
                    [](double moved, double) { return std::isnan(moved); });
}

}  // namespace

std::vector<Answer> RefineErrorTerms(const InputPerturber& perturber,
                                     const std::vector<Answer>& answers,
                                     const std::vector<Doubles>& parameters) {
  std::vector<Answer> refined;
  refined.reserve(answers.size());
  for (const Answer& answer : answers) refined.push_back(CopyOf(answer));
  const std::vector<Doubles> movement = ZerosFor(answers);
  const std::vector<Doubles> noise = ZerosFor(answers);
  const std::vector<double> sizes = perturber.InputSizes();
  const double largest = sizes.empty() ? 1 : std::max(std::ranges::max(sizes), 1.0);
  const double smallest = sizes.empty() ? 1 : std::min(std::ranges::min(sizes), 1.0);
  const auto add_noise = [&](size_t k, int64_t i, double reading, double moves) {
    if (reading <= kMostNoise * std::max(largest, std::abs(answers[k].values[i]) + moves))
      noise[k][i] = std::max(noise[k][i], reading);
  };
  for (int direction = 0; direction < kDirections; ++direction) {
    FollowLine(
        perturber, answers, direction, kSecondStep, [&](size_t k, int64_t i, const Line& line) {
          movement[k][i] = std::hypot(movement[k][i], line.Movement() / std::sqrt(kDirections));
          add_noise(k, i, line.Noise(), line.Movement());
        });
  }
  const int more = HasValueBelow(answers, kSecondStep) ? kLongDirections : 0;
  for (int direction = kDirections; direction < kDirections + more; ++direction) {
    FollowLine(
        perturber, answers, direction, kLongStep,
        [&](size_t k, int64_t i, const Line& line) { add_noise(k, i, line.HiddenNoise(), 0); });
  }
  const std::vector<Doubles> luck = MeasureLuck(perturber, answers);
  for (size_t k = 0; k < refined.size(); ++k) {
    Answer& answer = refined[k];
    if (!NeedsTrials(answer)) continue;
    // What is only the reference's own noise is a zero.
    answer.ForEachElement([&](int64_t i) {
      if (std::abs(answer.values[i]) < 0x1p-50 * noise[k][i]) answer.values[i] = 0;
    });
    // The limit is 2^-20 of a sensitivity.
    const double unseen = 0x1p20 * kLeastSeen * smallest * smallest;
    const Doubles other = OtherFormulas(answer, movement[k], noise[k]);
    PoolByRows(answer, kMostPooledNoise, noise[k]);
    const Doubles shared = SharedIntermediates(answer, movement[k], noise[k]);
    SetSizes(perturber, false, answer, [&](int64_t i) {
      return Readings{movement[k][i],
                      0,
                      noise[k][i],
                      std::max({other[i], unseen, parameters[k][i]}),
                      luck[k][i / answer.width],
                      shared[i]};
    });
  }
  return refined;
}

Doubles ResidueOfIdentity(const InputPerturber& perturber, const Answer& answer, size_t output,
                          bool benign) {
  bool zeros = benign;
  answer.ForEachElement([&](int64_t i) { zeros = zeros && answer.values[i] == 0; });
  if (!zeros && !FirstInputCancels(perturber, answer, output)) return {};
  double terms = 1;
  for (const double size : perturber.InputSizes()) terms *= std::max(size, 1.0);
  Doubles residue(answer.operand.elements, true);
  answer.ForEachElement([&](int64_t i) { residue[i] = kResidue * terms; });
  return residue;
}

}  // namespace assay
