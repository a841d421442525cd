#include "runner/measure/diagnosis/trials.h"

#include <algorithm>

#include "runner/base/case_name.h"
#include "runner/base/space/space.h"
#include "runner/device/device_kind.h"
#include "runner/plan/variants.h"
#include "runner/worker/accuracy/compare.h"

namespace assay {
namespace {

// A wrong output is clearly so at this many times its limit.
constexpr double kClearRatio = 4;
constexpr double kTrialSeconds = 5;
// A trial may cost this much, or four times what the failing test did.
constexpr double kMostTrialCost = 2e6;

double RatioOf(const proto::Accuracy& accuracy) {
  double worst = accuracy.outputs().empty() ? kClearRatio : 0;
  for (const proto::OutputAccuracy& output : accuracy.outputs())
    worst = WorstRatio(output) <= kClearRatio ? std::max(worst, WorstRatio(output)) : kClearRatio;
  return worst;
}

Options ForTrials(Options options) {
  options.dump_folder.clear();
  options.repeat = 2;
  if (options.timeout_seconds == 0) options.timeout_seconds = kTrialSeconds;
  return options;
}

}  // namespace

Trials::Trials(const RunContext& run)
    : run_(run), options_(ForTrials(run.options)), asker_(options_), workers_(options_, 1) {}

void Trials::Start(const Job& job, const Test& test, const proto::Accuracy& failure,
                   Clock::time_point deadline) {
  job_ = &job;
  test_ = &test;
  cause_ = failure.measured_cause();
  const double ratio = RatioOf(failure);
  clear_ratio_ = ratio < kClearRatio ? (1 + ratio) / 2 : kClearRatio;
  deadline_ = deadline;
}

Trials::Trial Trials::Run(const Experiment& experiment, bool fresh_worker) {
  if (out_of_time() && !fresh_worker) return {};
  const auto& first = std::get<KernelCase>(job_->content);
  std::optional<proto::Case> instance = asker_.IfValid(*first.op, experiment.spec);
  const double cost = instance ? CostOf(*instance) : 0;
  if (!instance || cost > std::max(kMostTrialCost, 4 * CostOf(*job_->instance)) ||
      WhyTooLargeFor(KindOf(test_->implementation->device), *instance))
    return {};
  const proto::Variant& variant = experiment.variant;
  const int operand = IndexOf(instance->operands(), variant.operand());
  if (operand >= 0 && Elements(instance->operands(operand)) == 0) return {};
  instance->set_origin(proto::EXPLORED);

  Job& job = jobs_.emplace_back(*job_);
  job.instance = &cases_.emplace_back(std::move(*instance));
  job.bytes *= std::max(cost / CostOf(*job_->instance), 1.0);
  std::get<KernelCase>(job.content).repeated_operand =
      variant.layout() == proto::Variant::BROADCAST ? variant.operand() : "";
  job.tests = {*test_};
  Test& test = job.tests[0];
  test.variant = variant;
  test.id = test.implementation->IdPrefix() + job.instance->name() + VariantSuffix(variant);
  const proto::Environment& environment = run_.plan.environments[test.environment];
  const Listing listing = run_.policy.Find(test.id, environment);
  if (listing.skip_reason) return {};
  if (fresh_worker || ProbesState(variant)) workers_.Discard(test);
  const CheckResult check =
      workers_.Check({&job, &test, listing.tolerance, environment.exclusive()});

  Trial trial = {Outcome::kUnknown, &job, check.accuracy.message()};
  if (check.cause() == cause_) {
    trial.outcome =
        RatioOf(check.accuracy) >= clear_ratio_ ? Outcome::kFails : Outcome::kFailsFaintly;
  } else if (check.cause() == proto::NONE && !IsWeak(check.accuracy)) {
    trial.outcome = Outcome::kPasses;
  }
  return trial;
}

}  // namespace assay
