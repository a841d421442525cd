#include "runner/worker/accuracy/perturb/parameters.h"

#include <algorithm>
#include <cmath>
#include <deque>

namespace assay {
namespace {

// An attribute's rounding is known exactly. As a sensitivity, this allows four times its effect.
constexpr double kPerAttributeError = 0x1p22;

// An integer input is lowered by one this many times, but not below kLeastLowered. That keeps
// indices in range and offsets in order.
constexpr int kLowerings = 8;
constexpr double kLeastLowered = 8;
// An output follows the input smoothly if its third differences are at most this many times its
// first. The ratio is 0.92 for the fastest rotation of RoPE, and 3.2 for a look-up.
constexpr double kMostRoughness = 1.2;

// A kernel that gets 0.999 as a float has 1 - 0.999 wrong in the fifth digit.
void AddAttributes(const Solution& solution, const std::vector<Doubles>& inputs,
                   const std::vector<Doubles>& sensitivity) {
  const proto::Case& instance = solution.problem().instance();
  for (int a = 0; a < instance.attributes_size(); ++a) {
    proto::Attribute rounded = instance.attributes(a);
    const auto narrow = static_cast<float>(rounded.real());
    if (!std::isfinite(narrow) || narrow == rounded.real()) continue;
    rounded.set_real(narrow);
    const std::unique_ptr<Solution> other = solution.Unsolved(&rounded);
    if (other == nullptr) continue;
    const std::vector<Answer> moved = other->Perturber(inputs, "").Evaluate(inputs);
    for (size_t k = 0; k < moved.size(); ++k) {
      const Answer& answer = solution.answers()[k];
      answer.ForEachElement([&](int64_t i) {
        sensitivity[k][i] +=
            kPerAttributeError * std::abs(FiniteOrZero(moved[k].values[i] - answer.values[i]));
      });
    }
  }
}

// The differences of one output, as an integer input is lowered step by step.
class Differences {
 public:
  explicit Differences(const Answer& answer)
      : answer_(answer), steepest_(answer.operand.elements, true) {
    recent_.push_back(answer.values.Borrow());
  }

  void Add(Doubles values) {
    recent_.push_front(std::move(values));
    if (recent_.size() > 4) recent_.pop_back();
    answer_.ForEachElement([&](int64_t i) {
      const double first = FiniteOrZero(recent_[0][i] - recent_[1][i]);
      steepest_[i] = std::max(steepest_[i], std::abs(first));
      if (recent_.size() < 4) return;
      const double middle = FiniteOrZero(recent_[1][i] - recent_[2][i]);
      const double last = FiniteOrZero(recent_[2][i] - recent_[3][i]);
      firsts_ += (first * first + middle * middle + last * last) / 3;
      thirds_ += std::pow(first - 2 * middle + last, 2);
    });
  }

  bool Smooth() const { return thirds_ <= kMostRoughness * kMostRoughness * firsts_; }
  bool Rough() const { return thirds_ > 4 * kMostRoughness * kMostRoughness * firsts_; }
  double Steepest(int64_t index) const { return steepest_[index]; }

 private:
  const Answer& answer_;
  std::deque<Doubles> recent_;  // The values, with the latest first.
  Doubles steepest_;
  double firsts_ = 0;
  double thirds_ = 0;
};

// A position times a frequency is rounded, and a sine shows that. An index is never rounded.
void AddInteger(const Solution& solution, const std::vector<Doubles>& inputs, size_t operand,
                const std::vector<Doubles>& sensitivity) {
  const double largest = std::ranges::max(inputs[operand].span());
  // Larger integers hold bits or seeds, since f32 could not hold them.
  if (largest <= 2 * kLeastLowered || largest > 0x1p24) return;
  std::vector<Doubles> lowered(inputs.size());
  std::ranges::transform(inputs, lowered.begin(), &Doubles::Borrow);
  lowered[operand] = Doubles(std::ssize(inputs[operand].span()));
  std::deque<Differences> outputs(solution.answers().begin(), solution.answers().end());
  for (int step = 1; step <= kLowerings; ++step) {
    std::ranges::transform(inputs[operand].span(), lowered[operand].data(), [&](double value) {
      return std::max(value - step, std::min(value, kLeastLowered));
    });
    std::vector<Answer> moved = solution.Perturber(inputs, "").Evaluate(lowered);
    if (moved.empty()) return;
    for (size_t k = 0; k < moved.size(); ++k) outputs[k].Add(std::move(moved[k].values));
    if (std::ranges::all_of(outputs, &Differences::Rough)) return;
  }
  for (size_t k = 0; k < outputs.size(); ++k) {
    if (!outputs[k].Smooth()) continue;
    solution.answers()[k].ForEachElement(
        [&](int64_t i) { sensitivity[k][i] += largest * outputs[k].Steepest(i); });
  }
}

}  // namespace

std::vector<Doubles> MeasureParameters(const Solution& solution,
                                       const std::vector<Doubles>& inputs) {
  std::vector<Doubles> sensitivity = ZerosFor(solution.answers());
  AddAttributes(solution, inputs, sensitivity);
  for (size_t k = 0; k < inputs.size(); ++k) {
    const Packing::Operand& operand = solution.packing().operands()[k];
    if (!operand.dtype->floating() && operand.dtype->abi.bits > 8 && operand.elements > 0)
      AddInteger(solution, inputs, k, sensitivity);
  }
  return sensitivity;
}

}  // namespace assay
