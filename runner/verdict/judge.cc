#include "runner/verdict/judge.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "runner/base/install.h"
#include "runner/base/text.h"
#include "runner/plan/repro.h"
#include "runner/verdict/accuracy_rules.h"
#include "runner/verdict/baseline_rules.h"
#include "runner/verdict/findings.h"
#include "runner/verdict/other_times.h"
#include "runner/verdict/pairs.h"
#include "runner/verdict/speed_rules.h"
#include "runner/verdict/stored_times.h"

namespace assay {
namespace {

// Judges each test that finished, and adds it to `results` in the plan's order. Returns the tests
// in that order.
std::vector<const Test*> JudgeTests(Measurements& measurements, const Bounds& bounds,
                                    const Plan& plan, const Policy& policy,
                                    proto::Results& results) {
  std::vector<const Test*> tests;
  for (const Job& job : plan.jobs) {
    for (const Test& test : job.tests) {
      const auto found = measurements.find(&test);
      if (found == measurements.end()) continue;
      proto::Result& result = *results.add_results() = std::move(found->second.result);
      const proto::Environment& environment = plan.environments[test.environment];
      JudgeAccuracy(policy, environment, result);
      if (found->second.speed) JudgeSpeed(*found->second.speed, bounds, environment, result);
      if (plan.shard) results.mutable_shard()->add_positions(test.position);
      tests.push_back(&test);
    }
  }
  return tests;
}

// A gate that compared nothing must not look like one that found nothing.
void DoubtIfNothingWasCompared(const std::string& label, proto::Results& results) {
  auto& all = *results.mutable_results();
  if (std::any_of(all.begin(), all.end(), [](const proto::Result& result) {
        const proto::Against::Method method = result.timing().against().method();
        return method == proto::Against::PAIRED || method == proto::Against::STORED;
      }))
    return;
  for (proto::Result& result : all) {
    if (result.has_timing() && result.timing().cause() != proto::NOT_COMPARABLE)
      AddNotComparable(label + " has a time for none of this run's tests", result);
  }
}

void NoteIdenticalCode(const std::string& label, proto::Results& results) {
  const auto& all = results.results();
  const auto compared = std::count_if(
      all.begin(), all.end(), [](const auto& result) { return result.timing().has_against(); });
  const auto same = std::count_if(all.begin(), all.end(), [](const auto& result) {
    return result.timing().against().identical_code();
  });
  if (same == 0) return;
  results.add_notes(
      fmt::format("this run and {} loaded identical files, in {} of {} compared{}", label, same,
                  Count(compared, "test"),
                  results.has_shard() ? fmt::format(" by shard {}", results.shard().index()) : ""));
}

void JudgeBaseline(const Baseline& baseline, MeasuredRun& measured, const RunContext& run,
                   proto::Results& results) {
  proto::Results& old = *results.mutable_baseline();
  if (baseline.stored() != nullptr) {
    old = *baseline.stored();
    old.set_label(baseline.label());
    JudgeStoredTimes(old, results, run.policy, run.options.speed.threshold_percent);
  } else if (const OldBuild* build = baseline.build()) {
    JudgeTests(measured.old_tests, measured.bounds, build->plan, build->policy, old);
  }
  old.set_schema_version(kResultsVersion);
  old.set_label(baseline.label());
  if (!measured.other_shards_compare) DoubtIfNothingWasCompared(baseline.label(), results);
  results.mutable_notes()->Add(baseline.notes().begin(), baseline.notes().end());
  NoteIdenticalCode(baseline.label(), results);
  ApplyBaseline(results, {.fail_on_counters = run.options.speed.fail_on_counters,
                          .same_references = baseline.stored() == nullptr,
                          .updating_goldens = run.options.policy.update_goldens});
}

// The command must bring back the verdict, and some verdicts need the timing or the baseline.
void AddAdvice(const Test& test, const Options& options, proto::Result& result) {
  const proto::Timing& timing = result.timing();
  if (Severity(timing.verdict()) > Severity(proto::PASS)) {
    result.set_repro(ReproCommand(options, {.mode = Repro::kPerformance, .tests = {&test}}));
  } else if (result.fails_run() && !OwnVerdict(result).fails && options.accuracy) {
    result.set_repro(ReproCommand(options, {.mode = Repro::kAgainstBaseline, .tests = {&test}}));
  }
  const double threshold = timing.against().threshold_percent();
  if (threshold > 0 && timing.against().method() != proto::Against::STORED &&
      timing.ratio_low() > Band::Threshold(threshold).alarm_above) {
    result.add_notes(fmt::format(
        R"(if that is intended, add to a skip list: threshold {{ test: "{}" percent: {} reason: "..." }})",
        test.id, std::ceil(200 * (timing.ratio_high() - 1) + 0.5)));
  }
}

void ApplyStrictness(const PolicyOptions& options, proto::Results& results) {
  if (!options.fail_inconclusive) return;
  for (proto::Result& result : *results.mutable_results()) FailInconclusive(result);
}

// A shard's baseline holds only what that shard ran, since the other tests have not been removed.
void KeepPairedOnly(proto::Results& old, const proto::Results& shard) {
  google::protobuf::RepeatedPtrField<proto::Result> paired;
  for (const TestPair& pair : PairTests(old, shard)) {
    if (pair.old != nullptr && pair.now != nullptr) *paired.Add() = *pair.old;
  }
  old.mutable_results()->Swap(&paired);
}

}  // namespace

proto::Results Judge(MeasuredRun measured, const RunContext& run, const Baseline* baseline) {
  proto::Results results = std::move(measured.description);
  const std::vector<const Test*> tests =
      JudgeTests(measured.tests, measured.bounds, run.plan, run.policy, results);
  if (measured.baseline_ready) JudgeBaseline(*baseline, measured, run, results);
  ApplyStrictness(run.options.policy, results);
  for (int i = 0; i < results.results_size(); ++i)
    AddAdvice(*tests[i], run.options, *results.mutable_results(i));
  results.mutable_notes()->Add(run.plan.notes.begin(), run.plan.notes.end());
  for (const std::string& note : run.policy.Notes(run.plan.KernelNames())) results.add_notes(note);
  return results;
}

proto::Results Judge(MeasuredCommands measured, const Options& options) {
  proto::Results results = std::move(measured.results);
  proto::Result& result = *results.mutable_results(0);
  Combine(*results.mutable_baseline()->mutable_results(0));
  Combine(result);
  if (measured.failure.cause() != proto::NONE) {
    AddFinding(MakeFinding(proto::Finding::CHECK, proto::FAIL, measured.failure.cause(),
                           measured.failure.message()),
               result);
  } else {
    JudgeSpeed(measured.speed, measured.bounds, results.environments(0), result);
  }
  ApplyStrictness(options.policy, results);
  return results;
}

void JudgeAgainst(proto::Results old, proto::Results& now, const Options& options) {
  ForgetBaseline(old);
  ForgetBaseline(now);
  if (now.shard().count() > 1) KeepPairedOnly(old, now);
  // The notes are about that run, and about a baseline that it may have had.
  if (now.tool() != "CSV") now.clear_notes();
  if (old.incomplete()) now.add_notes(old.label() + " is from a run that was interrupted");
  if (options.performance || !options.accuracy) {
    const double threshold = options.speed.threshold_percent;
    if (now.tool().empty()) {
      JudgeStoredTimes(old, now, Policy(options.policy), threshold);
    } else {
      JudgeOtherTimes(old, now, threshold);
    }
  }
  *now.mutable_baseline() = std::move(old);
  ApplyBaseline(now, {.fail_on_counters = options.speed.fail_on_counters});
  ApplyStrictness(options.policy, now);
}

}  // namespace assay
