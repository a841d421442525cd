// Turns what an estimate has read from the reference into the sizes of an Answer.
#ifndef ASSAY_RUNNER_WORKER_ACCURACY_PERTURB_SIZES_H_
#define ASSAY_RUNNER_WORKER_ACCURACY_PERTURB_SIZES_H_

#include <cmath>
#include <functional>
#include <vector>

#include "runner/worker/accuracy/perturb/perturber.h"

namespace assay {

inline double FiniteSize(double value) { return std::abs(FiniteOrZero(value)); }

inline bool NeedsTrials(const Answer& answer) {
  return answer.estimated && answer.operand.dtype->floating();
}

// Calls `visit(answer, k, moved)` for each answer that needs trials, unless the trial was refused.
template <class Answers, class Visit>
void ForEachMoved(Answers& answers, const std::vector<Answer>& moved, const Visit& visit) {
  for (size_t k = 0; k < moved.size(); ++k) {
    if (NeedsTrials(answers[k])) visit(answers[k], k, moved[k].values);
  }
}

// What the trials found about one element, per unit of relative change in the inputs.
struct Readings {
  double random;      // Each input moved in its own way.
  double coherent;    // Each input moved as a whole.
  double noise = 0;   // The reference's own rounding error, in units of its roundoff.
  double nearby = 0;  // What another formula's intermediates may add.
  double luck = 1;    // How many times larger its row would usually be.
  double stored = 0;  // The movement of the 16-bit intermediates that it shares with others.
};

// The part of `noise` that shows intermediates larger than the element. The rest is the
// accumulator's, which no ordinary kernel narrows.
double Cancelled(const Answer& answer, int64_t index, double random, double noise);

// Raises the sizes of `answer` to what `read(index)` calls for, in the `first` estimate or the
// second.
void SetSizes(const InputPerturber& perturber, bool first, Answer& answer,
              const std::function<Readings(int64_t)>& read);

}  // namespace assay

#endif  // ASSAY_RUNNER_WORKER_ACCURACY_PERTURB_SIZES_H_
