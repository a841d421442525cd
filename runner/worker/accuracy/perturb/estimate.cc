#include "runner/worker/accuracy/perturb/estimate.h"

#include <algorithm>
#include <cmath>

#include "runner/worker/accuracy/perturb/sizes.h"

namespace assay {
namespace {

// Inputs move by about this fraction of themselves, in this many trials.
constexpr double kFirstStep = 0x1p-30;
constexpr int kFirstTrials = 4;

// To find out whether an output depends on few inputs, one input in kFewInputs is moved, and small
// cases are repeated until enough elements have been seen.
constexpr uint64_t kFewInputs = 64;
constexpr int64_t kLeastMovable = 32;
constexpr int64_t kMostRepeatedInputs = 1 << 16;

// The sums that the shapes suggest.
struct SumLengths {
  SumLengths(const Packing& packing, const Answer& answer) {
    for (const Packing::Operand& operand : packing.operands()) {
      if (operand.declared->output() || operand.elements == 0) continue;
      for (const int64_t dim : operand.tensor->dims()) along_axis = std::max(along_axis, dim);
      if (operand.declared->constant() && operand.tensor->dims_size() > 2)
        along_axis = std::max(along_axis, operand.elements / operand.tensor->dims(0));
      whole = std::max(whole, operand.elements / std::max<int64_t>(answer.operand.elements, 1));
    }
    whole = std::max(whole, along_axis);
  }

  int64_t along_axis = 1;  // A dimension, or a weight's slice.
  int64_t whole = 1;       // All the inputs that there are for each output.
};

// A mean of row losses and a mean of squares both reduce all of their input, but only the second is
// one long sum. n like terms show themselves by moving their sum by 1/√n of its size.
int64_t LikelyTerms(const Packing& packing, const Answer& answer, const Doubles& movement) {
  const SumLengths lengths(packing, answer);
  double sizes = 0;
  double moves = 0;
  answer.ForEachElement([&](int64_t i) {
    sizes += FiniteSize(answer.values[i]);
    moves += movement[i];
  });
  const auto whole = static_cast<double>(lengths.whole);
  const double like_terms = moves > 0 ? 16 * std::pow(sizes / moves, 2) : 0;
  const double terms = std::min(whole, std::max(like_terms, 64 * std::sqrt(whole)));
  return std::max(lengths.along_axis, static_cast<int64_t>(terms));
}

// For each answer, whether most elements that move with all inputs stay put when only a few do.
std::vector<bool> FindLocal(const InputPerturber& perturber, const std::vector<Answer>& answers,
                            const std::vector<Doubles>& movement) {
  int64_t inputs = 1;
  for (const Doubles& input : perturber.inputs()) inputs += std::ssize(input.span());
  std::vector<int64_t> movable(answers.size());
  std::vector<int64_t> changed(answers.size());
  bool more = true;
  for (int64_t trial = 1; more; ++trial) {
    const auto moved = perturber.Run(kFirstTrials + trial, [](const InputElement& x) {
      return x.value * (x.own % kFewInputs == 0 ? 1 + kFirstStep * (1 + ToUniform(x.own)) : 1);
    });
    more = false;
    ForEachMoved(answers, moved, [&](const Answer& answer, size_t k, const Doubles& values) {
      answer.ForEachElement([&](int64_t i) {
        movable[k] += movement[k][i] > 0 ? 1 : 0;
        changed[k] += movement[k][i] > 0 && values[i] != answer.values[i] ? 1 : 0;
      });
      more |= movable[k] > 0 && movable[k] < 8 * kLeastMovable;
    });
    more &= trial < kLeastMovable && trial * inputs < kMostRepeatedInputs;
  }
  std::vector<bool> local(answers.size());
  for (size_t k = 0; k < answers.size(); ++k)
    local[k] = movable[k] >= kLeastMovable && 8 * changed[k] < movable[k];
  return local;
}

// Weights that differ, so that a quotient of two inputs moves too.
std::vector<Answer> MoveEachAsAWhole(const InputPerturber& perturber) {
  return perturber.Run(0, [](const InputElement& x) {
    return x.value * (1 + kFirstStep / static_cast<double>(x.operand + 1));
  });
}

}  // namespace

void EstimateErrorTerms(const InputPerturber& perturber, std::vector<Answer>& answers) {
  for (Answer& answer : answers) {
    answer.estimated = (answer.flags & kAssayBounded) == 0 && answer.operand.elements > 0;
    if (answer.terms < 0 && !NeedsTrials(answer))
      answer.terms = SumLengths(perturber.packing(), answer).whole;
  }
  if (std::ranges::none_of(answers, NeedsTrials)) return;

  const std::vector<Doubles> movement = MeasureMovement(answers, kFirstTrials, [&](int trial) {
    return perturber.Run(
        trial, [](const InputElement& x) { return x.value * (1 + kFirstStep * ToBell(x.own)); });
  });
  for (size_t k = 0; k < answers.size(); ++k) {
    answers[k].ForEachElement(
        [&](int64_t i) { movement[k][i] = FiniteOrZero(movement[k][i]) / kFirstStep; });
  }
  const std::vector<bool> local = FindLocal(perturber, answers, movement);
  const std::vector<Answer> coherent = MoveEachAsAWhole(perturber);
  for (size_t k = 0; k < answers.size(); ++k) {
    Answer& answer = answers[k];
    if (!NeedsTrials(answer)) continue;
    if (answer.terms < 0) {
      answer.terms = LikelyTerms(perturber.packing(), answer, movement[k]);
      if (local[k]) answer.terms = kLocalTerms;
    }
    SetSizes(perturber, true, answer, [&](int64_t i) {
      const double change = coherent.empty() ? 0 : coherent[k].values[i] - answer.values[i];
      return Readings{movement[k][i], FiniteSize(change) / kFirstStep};
    });
  }
}

}  // namespace assay
