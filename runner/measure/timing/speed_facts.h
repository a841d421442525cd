// What timing a test leaves for the speed rules, beside the times that are in its result.
#ifndef ASSAY_RUNNER_MEASURE_TIMING_SPEED_FACTS_H_
#define ASSAY_RUNNER_MEASURE_TIMING_SPEED_FACTS_H_

#include <optional>
#include <string>
#include <vector>

#include "runner/policy/policy.h"
#include "runner/proto/result.pb.h"

namespace assay {

// What one aspect was on the two sides, in each pair of processes that measured it.
struct AspectSamples {
  std::vector<double> mine;
  std::vector<double> other;
};

// Something that a test is timed side by side with: the baseline, another kernel, or a command.
struct Comparand {
  bool gated() const { return threshold_percent || !min_speedups.empty(); }

  bool is_baseline = false;
  std::string name;
  std::optional<double> threshold_percent = {};  // The test may not be this much slower.
  std::vector<SpeedGate> min_speedups = {};
  // The test's time over the comparand's, from each pair of processes.
  std::vector<double> ratios = {};
  std::string why_absent = {};                           // Set when there are no ratios.
  ByAspect<std::optional<double>> aspect_percents = {};  // From entries. They need a threshold.
  ByAspect<AspectSamples> aspects = {};
  bool slow_start = false;
};

// What a call cannot avoid doing.
struct LeastWork {
  double flops = 0;
  double bytes = 0;
};

struct SpeedFacts {
  // At most one of them has both ratios and a threshold, and the timing's `against` describes it.
  std::vector<Comparand> comparands;
  std::optional<SpeedGate> time_limit_ns;
  // The fastest sample of each process, or zero where other programs held up every sample.
  std::vector<double> fastest_ns;
  bool slow_start = false;  // Of those processes.
  LeastWork least_work;
  std::string why_untimed;  // Set if the test has gates, and declined its case when it was timed.
};

// Whether an empty kernel takes half of its time or more. Work that doubles may then go unseen.
inline bool MostlyLaunch(const proto::Timing& timing) {
  return timing.has_launch_ns() && 2 * timing.launch_ns() >= timing.median_ns();
}

}  // namespace assay

#endif  // ASSAY_RUNNER_MEASURE_TIMING_SPEED_FACTS_H_
