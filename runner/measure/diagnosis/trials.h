// Runs a kernel that has failed on other cases of its op, to see where it fails in the same way.
#ifndef ASSAY_RUNNER_MEASURE_DIAGNOSIS_TRIALS_H_
#define ASSAY_RUNNER_MEASURE_DIAGNOSIS_TRIALS_H_

#include <chrono>
#include <deque>
#include <optional>

#include "runner/measure/measure.h"
#include "runner/measure/worker_set.h"

namespace assay {

// A case, and how it is put to the kernel.
struct Experiment {
  proto::CaseSpec spec;
  proto::Variant variant;
};

class Trials {
 public:
  using Clock = std::chrono::steady_clock;

  // How a trial compares with the failure. The second is the same fault, but near its limit.
  enum class Outcome { kUnknown, kPasses, kFailsFaintly, kFails };

  struct Trial {
    Outcome outcome = Outcome::kUnknown;
    const Job* job = nullptr;  // Null if it did not run.
    std::string message = {};
  };

  // Borrows `run`.
  explicit Trials(const RunContext& run);

  // Later trials are of this test's kernel, and none starts after the deadline.
  void Start(const Job& job, const Test& test, const proto::Accuracy& failure,
             Clock::time_point deadline);
  // The outcome is unknown if the op rejects the case, the kernel declines it or fails otherwise,
  // a skip entry names it, or it costs far more than the first.
  Trial Run(const Experiment& experiment, bool fresh_worker = false);
  bool out_of_time() const { return Clock::now() > deadline_; }

 private:
  const RunContext& run_;
  Options options_;
  CaseAsker asker_;
  // Workers remember the tests that they have run, so these stay.
  std::deque<proto::Case> cases_;
  std::deque<Job> jobs_;
  WorkerSet workers_;

  const Job* job_ = nullptr;
  const Test* test_ = nullptr;
  proto::Cause cause_ = proto::NONE;
  double clear_ratio_ = 0;
  Clock::time_point deadline_;
};

}  // namespace assay

#endif  // ASSAY_RUNNER_MEASURE_DIAGNOSIS_TRIALS_H_
