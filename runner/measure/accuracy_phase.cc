#include "runner/measure/accuracy_phase.h"

#include <fmt/core.h>

#include <chrono>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "assay/abi.h"
#include "runner/base/machine.h"
#include "runner/base/problem.h"
#include "runner/base/text.h"
#include "runner/device/device_kind.h"
#include "runner/device/hardware.h"
#include "runner/measure/scheduler.h"
#include "runner/measure/subject.h"
#include "runner/measure/whole_run.h"
#include "runner/plan/repro.h"

namespace assay {
namespace {

// Under the default timeout, which is long, a kernel's other tests are skipped after this many
// hangs.
constexpr int kMostHangs = 3;

// Progress names a test when it has run for this long, and again whenever that has doubled.
constexpr std::chrono::seconds kLongTest(5);

// What a result says about its test before it has run.
proto::Result NewResult(const Job& job, const Test& test, const Options& options) {
  const Implementation& tested = *test.implementation;
  proto::Result result;
  result.set_id(test.id);
  result.set_op(tested.op);
  result.set_kernel(tested.name);
  result.set_dtype(tested.dtype);
  result.set_case_name(test.id.substr(tested.IdPrefix().size()));
  result.set_device(tested.device);
  result.set_environment(test.environment);
  result.set_from_user(job.FromUser(test));
  result.set_user_op(job.user_op);
  result.set_origin(job.instance->origin());
  result.set_recipe(job.instance->recipe());
  result.set_repro(
      ReproCommand(options, {options.accuracy ? Repro::kAccuracy : Repro::kPerformance, {&test}}));
  for (const proto::Tensor& tensor : job.instance->operands())
    result.set_elements(result.elements() + static_cast<double>(Elements(tensor)));
  RecordTraits(tested.traits, result);
  return result;
}

// The shared cases of three dimensions are sized for a matrix product. Where one operand has all
// three, some take minutes, and from case set 2 on the generated cases cover their lengths.
bool IsOutsizedSharedCase(const Job& job, const Options& options) {
  constexpr int64_t kMostElements = 2'200'000;
  return job.user_op && (job.instance->flags() & kAssayIfValid) != 0 && options.case_set >= 2 &&
         !options.huge && !options.NamesWholeIds() &&
         std::ranges::any_of(job.instance->operands(), [](const proto::Tensor& tensor) {
           return tensor.dims_size() == 3 && Elements(tensor) > kMostElements;
         });
}

class AccuracyPhase {
 public:
  // Zero for `most_failures` is no limit.
  AccuracyPhase(const RunContext& run, Measurements& measurements, uint32_t most_failures = 0)
      : run_(run), measurements_(measurements), most_failures_(most_failures) {}

  // Names the tests that take long, until it is stopped.
  void Watch(const std::stop_token& stop) {
    std::condition_variable_any never;
    std::unique_lock lock(mutex_);
    while (!never.wait_for(lock, stop, std::chrono::milliseconds(250),
                           [&] { return stop.stop_requested(); })) {
      for (auto& [test, running] : running_) {
        const Clock::duration taken = Clock::now() - running.start;
        if (taken < running.named_after) continue;
        running.named_after *= 2;
        run_.progress.Waiting(test->id, std::chrono::duration<double>(taken).count());
      }
    }
  }

  // May be called from several threads, each with its own workers.
  void CheckJob(WorkerSet& set, const Job& job) {
    JobWorkers workers = {set};
    for (const Test& test : job.tests) {
      const proto::Environment& environment = run_.plan.environments[test.environment];
      const Listing listing = run_.policy.Find(test.id, environment);
      Measurement measured = {NewResult(job, test, run_.options)};
      std::optional<Accusation> accusation;
      if (!RecordSkip(job, test, listing, measured.result)) {
        const auto subject =
            MakeSubject(run_, {&job, &test, listing.tolerance, environment.exclusive()});
        accusation = subject->Check(workers, measured.result);
        if (run_.options.performance) measured.subject = subject;
      }
      const proto::Cause cause = measured.cause();
      const bool unexpected = cause != proto::NONE && !DidNotRun(cause) && !listing.Expects(cause);
      if (unexpected && KindOf(environment.device()).is_gpu && !set.gpu().empty())
        measured.result.add_notes("on GPU " + Printable(set.gpu()));

      const std::lock_guard lock(mutex_);
      running_.erase(&test);
      StopIfEnough();
      failures_ += unexpected ? 1 : 0;
      if (unexpected && cause == proto::TIMEOUT) ++hangs_[test.implementation];
      if (accusation) RecordAccusation(*accusation, test);
      measurements_[&test] = std::move(measured);
      run_.progress.Advance(job.work, unexpected);
    }
  }

 private:
  using Clock = std::chrono::steady_clock;

  struct Running {
    Clock::time_point start = Clock::now();
    Clock::duration named_after = kLongTest;
  };

  void StopIfEnough() const {
    if (most_failures_ > 0 && failures_ >= most_failures_) throw EnoughFailures();
  }

