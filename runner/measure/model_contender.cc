#include "runner/measure/model_contender.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "runner/base/stats/median.h"
#include "runner/plan/model_staging.h"

namespace assay {
namespace {

// A rival has not been checked, and may have looser traits. This share of the signal shows only
// that it does the model's work.
constexpr double kRivalShare = 0.1;
constexpr int kProcessesByOp = 5;

// What is wrong with `got`, or nothing. `share` of the signal is always allowed.
std::string CompareSamples(const proto::ModelFacts& checked, const proto::ModelFacts& got,
                           double share) {
  for (int i = 0; i < checked.samples_size(); ++i) {
    const proto::OutputSample& sample = checked.samples(i);
    double errors = 0;
    double signals = 0;
    for (int k = 0; k < sample.values_size(); ++k) {
      if (!std::isfinite(sample.values(k))) continue;
      errors += std::pow(got.samples(i).values(k) - sample.values(k), 2);
      signals += std::pow(sample.values(k), 2);
    }
    const double count = std::max(sample.values_size(), 1);
    const double error = std::sqrt(errors / count);
    // Each of the two may be off by the limit.
    const double limit = std::max(2 * sample.limit(), share * std::sqrt(signals / count));
    if (!(error <= limit)) {
      return fmt::format(
          "{} differs from the output that was checked by an RMS of {:.3g}, and the limit is "
          "{:.3g}",
          sample.name(), error, limit);
    }
  }
  return "";
}

class ModelContender : public Contender {
 public:
  ModelContender(const RunContext& run, const Job& job, const Test& test,
                 const ModelBackend& backend)
      : options_(run.options),
        model_(*job.model),
        staged_(model_, backend, run.plan.environments[test.environment], /*cudnn=*/true),
        seat_{staged_.source, backend.binding.Name() + " " + backend.binding.device,
              test.exclusive} {
    checked_.ParseFromString(run.checked_models->Get(test));
    if (&backend != test.backend) {
      share_ = kRivalShare;
    } else if (std::ranges::all_of(checked_.samples(),
                                   [](const auto& sample) { return sample.limit() == 0; })) {
      // The model was too large for the reference to give a limit, so half of the bits must agree.
      share_ =
          std::min(checked_.looseness() * std::exp2(-GetDType(test.kernel->dtype).precision / 2.0),
                   kRivalShare);
    }
  }

  Seat seat() const override { return seat_; }
  ResourceLimits ResourceLimitsFor(double calls) const override {
    return ModelResourceLimits(options_, model_, calls);
  }

  proto::TimeRequest Stage() override {
    proto::TimeRequest request;
    staged_.bound.set_by_op(processes_ < kProcessesByOp);
    request.set_model(staged_.bound.SerializeAsString());
    request.set_graph(true);
    return request;
  }

  proto::Accuracy Check(const proto::Reply& verified) override {
    proto::ModelReply reply;
    reply.ParseFromString(verified.model());
    if (processes_++ == 0) first_ = reply.facts();
    for (const proto::ModelRun::OpTime& time : reply.facts().run().times())
      times_[time.op()].push_back(time.ns());
    proto::Accuracy accuracy;
    accuracy.set_message(CompareSamples(checked_, reply.facts(), share_));
    accuracy.set_measured_verdict(accuracy.message().empty() ? proto::PASS : proto::FAIL);
    accuracy.set_measured_cause(accuracy.message().empty() ? proto::NONE : proto::MISMATCH);
    return accuracy;
  }

  void AddDetails(proto::Result& result) const override {
    for (const std::string& note : first_.notes()) result.add_notes(note);
    auto& times = *result.mutable_model()->mutable_times() = first_.run().times();
    for (proto::ModelRun::OpTime& time : times) time.set_ns(Median(times_.at(time.op())));
  }

  void AddDetailsAsRival(proto::Result& result) const override {
    for (proto::ModelRun::OpTime& time : *result.mutable_model()->mutable_times()) {
      if (times_.contains(time.op())) time.set_old_ns(Median(times_.at(time.op())));
    }
  }

 private:
  const Options& options_;
  const ModelCase& model_;
  StagedModel staged_;
  Seat seat_;
  proto::ModelFacts checked_;
  double share_ = 0;
  int processes_ = 0;
  proto::ModelFacts first_;
  std::map<std::string, std::vector<double>> times_;  // Of each op, from each process.
};

}  // namespace

std::shared_ptr<Contender> MakeModelContender(const RunContext& run, const Job& job,
                                              const Test& test, const ModelBackend& backend) {
  return std::make_shared<ModelContender>(run, job, test, backend);
}

}  // namespace assay
