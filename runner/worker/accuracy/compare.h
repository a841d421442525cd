// Holds one output of one run against the reference. This is the only comparator.
#ifndef ASSAY_RUNNER_WORKER_ACCURACY_COMPARE_H_
#define ASSAY_RUNNER_WORKER_ACCURACY_COMPARE_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>

#include "runner/proto/worker.pb.h"
#include "runner/worker/accuracy/limits.h"
#include "runner/worker/accuracy/plain.h"

namespace assay {

// The largest of an output's four ratios. It passes when this is at most 1.
double WorstRatio(const proto::OutputAccuracy& facts);

// An element that is beyond its limit.
struct Miss {
  int64_t index;
  double got;
  double expected;
  double limit;
  double ratio;
};

class Comparator {
 public:
  // Borrows `answer`.
  Comparator(const Solution& solution, const Answer& answer, const proto::Traits& traits,
             const proto::Tolerance& tolerance);

  // `data` holds the whole output, densely. Misses are reported in order, and so are
  // elements whose ratio is above `least`.
  proto::OutputAccuracy Compare(const std::byte* data,
                                const std::function<void(const Miss&)>& on_miss = {},
                                double least = 1) const;

 private:
  struct Tally;
  void AddDoubtful(int64_t index, double got, Tally& tally) const;
  void KeepWorstPlain(const PlainChunk& chunk, int64_t first, Tally& tally) const;
  void AddChunk(const PlainChunk& chunk, int64_t first, int64_t count, Tally& tally) const;
  proto::OutputAccuracy Summarise(Tally& tally) const;

  const Answer& answer_;
  Limits limits_;
  bool benign_;
  double scale_;
  double atol_;
  double rtol_;
};

}  // namespace assay

#endif  // ASSAY_RUNNER_WORKER_ACCURACY_COMPARE_H_
