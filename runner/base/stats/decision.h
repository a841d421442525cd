// The rule that turns observations of a time, or of a ratio of times, into a decision.
#ifndef ASSAY_RUNNER_BASE_STATS_DECISION_H_
#define ASSAY_RUNNER_BASE_STATS_DECISION_H_

#include <optional>
#include <vector>

#include "runner/base/stats/median_bounds.h"

namespace assay {

// The chance of any false alarm in a whole run.
inline constexpr double kFalseAlarmChance = 0.01;

// A change is claimed only on bounds that share the run's one chance of being wrong. A pass needs
// no more than the test's own, which takes about half as many observations.
class Bounds {
 public:
  // For the time of the typical call.
  explicit Bounds(size_t gates_in_run);

  // For each other cost that a gate looks at. Those share a fifth of the run's chance.
  Bounds ForAspects() const;
  // If `slow`, bounds that need only three observations.
  Bounds ForStart(bool slow) const;

  MedianBounds run;
  MedianBounds test;

 private:
  Bounds(double run_chance, bool from_few);

  double run_chance_;
  bool from_few_;
};

// Where `alarm_above` is the lower, a value between the two may be decided either way, so that
// every value can be decided.
struct Band {
  // For a slowdown of `percent` that must be caught.
  static Band Threshold(double percent) { return {1 + percent / 200, 1 + percent / 100}; }

  double alarm_above;
  double pass_below;
};

enum class Decision { kUndecided, kPass, kAlarm };

Decision Decide(Interval interval, Band band);
// Whether a ratio is as far below 1 as an alarm is above.
bool IsImprovement(Interval interval, Band band);

struct Reading {
  double median = 0;
  std::optional<Interval> interval;
  Decision decision = Decision::kUndecided;
  bool settled = false;  // More observations are not worth their time.
  bool improved = false;
};

// `observations` is not empty.
Reading Read(const std::vector<double>& observations, Band band, const Bounds& bounds);

// For ratios of a kernel's time over that of one which it must beat `at_least` times.
inline Band SpeedupBand(double at_least) { return {1 / at_least, 1 / at_least}; }

// Noise only adds time, so a limit is broken when even the fastest samples are over it, and met
// when the typical ones are under it. A fastest time of zero is unknown.
Reading ReadAgainstLimit(const std::vector<double>& typical_ns,
                         const std::vector<double>& fastest_ns, double most_ns,
                         const Bounds& bounds);

}  // namespace assay

#endif  // ASSAY_RUNNER_BASE_STATS_DECISION_H_
