#include <fmt/core.h>

#include <deque>
#include <memory>
#include <mutex>

#include "runner/base/error.h"
#include "runner/base/machine.h"
#include "runner/base/text.h"
#include "runner/device/hardware.h"
#include "runner/measure/blame.h"
#include "runner/measure/model_check.h"
#include "runner/measure/phases.h"
#include "runner/measure/record.h"
#include "runner/measure/scheduler.h"
#include "runner/measure/whole_run.h"
#include "runner/plan/cuda_rules.h"

namespace assay {
namespace {

// Under the default timeout, which is long, a kernel gets this many hangs.
constexpr int kMostHangs = 3;

class AccuracyPhase {
 public:
  AccuracyPhase(const RunContext& run, Ledger& ledger) : run_(run), ledger_(ledger) {}

  void CheckJob(Lane& lane, const Job& job) {
    std::optional<ModelReference> model;
    if (job.model != nullptr) model.emplace(run_.options, lane, *job.model);
    for (const Test& test : job.tests) {
      const proto::Environment& environment = run_.plan.environments[test.environment];
      const Listing listing = run_.policy.Find(test.id, environment);
      proto::Result result = NewResult(job, test, run_.options);
      Blame blame;
      const bool skipped = RecordSkip(job, test, listing, result);
      if (!skipped && model) {
        CheckModel(run_, lane, *model, {&job, &test, listing.tolerance}, result);
      } else if (!skipped) {
        blame = CheckAndBlame(lane, {&job, &test, listing.tolerance});
        RecordCheck(std::move(blame.measurement), result);
      }
      if (!blame.after.empty())
        result.set_repro(Repro(run_.options, "--accuracy", {blame.after[0], &test}));

      proto::Result judged;
      if (result.accuracy().measured_verdict() != proto::PASS)
        run_.policy.Judge(environment, judged = result);
      if (judged.fails_run() && result.device() == "cuda" && !lane.gpu().empty())
        result.add_notes("on GPU " + Printable(lane.gpu()));
      const std::lock_guard lock(mutex_);
      if (judged.fails_run() && judged.cause() == proto::TIMEOUT) ++hangs_[test.kernel];
      if (blame.culprit != nullptr) Accuse(*blame.culprit, test, blame.damage);
      ledger_[&test] = std::move(result);
      run_.progress.Advance(WorkOf(job), judged.fails_run());
    }
  }

 private:
  bool RecordSkip(const Job& job, const Test& test, const Listing& listing, proto::Result& result) {
    const proto::Traits& traits = test.kernel->description.traits();
    const std::lock_guard lock(mutex_);
    if (listing.skip_reason) {
      RecordFault(proto::LISTED, *listing.skip_reason, result);
    } else if (!HardwareMatches(traits.hardware(), run_.plan.environments[test.environment])) {
      RecordFault(proto::UNAVAILABLE, "needs " + traits.hardware(), result);
    } else if (traits.uses_cudnn() && !run_.options.cudnn && !test.timed) {
      RecordFault(proto::CUDNN_OFF, "cuDNN is off for accuracy; --cudnn turns it on", result);
    } else if (const auto why = TooLargeToSimulate(result.device(), *job.instance, run_.options)) {
      RecordFault(proto::TOO_LARGE, *why, result);
    } else if (job.bytes > usable_bytes_) {
      RecordFault(proto::TOO_LARGE, "needs " + FormatBytes(job.bytes) + " of memory", result);
    } else if (hangs_[test.kernel] >= kMostHangs && run_.options.timeout_seconds == 0) {
      RecordFault(proto::ABANDONED, "the kernel keeps hanging; with --timeout, every test runs",
                  result);
    } else if (const Source& source = *test.kernel->source;
               hangs_[test.kernel] >= kMostHangs && source.python && source.warm_up_seconds == 0) {
      RecordFault(proto::ABANDONED,
                  "the kernel keeps hanging; with --warmup-timeout too, every test runs", result);
    }
    return result.has_accuracy();
  }

  void Accuse(const Test& culprit, const Test& victim, const std::string& damage) {
    proto::Result& result = ledger_.at(&culprit);
    RecordFault(proto::CORRUPTS_WORKER,
                fmt::format("after it, {} fails, which passes alone: {}", victim.id, damage),
                result);
    result.set_repro(Repro(run_.options, "--accuracy", {&culprit, &victim}));
  }

  const RunContext& run_;
  Ledger& ledger_;
  double usable_bytes_ = UsableMemoryBytes();
  std::mutex mutex_;
  std::map<const KernelEntry*, int> hangs_;
};

// Checks single tests of other shards.
class Prober {
 public:
  explicit Prober(const RunContext& run)
      : run_{run.plan, run.options, run.policy, quiet_}, lane_(run.options, 1) {}

  proto::Accuracy Check(const Job& job, const Test& test) {
    Job& alone = jobs_.emplace_back(job);
    alone.tests = {test};
    phase_.CheckJob(lane_, alone);
    return ledger_.at(alone.tests.data()).accuracy();
  }

 private:
  Progress quiet_;
  RunContext run_;
  std::deque<Job> jobs_;
  Ledger ledger_;
  AccuracyPhase phase_{run_, ledger_};
  Lane lane_;
};

void CheckHardwareTraits(const Plan& plan) {
  for (const Job& job : plan.jobs) {
    for (const Test& test : job.tests) {
      const proto::Kernel& kernel = test.kernel->description;
      try {
        HardwareMatches(kernel.traits().hardware(), plan.environments[test.environment]);
      } catch (const InputError& error) {
        throw InputError(
            fmt::format("kernel `{}`: the trait hardware: {}", kernel.name(), error.what()));
      }
    }
  }
}

}  // namespace

void CheckAll(const RunContext& run, Ledger& ledger) {
  CheckHardwareTraits(run.plan);
  double work = 0;
  for (const Job& job : run.plan.jobs) work += WorkOf(job) * static_cast<double>(job.tests.size());
  run.progress.Begin(run.checking, run.plan.CountTests(), work);
  AccuracyPhase phase(run, ledger);
  ForEachJob(run.plan, run.options,
             [&](Lane& lane, size_t job) { phase.CheckJob(lane, run.plan.jobs[job]); });
  const Probe probe = MakeProbe(run);
  FailKernelsThatDeclineAll(run.plan, probe, ledger);
  FailIdleUses(run.plan, probe, ledger);
  run.progress.End();
}

Probe MakeProbe(const RunContext& run) {
  return [prober = std::make_shared<Prober>(run)](const Job& job, const Test& test) {
    return prober->Check(job, test);
  };
}

}  // namespace assay
