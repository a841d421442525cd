// The one sampling loop, for kernels, models and commands alike.
//
// Whatever sets two processes apart, such as where the system put their code, lasts as long as they
// do. So two subjects are compared in many fresh pairs of processes, each of which gives a single
// ratio. The two of a pair take turns on the same cores and the same pages, and every choice that
// could favour a side is left to chance.
#ifndef ASSAY_RUNNER_MEASURE_TIMING_SAMPLING_H_
#define ASSAY_RUNNER_MEASURE_TIMING_SAMPLING_H_

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runner/base/stats/decision.h"
#include "runner/measure/subject.h"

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

struct Side : Samples {
  bool able() const { return subject != nullptr && !failure; }

  std::shared_ptr<Subject> subject;
  double first_ns = 0;             // A call's time when its batch was chosen.
  std::vector<double> control_ns;  // From each process, if it is wanted and the device has it.
  proto::RunFacts run;
  std::vector<std::string> files;  // Those with the code that its first process ran.
  // Set when it was wrong, declined or did not finish. It is not run again.
  std::optional<CheckResult> failure;
};

// One comparison of times, and what has been measured for it so far.
struct TimeComparison {
  bool with_baseline = false;  // Such comparisons share no worker with others.
  bool wants_control = false;
  Side mine;
  Side other;                                       // While it is not able, `mine` is timed alone.
  std::function<Need(const TimeComparison&)> need;  // Asked before each pair.
  std::vector<double> ratios;  // My time over the other's, from each pair of processes.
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
               const std::function<void(const TimeComparison&)>& finished);

}  // namespace assay

#endif  // ASSAY_RUNNER_MEASURE_TIMING_SAMPLING_H_
