// Takes samples of one workload, in a worker, between a TimeRequest and a VerifyRequest.
// Every function may throw Fault.
#ifndef ASSAY_RUNNER_WORKER_TIMING_SESSION_H_
#define ASSAY_RUNNER_WORKER_TIMING_SESSION_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "runner/worker/timing/workload.h"

namespace assay {

class HeapOffset {
 public:
  explicit HeapOffset(uint64_t seed);

 private:
  std::vector<std::vector<char>> pieces_;
};

class Session {
 public:
  // Fills `facts` with how the workload will be sampled, and, if the batch was left to it, with
  // one sample.
  Session(const proto::TimeRequest& request, const std::function<std::unique_ptr<Workload>()>& make,
          proto::TimeFacts& facts);

  proto::TimeFacts Turn(const proto::TurnRequest& request);
  void Verify(const proto::VerifyRequest& request, proto::Reply& reply);

 private:
  int64_t MostAtOnce() const;
  int64_t CallsAtOnce() const;
  // Makes a sample long enough for the clock, in parts that the device will wait for. Returns the
  // time of a call.
  double FindBatch();
  // Per call.
  Elapsed Sample();

  HeapOffset heap_offset_;
  std::unique_ptr<Workload> workload_;
  Device& device_;
  bool cold_;
  proto::Batch batch_;  // Its counts are powers of two.
  bool held_ = true;
  std::function<void()> launch_;
};

}  // namespace assay

#endif  // ASSAY_RUNNER_WORKER_TIMING_SESSION_H_
