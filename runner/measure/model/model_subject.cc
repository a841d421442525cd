#include "runner/measure/model/model_subject.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "runner/base/dtype.h"
#include "runner/base/stats/median.h"
#include "runner/base/text.h"
#include "runner/device/device_kind.h"
#include "runner/measure/model/model_check.h"
#include "runner/plan/model_staging.h"
#include "runner/worker/accuracy/compare.h"

namespace assay {
namespace {

// Another backend has not been checked, and may have looser traits. If its error stays below this
// share of the signal, it at least does the model's work.
constexpr double kUncheckedShare = 0.1;
// Each node is also timed by itself, in this many of the first processes.
constexpr int kProcessesByOp = 5;

class ModelSubject : public TestSubject {
 public:
  ModelSubject(const RunContext& run, Attempt attempt, ModelBackend backend)
      : run_(run),
        attempt_(std::move(attempt)),
        model_(*std::get<const ModelCase*>(attempt_.job->content)),
        backend_(std::move(backend)) {}

  WorkerKey key() const override {
    return {staged().source, backend_.binding.Name() + " " + backend_.device,
            environment().exclusive()};
  }

  std::optional<Accusation> Check(JobWorkers& workers, proto::Result& result) override {
    if (workers.model_reference == nullptr)
      workers.model_reference = std::make_shared<ModelReference>(run_.options, workers.set, model_);
    checked_ = CheckModel(run_, workers.set, *workers.model_reference, attempt_, result);
    // If the model was too large for the reference to give a limit, half of the bits must agree.
    if (std::ranges::all_of(checked_.samples(),
                            [](const auto& sample) { return sample.limit() == 0; })) {
      share_ = std::min(checked_.looseness() * std::exp2(-GetDType(backend_.dtype).precision / 2.0),
                        kUncheckedShare);
    }
    return {};
  }

  // A model with --use is held against itself without it.
  Plain plain() const override {
    if (backend_.binding.uses.empty()) return {KindOf(backend_.device).plain_kernel};
    return {backend_.binding.BackendName(), /*gated=*/true};
  }

  Alternative DoneBy(const std::string& name) const override {
    ModelBackend other = backend_;
    other.binding.backends = Split(name, '+');
    other.binding.uses.clear();
    const std::vector<Offer> offers = OffersFor(*other.catalogue, model_, other.binding);
    if (!offers.empty() && std::ranges::all_of(offers, &Offer::fallback))
      return {nullptr, "it has no kernel for this model on " + other.device};
    return {WithBackend(std::move(other))};
  }

  std::shared_ptr<TestSubject> DoneBy(const TestSubject& old) const override {
    return WithBackend(static_cast<const ModelSubject&>(old).backend_);
  }

  void AddDetails(const proto::RunFacts& /*run*/, proto::Result& result) const override {
    for (const std::string& note : first_.notes()) result.add_notes(note);
    auto& times = *result.mutable_model()->mutable_times() = first_.run().times();
    for (proto::ModelRun::OpTime& time : times) time.set_ns(Median(times_.at(time.op())));
  }

  void AddDetailsAsComparand(proto::Result& result) const override {
    for (proto::ModelRun::OpTime& time : *result.mutable_model()->mutable_times()) {
      if (times_.contains(time.op())) time.set_old_ns(Median(times_.at(time.op())));
    }
  }

 private:
  const proto::Environment& environment() const {
    return run_.plan.environments[attempt_.test->environment];
  }

  // Made when it is first timed, since most tests never are.
  const StagedModel& staged() const {
    if (!staged_) staged_.emplace(model_, backend_, environment(), /*library_on=*/true);
    return *staged_;
  }

  // Its outputs must agree with those that this subject was checked on.
  std::shared_ptr<TestSubject> WithBackend(ModelBackend backend) const {
    const auto subject = std::make_shared<ModelSubject>(run_, attempt_, std::move(backend));
    subject->checked_ = checked_;
    subject->share_ = kUncheckedShare;
    return subject;
  }

  ResourceLimits LimitsFor(const TimingContext& /*context*/, double calls) const override {
    return ModelResourceLimits(run_.options, model_, calls);
  }

  void Stage(TimingContext& /*context*/, proto::TimeRequest& request) override {
    proto::BoundModel bound = staged().bound;
    bound.set_by_op(processes_ < kProcessesByOp);
    request.set_model(bound.SerializeAsString());
    request.set_graph(true);
  }

  proto::Accuracy CheckTimed(TimingContext& /*context*/, const proto::Reply& verified) override {
    const auto reply = Enclosed<proto::ModelReply>(verified.model());
    if (processes_++ == 0) first_ = reply.facts();
    for (const proto::ModelRun::OpTime& time : reply.facts().run().times())
      times_[time.op()].push_back(time.ns());
    proto::Accuracy accuracy;
    const std::string wrong = CompareTimedSamples(checked_, reply.facts(), share_);
    if (!wrong.empty()) SetCause(proto::MISMATCH, wrong, accuracy);
    return accuracy;
  }

  RunContext run_;
  Attempt attempt_;
  const ModelCase& model_;
  ModelBackend backend_;
  mutable std::optional<StagedModel> staged_;
  proto::ModelFacts checked_;
  double share_ = 0;  // Of the signal, which a timed output may always be off by.
  int processes_ = 0;
  proto::ModelFacts first_;
  std::map<std::string, std::vector<double>> times_;  // Of each op, from each process.
};

}  // namespace

std::shared_ptr<TestSubject> MakeModelSubject(const RunContext& run, const Attempt& attempt) {
  return std::make_shared<ModelSubject>(run, attempt, ModelBackendOf(*attempt.test));
}

}  // namespace assay
