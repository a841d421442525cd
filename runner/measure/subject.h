// A subject is something that can be measured: a kernel on a case, a model, or a shell command.
// The phases of a run know subjects only through this file, so a new kind of test is a new subject.
#ifndef ASSAY_RUNNER_MEASURE_SUBJECT_H_
#define ASSAY_RUNNER_MEASURE_SUBJECT_H_

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runner/measure/check_result.h"
#include "runner/measure/measure.h"
#include "runner/measure/timing/rounds.h"
#include "runner/measure/timing/timed_worker.h"
#include "runner/measure/worker_set.h"

namespace assay {

// What one process has shown once its turns are over.
struct Verified {
  CheckResult check;  // Of the outputs of the timed calls.
  proto::TimeFacts facts = {};
  std::vector<std::string> files = {};  // Those that hold its code but are not mapped, as Python's.
};

// One side of a comparison of times. In each fresh pair of workers the sampling loop calls Prepare,
// then TakeTurn several times, then Verify. Each of the three may throw CheckEnded.
class Subject {
 public:
  virtual ~Subject() = default;

  virtual WorkerKey key() const = 0;

  // `settings` has the threads, the seeds and any batch that is already agreed.
  virtual proto::TimeFacts Prepare(TimedWorker& worker, const proto::TimeRequest& settings) = 0;
  // `ready` holds what Prepare returned for each side.
  virtual Rounds PlanRounds(const std::vector<const proto::TimeFacts*>& ready,
                            size_t pairs_so_far) const = 0;
  virtual proto::TimeFacts TakeTurn(TimedWorker& worker, const proto::TurnRequest& turn) = 0;
  // `wishes` says what else to measure.
  virtual Verified Verify(TimedWorker& worker, const proto::VerifyRequest& wishes) = 0;
};

class ModelReference;

// The workers that check the tests of one job.
struct JobWorkers {
  WorkerSet& set;
  std::shared_ptr<ModelReference> model_reference = {};  // Started by a model's first test.
};

// An earlier test of another kernel, which damaged the worker and so made this one fail.
struct Accusation {
  const Test* culprit;
  std::string damage;  // How this test failed after it.
};

// The subject of a planned test. It runs in a worker and is checked against a reference.
class TestSubject : public Subject {
 public:
  // The same work done by other code, or why that cannot be had.
  struct Alternative {
    std::shared_ptr<TestSubject> subject;
    std::string why_absent = {};
  };

  // What a test is timed beside when nothing else is named.
  struct Plain {
    std::string name;
    bool gated = false;  // The test must not be slower than it.
  };

  // Adds what it finds to `result`. Throws Interrupted and InputError.
  virtual std::optional<Accusation> Check(JobWorkers& workers, proto::Result& result) = 0;

  virtual Plain plain() const = 0;
  // `name` is a kernel's or a backend's, as --relative-to takes it.
  virtual Alternative DoneBy(const std::string& name) const = 0;
  // `old` is the old build's subject of the same test. The inputs and reference stay this one's.
  virtual std::shared_ptr<TestSubject> DoneBy(const TestSubject& old) const = 0;

  // Adds what only this kind knows to a result that has its times, such as a model's time by op.
  virtual void AddDetails(const proto::RunFacts& run, proto::Result& result) const = 0;
  // The same for the result of the test that was timed against this subject.
  virtual void AddDetailsAsComparand(proto::Result& /*result*/) const {}
  // The bytes that a call cannot avoid moving, or zero if that is unknown.
  virtual double LeastBytes(const proto::RunFacts& /*run*/, const proto::Result& /*result*/) const {
    return 0;
  }

  proto::TimeFacts Prepare(TimedWorker& worker, const proto::TimeRequest& settings) final;
  Rounds PlanRounds(const std::vector<const proto::TimeFacts*>& ready,
                    size_t pairs_so_far) const final;
  proto::TimeFacts TakeTurn(TimedWorker& worker, const proto::TurnRequest& turn) final;
  Verified Verify(TimedWorker& worker, const proto::VerifyRequest& wishes) final;

 private:
  // For a request that runs the workload `calls` times.
  virtual ResourceLimits LimitsFor(const TimingContext& context, double calls) const = 0;
  // Puts the inputs where the worker will look for them, and names the workload in `request`.
  virtual void Stage(TimingContext& context, proto::TimeRequest& request) = 0;
  // Hashes of outputs that need no further check.
  virtual std::vector<uint64_t> known_hashes() const { return {}; }
  // Takes the worker's reply to a VerifyRequest.
  virtual proto::Accuracy CheckTimed(TimingContext& context, const proto::Reply& reply) = 0;

  proto::Reply Call(TimedWorker& worker, const proto::Request& request, double calls) const;

  bool verified_ = false;  // In some worker.
};

// A kernel's or a model's subject, to suit the job. Borrows all that its arguments point to.
std::shared_ptr<TestSubject> MakeSubject(const RunContext& run, const Attempt& attempt);

}  // namespace assay

#endif  // ASSAY_RUNNER_MEASURE_SUBJECT_H_
