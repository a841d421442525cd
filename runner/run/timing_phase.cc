#include <algorithm>

#include "runner/base/machine.h"
#include "runner/base/text.h"
#include "runner/run/phases.h"
#include "runner/run/record.h"

namespace assay {
namespace {

// Sampling time is shared out among the tests.
constexpr double kTotalSeconds = 6;
constexpr double kLeastSeconds = 0.01;
constexpr double kMostSeconds = 0.3;

bool IsRight(const proto::Result& result) {
  const proto::Verdict verdict = result.accuracy().measured_verdict();
  return verdict == proto::PASS || verdict == proto::FLAKY;
}

class TimingPhase {
 public:
  TimingPhase(const RunContext& run, Ledger& ledger, size_t count)
      : run_(run),
        ledger_(ledger),
        lane_(run.options, 1, true),
        threads_(run.options.threads > 0 ? run.options.threads : UsableCores()),
        seconds_(
            std::clamp(kTotalSeconds / static_cast<double>(count), kLeastSeconds, kMostSeconds)) {}

  void TimeJob(const Job& job, const std::vector<const Test*>& tests) {
    std::map<const KernelEntry*, double> medians;
    for (const Test* test : tests) {
      proto::Result& result = ledger_.at(test);
      TimeTest(job, *test, result);
      medians[test->kernel] = result.timing().median_ns();
      run_.progress.Advance(1, !IsRight(result));
    }
    for (const Test* test : tests) {
      proto::Result& result = ledger_.at(test);
      const KernelEntry* baseline = run_.plan.BaselineOf(*test);
      if (baseline == nullptr || !result.has_timing()) continue;
      if (!medians.contains(baseline)) medians[baseline] = TimeUnselected(job, *baseline, *test);
      if (medians[baseline] == 0) continue;
      result.mutable_timing()->set_speedup_over(baseline->description.name());
      result.mutable_timing()->set_speedup(medians[baseline] / result.timing().median_ns());
    }
  }

 private:
  void TimeTest(const Job& job, const Test& test, proto::Result& result) {
    const Listing listing = run_.policy.Find(test.id, run_.plan.environments[test.environment]);
    Measurement measurement = lane_.Time({&job, &test, listing.tolerance}, threads_, seconds_);
    if (measurement.accuracy.measured_verdict() == proto::PASS) {
      RecordTimes(job, measurement.time, threads_, *result.mutable_timing());
      result.set_config(measurement.run.config());
      for (const std::string& note : measurement.time.notes()) result.add_notes(note);
      proto::Timing& timing = *result.mutable_timing();
      const double peak = run_.plan.environments[test.environment].peak_bytes_per_second();
      if (peak > 0 && timing.median_ns() > 0) {
        timing.set_percent_of_peak(100 * timing.bytes() / (timing.median_ns() / 1e9) / peak);
      }
      return;
    }
    const std::string when = result.device() == "cpu"
                                 ? "when timed on " + Count(threads_, "thread") + ": "
                                 : "when timed: ";
    if (!measurement.failed())
      return result.add_notes("not timed; " + when + measurement.accuracy.message());
    measurement.accuracy.set_message(when + measurement.accuracy.message());
    RecordCheck(std::move(measurement), result);
    result.set_repro(Repro(run_.options, "--performance", {&test}));
  }

  // Zero when it cannot be timed.
  double TimeUnselected(const Job& job, const KernelEntry& kernel, const Test& beside) {
    Test& test = unselected_.emplace_back(beside);
    test.id = kernel.IdPrefix() + job.instance->name();
    test.kernel = &kernel;
    const Measurement measurement = lane_.Time({&job, &test, {}}, threads_, seconds_);
    proto::Timing timing;
    if (measurement.accuracy.measured_verdict() == proto::PASS)
      RecordTimes(job, measurement.time, threads_, timing);
    return timing.median_ns();
  }

  const RunContext& run_;
  Ledger& ledger_;
  std::deque<Test> unselected_;
  Lane lane_;
  int threads_;
  double seconds_;
};

}  // namespace

void TimeAll(const RunContext& run, Ledger& ledger) {
  std::vector<std::vector<const Test*>> due;
  size_t count = 0;
  for (const Job& job : run.plan.jobs) {
    due.emplace_back();
    for (const Test& test : job.tests) {
      if (test.timed && IsRight(ledger.at(&test))) due.back().push_back(&test);
    }
    count += due.back().size();
  }
  if (count == 0) return;
  run.progress.Begin("Timing", count, static_cast<double>(count));
  TimingPhase phase(run, ledger, count);
  for (size_t i = 0; i < due.size(); ++i) phase.TimeJob(run.plan.jobs[i], due[i]);
  run.progress.End();
}

}  // namespace assay