  // Returns whether the test is not to run.
  bool RecordSkip(const Job& job, const Test& test, const Listing& listing, proto::Result& result) {
    const auto skip = [&](proto::Cause cause, const std::string& why) {
      SetCause(cause, why, *result.mutable_accuracy());
      return true;
    };
    const Implementation& tested = *test.implementation;
    const Options& options = run_.options;
    const auto foresee = [&](proto::Cause cause, const std::string& why) {
      result.mutable_accuracy()->set_foreseen_skip(true);
      return skip(cause, why);
    };
    if (listing.skip_reason) return foresee(proto::LISTED, *listing.skip_reason);
    if (const auto why = WhyKernelIsSkipped(tested.traits, run_.plan.environments[test.environment],
                                            options.cudnn || test.timed))
      return foresee(why->cause(), why->message());
    if (const auto why = WhyTooLargeFor(KindOf(tested.device), *job.instance); why && !options.huge)
      return foresee(proto::TOO_LARGE, *why);
    if (IsOutsizedSharedCase(job, options))
      return foresee(proto::TOO_LARGE, "a shared case that is large for this op; --huge runs it");
    if (job.bytes > usable_bytes_)
      return skip(proto::TOO_LARGE, "needs " + FormatBytes(job.bytes) + " of memory");

    const std::lock_guard lock(mutex_);
    StopIfEnough();
    running_[&test] = {};
    if (hangs_[&tested] < kMostHangs) return false;
    if (options.timeout_seconds == 0)
      return skip(proto::ABANDONED, "the kernel keeps hanging; with --timeout, every test runs");
    return tested.source->python && tested.source->warm_up_seconds == 0 &&
           skip(proto::ABANDONED,
                "the kernel keeps hanging; with --warmup-timeout too, every test runs");
  }

  void RecordAccusation(const Accusation& accusation, const Test& victim) {
    proto::Result& result = measurements_.at(accusation.culprit).result;
    SetCause(
        proto::CORRUPTS_WORKER,
        fmt::format("after it, {} fails, which passes alone: {}", victim.id, accusation.damage),
        *result.mutable_accuracy());
    result.set_repro(ReproCommand(run_.options, {Repro::kAccuracy, {accusation.culprit, &victim}}));
  }

  const RunContext& run_;
  Measurements& measurements_;
  uint32_t most_failures_;
  uint32_t failures_ = 0;
  std::map<const Test*, Running> running_;
  double usable_bytes_ = UsableMemoryBytes();
  std::mutex mutex_;
  std::map<const Implementation*, int> hangs_;
};

class SpotChecker {
 public:
  explicit SpotChecker(const RunContext& run)
      : run_{run.plan, run.options, run.policy, quiet_}, workers_(run.options, 1) {}

  proto::Accuracy Check(const Job& job, const Test& test) {
    if (const auto known = known_.find(&test); known != known_.end()) return known->second;
    Job& alone = jobs_.emplace_back(job);
    alone.tests = {test};
    phase_.CheckJob(workers_, alone);
    return known_[&test] = measurements_.at(alone.tests.data()).result.accuracy();
  }

 private:
  Progress quiet_;
  RunContext run_;
  std::deque<Job> jobs_;
  std::map<const Test*, proto::Accuracy> known_;
  Measurements measurements_;
  AccuracyPhase phase_{run_, measurements_};
  WorkerSet workers_;
};

}  // namespace

void CheckHardwareTraits(const Plan& plan) {
  for (const Job& job : plan.jobs) {
    for (const Test& test : job.tests) {
      const Implementation& tested = *test.implementation;
      try {
        HardwareMatches(tested.traits.hardware(), plan.environments[test.environment]);
      } catch (const InputError& error) {
        throw InputError(
            fmt::format("kernel `{}`: the trait hardware: {}", tested.name, error.what()));
      }
    }
  }
}

void CheckAll(const RunContext& run, std::string_view phase, Measurements& measurements) {
  double work = 0;
  for (const Job& job : run.plan.jobs) work += job.work * static_cast<double>(job.tests.size());
  run.progress.Begin(phase, run.plan.CountTests(), work);
  AccuracyPhase checks(run, measurements, run.options.max_failures);
  const std::jthread watcher([&](const std::stop_token& stop) { checks.Watch(stop); });
  ForEachJob(run.plan, run.options,
             [&](WorkerSet& workers, size_t job) { checks.CheckJob(workers, run.plan.jobs[job]); });
  const SpotCheck check = MakeSpotCheck(run);
  FindIdleKernels(run.plan, run.options, check, measurements);
  if (!run.options.models.uses.empty()) FindIdleUses(run.plan, check, measurements);
  run.progress.End();
}

SpotCheck MakeSpotCheck(const RunContext& run) {
  return [checker = std::make_shared<SpotChecker>(run)](const Job& job, const Test& test) {
    return checker->Check(job, test);
  };
}

}  // namespace assay
