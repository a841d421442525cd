// A stretch is a long run of calls in which none is dropped. It shows what the typical call does
// not: stalls in some calls, and calls that get slower with their number. The two sides take it in
// turns, so the machine's drift cancels.
#ifndef ASSAY_RUNNER_MEASURE_TIMING_STRETCH_H_
#define ASSAY_RUNNER_MEASURE_TIMING_STRETCH_H_

#include <cstdint>
#include <vector>

#include "runner/proto/worker.pb.h"

namespace assay {

using Turns = std::vector<proto::TimeFacts>;

struct StretchPlan {
  proto::TurnRequest turn;
  int rounds;
};

// For about `seconds` on the slower side, whose samples each take `sample_ns` and hold `calls`.
StretchPlan PlanStretch(double seconds, double sample_ns, double calls);

// Whether the latest rounds have all been so far from the `typical` ratio, the same way, that more
// would add nothing. It favours neither side.
bool StretchIsPlain(const Turns& mine, const Turns& other, double typical);

// The mean time of a call, without the waits for a core that other programs caused.
double MeanOfStretch(const Turns& turns);
// The typical time of a call at its end.
double EndOfStretch(const Turns& turns);

// A kernel that tunes itself is slow in its first calls, and those are not typical. Returns how
// many calls safely get it past them, or zero if it has not become `factor` times as fast as
// `early_ns`.
uint64_t CallsToSettle(const Turns& turns, double early_ns, double factor);

}  // namespace assay

#endif  // ASSAY_RUNNER_MEASURE_TIMING_STRETCH_H_
