#include "runner/worker/accuracy/estimate.h"

#include <algorithm>
#include <cmath>

namespace assay {
namespace {

// Inputs move by about this fraction of themselves, in each of this many trials.
constexpr double kRelativeStep = 0x1p-30;
constexpr int kTrials = 4;
// The terms that are assumed for an output that depends on few inputs.
constexpr int64_t kLocalTerms = 16;
// To find that out, one input in this many is moved, and at least this many outputs must be able
// to move.
constexpr uint64_t kFewInputs = 64;
constexpr int64_t kLeastMovable = 256;

// Returns the inputs with about one in `every` of their floating-point elements moved.
std::vector<Doubles> Perturbed(const Packing& packing, const std::vector<Doubles>& inputs,
                               const Random& random, uint64_t every) {
  std::vector<Doubles> moved;
  for (size_t k = 0; k < inputs.size(); ++k) {
    const Packing::Operand& operand = packing.operands()[k];
    const Doubles& to = moved.emplace_back(operand.elements);
    std::vector<uint64_t> bits(operand.elements);
    random.Fork(k).Fill(0, bits);
    for (int64_t i = 0; i < operand.elements; ++i) {
      const bool moves = operand.dtype->floating() && Random(bits[i]).Bits(0) % every == 0;
      to[i] = inputs[k][i] * (moves ? 1 + kRelativeStep * ToBell(bits[i]) : 1);
    }
  }
  return moved;
}

// The longest sum that these shapes suggest: a dimension, a weight's slice or a whole reduction.
int64_t TermsFromShapes(const Packing& packing, const Answer& answer) {
  int64_t terms = 1;
  for (const Packing::Operand& operand : packing.operands()) {
    if (operand.declared->output() || operand.elements == 0) continue;
    for (const int64_t dim : operand.tensor->dims()) terms = std::max(terms, dim);
    terms = std::max(terms, operand.elements / std::max<int64_t>(answer.operand.elements, 1));
    if (operand.declared->constant() && operand.tensor->dims_size() > 2) {
      terms = std::max(terms, operand.elements / operand.tensor->dims(0));
    }
  }
  return terms;
}

// Whether most outputs that moved with all inputs stay put when only a few inputs move.
bool IsLocal(const Answer& answer, const Answer& moved) {
  int64_t movable = 0;
  int64_t changed = 0;
  answer.ForEachElement([&](int64_t i) {
    if (answer.staged[i] == 0) return;
    ++movable;
    changed += moved.values[i] != answer.values[i] ? 1 : 0;
  });
  return movable >= kLeastMovable && 8 * changed < movable;
}

double FiniteSize(double value) { return std::abs(FiniteOrZero(value)); }

// Turns the measured movements, which `staged` holds until now, into the three sizes. A few trials
// may all miss by chance, and cancellation inside a formula does not show in them, so each element
// also gets the typical size of its row.
void SetTerms(Answer& answer) {
  const double root = std::sqrt(static_cast<double>(answer.terms));
  for (const RowRange range : answer.rows) {
    for (int64_t row = range.begin; row < range.end; ++row) {
      const int64_t begin = row * answer.width;
      double size = 0;
      double movement = 0;
      for (int64_t i = begin; i < begin + answer.width; ++i) {
        size += FiniteSize(answer.values[i]) / static_cast<double>(answer.width);
        movement += answer.staged[i] / static_cast<double>(answer.width);
      }
      for (int64_t i = begin; i < begin + answer.width; ++i) {
        const double moves = std::max(answer.staged[i], movement);
        answer.magnitude[i] = FiniteSize(answer.values[i]) + root * moves;
        answer.sensitivity[i] = size + moves;
        answer.staged[i] = FiniteSize(answer.values[i]) + moves;
      }
    }
  }
}

}  // namespace

void EstimateErrorTerms(const Packing& packing, const std::vector<Doubles>& inputs,
                        const Random& random, const Evaluator& evaluate,
                        std::vector<Answer>& answers) {
  std::vector<size_t> lacking;
  for (size_t k = 0; k < answers.size(); ++k) {
    Answer& answer = answers[k];
    if ((answer.flags & kAssayBounded) == 0 && answer.operand.elements > 0) {
      lacking.push_back(k);
    } else if (answer.terms < 0) {
      answer.terms = TermsFromShapes(packing, answer);
    }
  }
  if (lacking.empty()) return;

  for (int trial = 0; trial < kTrials; ++trial) {
    const std::vector<Answer> moved = evaluate(Perturbed(packing, inputs, random.Fork(trial), 1));
    for (const size_t k : lacking) {
      const Answer& answer = answers[k];
      answer.ForEachElement([&](int64_t i) {
        // An output that jumps, as at a tie, says nothing about rounding, and counting the jump
        // would excuse any error in its whole row.
        const double moves = FiniteSize(moved[k].values[i] - answer.values[i]) / kRelativeStep;
        const bool jumps =
            moves > 0x1p26 * (FiniteSize(answer.values[i]) + FiniteSize(moved[k].values[i])) &&
            moves > 0x1p20;
        if (!jumps) answer.staged[i] = std::max(answer.staged[i], moves);
      });
    }
  }
  const std::vector<Answer> few_moved =
      evaluate(Perturbed(packing, inputs, random.Fork(kTrials), kFewInputs));
  for (const size_t k : lacking) {
    Answer& answer = answers[k];
    if (answer.terms < 0) {
      answer.terms = TermsFromShapes(packing, answer);
      if (IsLocal(answer, few_moved[k])) answer.terms = std::min(answer.terms, kLocalTerms);
    }
    SetTerms(answer);
  }
}

}  // namespace assay
