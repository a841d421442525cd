// The worker's part of timing. A Session lasts from a TimeRequest to a VerifyRequest. It finds how
// many calls make a sample that is long enough for the clock, and then takes a few samples whenever
// the parent gives it a turn. The parent alternates turns between the two workers that it compares,
// which are called a pair. Every function may throw Fault.
#ifndef ASSAY_RUNNER_WORKER_TIMING_SESSION_H_
#define ASSAY_RUNNER_WORKER_TIMING_SESSION_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "runner/worker/timing/process_watch.h"
#include "runner/worker/timing/workload.h"

namespace assay {

// While it lives, whatever is allocated after it is moved by a random amount. Otherwise alignment,
// and which objects share a cache line, would follow from such things as the length of a plugin's
// path, and would favour the same side in every pair.
class HeapOffset {
 public:
  explicit HeapOffset(uint64_t seed);

 private:
  std::vector<std::vector<char>> pieces_;
};

class Session {
 public:
  // Calls `make` for the workload, and says in `facts` how it will be sampled. If the request gives
  // no batch size, this finds one, and `facts` also gets one sample.
  Session(const proto::TimeRequest& request, const std::function<std::unique_ptr<Workload>()>& make,
          proto::TimeFacts& facts);

  proto::TimeFacts Turn(const proto::TurnRequest& request);
  // Runs the workload on the true inputs, so that its outputs can be checked.
  void Verify(const proto::VerifyRequest& request, proto::Reply& reply);

 private:
  int64_t MostAtOnce() const;
  int64_t CallsAtOnce() const;
  // Doubles the calls in a sample until it is long enough for the clock. A GPU's stream is held
  // back while calls are queued, but only for a while, so a sample may be split into parts. Returns
  // the time of one call.
  double FindBatch();
  // Takes one sample, and returns its times per call.
  Elapsed Sample();
  Elapsed Time(const std::function<void()>& launch) const;
  // The three kinds of turn. The first drops the samples that were disturbed, unless all were.
  proto::TimeFacts TypicalSamples(const proto::TurnRequest& request);
  proto::TimeFacts Stretch(uint32_t samples);
  proto::TimeFacts OnNewAddresses(uint32_t calls);
  // Makes `calls` that are no samples, and returns how much longer they took than settled ones
  // would.
  double Settle(uint64_t calls);
  void NotePeakMemory(proto::TimeFacts& facts) const;

  HeapOffset heap_offset_;
  PeakMemory peak_memory_;
  std::unique_ptr<Workload> workload_;
  Device& device_;
  int threads_;
  bool cold_;
  proto::Batch batch_;  // Its counts are powers of two.
  // Whether the stream is held back until all calls are queued, which keeps the host's time out.
  bool held_ = true;
  bool in_graph_ = false;
  uint64_t calls_so_far_ = 0;
  std::function<void()> launch_;
};

}  // namespace assay

#endif  // ASSAY_RUNNER_WORKER_TIMING_SESSION_H_
