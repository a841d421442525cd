#include "runner/worker/accuracy/perturb/perturber.h"

#include <algorithm>
#include <cmath>

#include "runner/base/fault.h"

namespace assay {

bool InputPerturber::AnyInput(const std::function<bool(double)>& holds) const {
  for (size_t k = 0; k < inputs_.size(); ++k) {
    if (packing_.operands()[k].dtype->floating() && std::ranges::any_of(inputs_[k].span(), holds))
      return true;
  }
  return false;
}

std::vector<double> InputPerturber::InputSizes() const {
  std::vector<double> sizes;
  for (size_t k = 0; k < inputs_.size(); ++k) {
    if (!packing_.operands()[k].dtype->floating()) continue;
    double largest = 0;
    for (const double value : inputs_[k].span())
      largest = std::max(largest, std::abs(FiniteOrZero(value)));
    if (largest > 0) sizes.push_back(largest);
  }
  return sizes;
}

bool InputPerturber::HasNarrowInput() const {
  return std::ranges::any_of(packing_.operands(), [](const Packing::Operand& operand) {
    return !operand.declared->output() && operand.elements > 0 && operand.dtype->floating() &&
           operand.dtype->abi.bits <= 16;
  });
}

std::vector<Answer> InputPerturber::Evaluate(const std::vector<Doubles>& moved) const {
  try {
    return evaluate_(moved);
  } catch (const Fault&) {
    // Moved inputs may be outside the op's domain, as probabilities that do not sum to 1 are.
    return {};
  }
}

std::vector<Doubles> ZerosFor(const std::vector<Answer>& answers) {
  std::vector<Doubles> zeros;
  zeros.reserve(answers.size());
  for (const Answer& answer : answers) zeros.emplace_back(answer.operand.elements, true);
  return zeros;
}

std::vector<Doubles> MeasureMovement(const std::vector<Answer>& answers, int trials,
                                     const std::function<std::vector<Answer>(int trial)>& run) {
  std::vector<Doubles> movement = ZerosFor(answers);
  for (int trial = 0; trial < trials; ++trial) {
    const std::vector<Answer> moved = run(trial);
    for (size_t k = 0; k < answers.size(); ++k) {
      answers[k].ForEachElement([&](int64_t i) {
        const double change = moved.empty() ? HUGE_VAL : moved[k].values[i] - answers[k].values[i];
        movement[k][i] += std::isnan(change) ? HUGE_VAL : change * change;
      });
    }
  }
  for (size_t k = 0; k < answers.size(); ++k) {
    answers[k].ForEachElement(
        [&](int64_t i) { movement[k][i] = std::sqrt(movement[k][i] / trials); });
  }
  return movement;
}

void PoolByRows(const Answer& answer, double most, const Doubles& errors) {
  double total = 0;
  double count = 0;
  answer.ForEachElement([&](int64_t i) {
    total += errors[i] = FiniteOrZero(errors[i]);
    count += errors[i] > 0 ? 1 : 0;
  });
  answer.ForEachRow([&](int64_t begin, int64_t end) {
    double row = 0;
    for (int64_t i = begin; i < end; ++i) row += errors[i];
    const auto width = static_cast<double>(end - begin);
    // A short row says little by itself.
    const double mean = std::max(row / width, width < 16 ? total / std::max(count, 1.0) : 0);
    for (int64_t i = begin; i < end; ++i) errors[i] = std::clamp(mean, errors[i], most * errors[i]);
  });
}

}  // namespace assay
