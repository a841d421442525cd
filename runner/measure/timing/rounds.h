// How many turns the two sides of a pair take, and how their samples are summed up.
#ifndef ASSAY_RUNNER_MEASURE_TIMING_ROUNDS_H_
#define ASSAY_RUNNER_MEASURE_TIMING_ROUNDS_H_

#include <vector>

#include "runner/proto/worker.pb.h"

namespace assay {

// In a round, each side takes one turn.
struct Rounds {
  proto::TurnRequest turn;
  int wanted;  // Undisturbed ones.
  int most;
};

// The median of its samples.
double TimeOf(const proto::TimeFacts& turn);

// Sides of like speed get batches of one size, so that the cost of a batch cancels. Any two
// sides are launched in one way.
proto::Batch MatchBatch(proto::Batch own, const proto::Batch& other);

// `ready` holds what each side said when it was prepared.
Rounds PlanRoundsInWorkers(const std::vector<const proto::TimeFacts*>& ready, size_t pairs_so_far);

// The median over rounds of my time over the other's.
double RatioOfTurns(const std::vector<proto::TimeFacts>& mine,
                    const std::vector<proto::TimeFacts>& other);

// What has been measured of one subject, over all the processes that have served it.
struct Samples {
  // `ready` is what the subject said when it was prepared.
  void AddProcess(const proto::TimeFacts& ready, const std::vector<proto::TimeFacts>& turns);

  proto::TimeFacts facts;  // With the samples of all processes.
  // One of each from every process.
  std::vector<double> process_ns;  // The median sample.
  std::vector<double> fastest_ns;  // Zero when other programs held up every sample.
};

// Sets the times of `timing`, and how they were taken. `facts` has samples.
void RecordSamples(const proto::TimeFacts& facts, proto::Timing& timing);

}  // namespace assay

#endif  // ASSAY_RUNNER_MEASURE_TIMING_ROUNDS_H_
