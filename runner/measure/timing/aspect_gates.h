// Which aspects a comparand's gates hold, and what the samples say about them.
//
// To measure the mean or the late calls takes a long stretch of calls, and most kernels have
// nothing to show there. So such an aspect is screened: it is measured in the first pair of
// processes, and in more only for as long as it looks worse than the typical call. Giving up early
// can hide a slowdown, but can raise no alarm, so the bound on false alarms holds.
#ifndef ASSAY_RUNNER_MEASURE_TIMING_ASPECT_GATES_H_
#define ASSAY_RUNNER_MEASURE_TIMING_ASPECT_GATES_H_

#include <optional>
#include <vector>

#include "runner/base/aspects.h"
#include "runner/base/stats/decision.h"
#include "runner/measure/timing/speed_facts.h"

namespace assay {

struct AspectGate {
  size_t aspect;
  Band band;
  const SpeedGate* speedup = nullptr;  // The comparand's, if this gate follows from one.
};

std::vector<AspectGate> AspectGatesOf(const Comparand& comparand);

std::vector<double> RatiosOf(size_t aspect, const AspectSamples& samples);

// Whether `gate` must be decided. It need not be if screening has cleared its aspect. `typical` is
// the ratio of the typical calls.
bool NeedsDecision(const AspectGate& gate, const std::vector<double>& ratios, double typical);

}  // namespace assay

#endif  // ASSAY_RUNNER_MEASURE_TIMING_ASPECT_GATES_H_
