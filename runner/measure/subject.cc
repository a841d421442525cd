#include "runner/measure/subject.h"

#include <utility>

#include "runner/measure/kernel_subject.h"
#include "runner/measure/model/model_subject.h"

namespace assay {
namespace {

// Preparing and verifying each run the workload about this often.
constexpr double kCallsOutsideTurns = 6;

}  // namespace

proto::TimeFacts TestSubject::Prepare(TimedWorker& worker, const proto::TimeRequest& settings) {
  proto::Request request;
  *request.mutable_time() = settings;
  Stage(worker.context(), *request.mutable_time());
  return Call(worker, request, kCallsOutsideTurns + settings.settling_calls()).time();
}

Rounds TestSubject::PlanRounds(const std::vector<const proto::TimeFacts*>& ready,
                               size_t pairs_so_far) const {
  return PlanRoundsInWorkers(ready, pairs_so_far);
}

proto::TimeFacts TestSubject::TakeTurn(TimedWorker& worker, const proto::TurnRequest& turn) {
  proto::Request request;
  *request.mutable_turn() = turn;
  return Call(worker, request, turn.samples() + 1).time();
}

Verified TestSubject::Verify(TimedWorker& worker, const proto::VerifyRequest& wishes) {
  proto::Request request;
  *request.mutable_verify() = wishes;
  for (const uint64_t hash : known_hashes()) request.mutable_verify()->add_known(hash);
  request.mutable_verify()->set_one_value(!std::exchange(verified_, true));
  const proto::Reply reply = Call(worker, request, kCallsOutsideTurns);
  return {{CheckTimed(worker.context(), reply), reply.run(), worker.output()},
          reply.time(),
          {reply.files().begin(), reply.files().end()}};
}

proto::Reply TestSubject::Call(TimedWorker& worker, const proto::Request& request,
                               double calls) const {
  return worker.Call(*key().source, request, LimitsFor(worker.context(), calls));
}

std::shared_ptr<TestSubject> MakeSubject(const RunContext& run, const Attempt& attempt) {
  return std::holds_alternative<KernelCase>(attempt.job->content) ? MakeKernelSubject(run, attempt)
                                                                  : MakeModelSubject(run, attempt);
}

}  // namespace assay
