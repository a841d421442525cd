// The one sampling loop, for kernels, models and commands alike. It decides which comparisons get
// another pair of processes (pair.h), and when time is up.
#ifndef ASSAY_RUNNER_MEASURE_TIMING_SAMPLING_H_
#define ASSAY_RUNNER_MEASURE_TIMING_SAMPLING_H_

#include <functional>
#include <vector>

#include "runner/base/stats/decision.h"
#include "runner/measure/progress.h"
#include "runner/measure/timing/pair.h"

namespace assay {

// How badly a comparison needs another observation.
enum class Need {
  kNothing,
  kWish,   // It decides no verdict.
  kMore,   // It is undecided.
  kLeast,  // It has too few for any verdict.
  kGross,  // It is undecided, and looks far too slow. It gets more even when the budget is spent.
  kFirst,
};

// Whether so few observations, so far above `allowed`, must not be left undecided.
bool LooksGross(const std::vector<double>& observations, double allowed, const Bounds& bounds);

// For a comparison that decides a verdict.
Need NeedToSettle(const std::vector<double>& observations, Band band, const Bounds& bounds);

// One comparison of times, and what has been measured for it so far.
struct TimeComparison : Sides {
  bool with_baseline = false;  // Such comparisons share no worker with others.
  // Both are asked before each pair. The second may be empty.
  std::function<Need(const TimeComparison&)> need;
  std::function<Extras()> extras;
};

// How long sampling may go on. Without `given_seconds`, every comparison gets the least that a
// verdict needs. The undecided ones then share twice the time that this took, or
// `least_extra_seconds` if that is more.
struct TimeBudget {
  double given_seconds;
  double least_extra_seconds = 20;
};

// Makes passes over the comparisons until none needs more, or the budget is spent. In a pass, one
// pair of workers serves all the comparisons with the same keys. So a comparison's ratios are
// spread over the whole run, and a slow start is paid once a pass. `finished` is called once for
// each comparison. Throws InputError and Interrupted.
void SampleAll(std::vector<TimeComparison*> comparisons, TimingContext& context, TimeBudget budget,
               Progress& progress, const std::function<void(const TimeComparison&)>& finished);

}  // namespace assay

#endif  // ASSAY_RUNNER_MEASURE_TIMING_SAMPLING_H_
