// Runs the gate's rule over recorded ratios of identical code, to learn what it can tell apart.
#ifndef ASSAY_RUNNER_BASE_STATS_REPLAY_H_
#define ASSAY_RUNNER_BASE_STATS_REPLAY_H_

#include <optional>
#include <span>
#include <vector>

#include "runner/base/stats/decision.h"

namespace assay {

struct Replayed {
  int verdicts = 0;
  int alarms = 0;
};

// Makes one verdict after another, each from pairs that no other has used.
Replayed ReplayInTurn(std::span<const double> ratios, Band band, const Bounds& bounds);

// The smallest of some round percentages that, with itself as the threshold, would be caught from
// 95% of all starting points within three times the least number of pairs.
std::optional<double> SmallestCaught(std::span<const double> ratios, const Bounds& bounds);

}  // namespace assay

#endif  // ASSAY_RUNNER_BASE_STATS_REPLAY_H_
