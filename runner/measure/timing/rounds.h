// How many turns the sides of a pair take, and what those turns come to.
#ifndef ASSAY_RUNNER_MEASURE_TIMING_ROUNDS_H_
#define ASSAY_RUNNER_MEASURE_TIMING_ROUNDS_H_

#include <vector>

#include "runner/measure/timing/duel.h"

namespace assay {

// In a round, each side takes one turn.
struct Rounds {
  proto::TurnRequest turn;
  int wanted;  // Undisturbed ones.
  int most;
};

// Sides of like speed get batches of one size, so that the cost of a batch cancels. Any two
// sides are launched in one way.
proto::Batch MatchBatch(proto::Batch own, const proto::Batch& other);

// From what each side said when it was made ready.
Rounds PlanRounds(const std::vector<const proto::TimeFacts*>& ready, size_t pairs_so_far);

// The median over rounds of my time over the other's.
double RatioOfTurns(const std::vector<proto::TimeFacts>& mine,
                    const std::vector<proto::TimeFacts>& other);

void AddProcess(const proto::TimeFacts& ready, const std::vector<proto::TimeFacts>& turns,
                Side& side);

}  // namespace assay

#endif  // ASSAY_RUNNER_MEASURE_TIMING_ROUNDS_H_
