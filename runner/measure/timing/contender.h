// One side of a comparison of times, as the runner sees it. Its worker holds a Workload.
#ifndef ASSAY_RUNNER_MEASURE_TIMING_CONTENDER_H_
#define ASSAY_RUNNER_MEASURE_TIMING_CONTENDER_H_

#include <cstdint>
#include <string>
#include <vector>

#include "runner/worker/ipc/parent/worker.h"

namespace assay {

class Contender {
 public:
  // Contenders with equal seats are served by one worker in turn.
  struct Seat {
    auto operator<=>(const Seat&) const = default;

    const Source* source;
    std::string name;
    bool exclusive = false;  // Its device takes one process at a time.
  };

  virtual ~Contender() = default;

  virtual Seat seat() const = 0;
  // For a request that runs the workload `calls` times.
  virtual ResourceLimits ResourceLimitsFor(double calls) const = 0;
  // Puts the inputs where its worker will look for them, and says what that is to make ready. The
  // gate adds threads, seeds and calls. Throws Fault.
  virtual proto::TimeRequest Stage() = 0;
  // Takes the worker's reply to a VerifyRequest, after each pair, and gives a measured verdict.
  // Throws Fault.
  virtual proto::Accuracy Check(const proto::Reply& verified) = 0;
  // Hashes of outputs that need no check.
  virtual std::vector<uint64_t> known() const { return {}; }
  // Adds what only it knows, such as a model's time by op, to its own result.
  virtual void AddDetails(proto::Result& /*result*/) const {}
  // The same for the result of the side that was held against it.
  virtual void AddDetailsAsRival(proto::Result& /*result*/) const {}
};

}  // namespace assay

#endif  // ASSAY_RUNNER_MEASURE_TIMING_CONTENDER_H_
