#include "runner/worker/accuracy/perturb/sizes.h"

#include <algorithm>

namespace assay {
namespace {

// The first estimate counts an element's movement up to this many times its size, and for staged
// values up to this many. So a tie loosens nothing, and an ill-conditioned case still shows that a
// kernel is right.
constexpr double kMostMovement = 64;
constexpr double kMostStagedMovement = 4;

// An element this many times smaller than is usual may be a difference of terms that are as many
// times larger, in a kernel's formula though not in the reference's.
constexpr double kLargerTerms = 8;

}  // namespace

double Cancelled(const Answer& answer, int64_t index, double random, double noise) {
  const double root = std::sqrt(static_cast<double>(answer.terms));
  return noise - (1 + root) * (FiniteSize(answer.values[index]) + random);
}

void SetSizes(const InputPerturber& perturber, bool first, Answer& answer,
              const std::function<Readings(int64_t)>& read) {
  // An f32 output gets an f32 limit, whatever the inputs are.
  const bool stages = answer.operand.dtype->abi.bits <= 16;
  const bool stages_inputs = stages && perturber.HasNarrowInput();
  if (stages && first) answer.typical_staged = Doubles(answer.operand.elements, true);
  double total = 0;
  double total_terms = 0;
  double count = 0;
  answer.ForEachElement([&](int64_t i) {
    total += FiniteSize(answer.values[i]);
    if (!first) total_terms += std::max(FiniteSize(answer.values[i]), read(i).random);
    ++count;
  });
  const auto raise = [](double& size, double to) { size = std::max(size, FiniteOrZero(to)); };
  answer.ForEachRow([&](int64_t begin, int64_t end) {
    double row = 0;
    for (int64_t i = begin; i < end; ++i) row += FiniteSize(answer.values[i]);
    row /= static_cast<double>(end - begin);
    // A kernel's formula may cancel where the reference's does not, as log(1 + exp(x)) does. This
    // admits a few roundings of f32 at the usual size, and nothing coarser.
    const double usual = std::max(row, std::min(total / count, 1.0));
    // A row of zeros may cancel by an identity, whose terms are the largest of all.
    const double terms =
        first ? 0
              : std::max(row, std::min(total_terms / count, 1.0)) * (row == 0 ? kLargerTerms : 1);
    for (int64_t i = begin; i < end; ++i) {
      const double size = FiniteSize(answer.values[i]);
      const Readings found = read(i);
      const double most = first ? kMostMovement * (size + usual) : HUGE_VAL;
      const double random = std::min(found.random, most);
      raise(answer.magnitude[i], std::max({size, random, std::min(found.coherent, most)}));
      raise(answer.sensitivity[i], std::max({random, found.noise, found.nearby, usual}));
      raise(answer.sensitivity[i], kLargerTerms * (terms - kLargerTerms * size));
      if (!stages) continue;
      const double cancelled = Cancelled(answer, i, random, found.noise);
      double moves =
          std::max({std::max(found.luck, 1.0) * random, found.coherent / 2, 2 * cancelled});
      if (!stages_inputs) moves = 0;
      if (first) moves = std::min(moves, kMostStagedMovement * std::max(size, row));
      raise(answer.staged[i], 2 * size + 3 * std::max(moves, stages_inputs ? found.stored : 0));
      raise(answer.typical_staged[i], std::hypot(size, moves));
    }
  });
}

}  // namespace assay
