#include "runner/verdict/judge.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "runner/base/files/text_file.h"
#include "runner/base/gap.h"
#include "runner/base/install.h"
#include "runner/base/text.h"
#include "runner/device/device_kind.h"
#include "runner/plan/repro.h"
#include "runner/verdict/account.h"
#include "runner/verdict/accuracy_rules.h"
#include "runner/verdict/baseline_rules.h"
#include "runner/verdict/cell_rules.h"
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

bool HasTimes(const proto::Results& run) {
  return std::ranges::any_of(run.results(),
                             [](const auto& result) { return result.timing().median_ns() > 0; });
}

void AddStoredTimes(const proto::Results& old, TimeGate& gate) {
  for (const proto::Result& result : old.results()) {
    if (result.timing().median_ns() > 0) gate.old_timed.emplace(result.id(), result.device());
  }
}

bool HasTimedTest(const std::vector<Job>& jobs) {
  return std::ranges::any_of(
      jobs, [](const Job& job) { return std::ranges::any_of(job.tests, &Test::timed); });
}

// --bitwise holds a test only to bits that were recorded on its own architecture.
void AccountForBits(const Policy& policy, proto::Results& results) {
  if (!policy.options().bitwise || policy.options().update_goldens) return;
  int64_t count = 0;
  std::string example;
  for (const proto::Result& result : results.results()) {
    const proto::Accuracy& accuracy = result.accuracy();
    if (accuracy.measured_verdict() != proto::PASS || accuracy.output_hash().empty() ||
        ListedFlaky(result) || result.origin() == proto::EXPLORED)
      continue;
    const proto::KernelGolden* record =
        policy.golden_store()
            .FindKernel(results.environments(static_cast<int>(result.environment())), result)
            .record;
    if ((record == nullptr || record->bits().empty()) && count++ == 0) example = result.id();
  }
  if (count == 0) return;
  *results.add_gaps() =
      MakeGap(proto::Gap::GOLDENS,
              fmt::format("--bitwise has no bits of this architecture for {}, such as {}",
                          Count(count, "test"), example));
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
  TimeGate gate = {run.options.performance,
                   HasTimedTest(run.plan.jobs) || HasTimedTest(run.plan.elsewhere),
                   measured.other_shards_compare,
                   {}};
  if (baseline.stored() != nullptr) {
    old = *baseline.stored();
    AddStoredTimes(old, gate);
    old.set_label(baseline.label());
    JudgeStoredTimes(old, results, run.policy, run.options.speed.threshold_percent);
  } else if (const OldBuild* build = baseline.build()) {
    for (const Test* test :
         JudgeTests(measured.old_tests, measured.bounds, build->plan, build->policy, old)) {
      if (test->timed) gate.old_timed.emplace(test->id, test->implementation->device);
    }
  }
  old.set_schema_version(kResultsVersion);
  old.set_label(baseline.label());
  if (const std::set<std::string>& shared = baseline.shared_files(); !shared.empty()) {
    *results.add_gaps() = MakeGap(
        proto::Gap::BASELINE,
        fmt::format(
            "the old build runs the new one's {}{}, so no change there can show; give it a "
            "copy of its own, beside the old plugin",
            Shown(*shared.begin()),
            shared.size() > 1 ? " and " + Count(std::ssize(shared) - 1, "other file") : ""));
  }
  results.mutable_notes()->Add(baseline.notes().begin(), baseline.notes().end());
  NoteIdenticalCode(baseline.label(), results);
  ApplyBaseline(results, {.fail_on_counters = run.options.speed.fail_on_counters,
                          .same_references = baseline.stored() == nullptr,
                          .updating_goldens = run.options.policy.update_goldens});
  AccountForBaseline(gate, results);
}

// A loop that moves by a few bytes can become this much slower.
constexpr double kMostFromPlacement = 1.3;

// The command must bring back the verdict, and some verdicts need the timing or the baseline.
void AddAdvice(const Test& test, const Options& options, proto::Result& result) {
  const proto::Timing& timing = result.timing();
  if (Severity(timing.verdict()) > Severity(proto::PASS)) {
    result.set_repro(ReproCommand(options, {.mode = Repro::kPerformance, .tests = {&test}}));
  } else if (result.fails_run() && result.verdict() == proto::REGRESSION &&
             !OwnVerdict(result).fails && options.accuracy) {
    result.set_repro(ReproCommand(options, {.mode = Repro::kAgainstBaseline, .tests = {&test}}));
  }
  const double threshold = timing.against().threshold_percent();
  if (threshold <= 0 || timing.against().method() == proto::Against::STORED) return;
  const auto suggest = [&](const std::string& of, double ratio_high) {
    result.add_notes(fmt::format(
        R"(if that is intended, add to a skip list: threshold {{ test: "{}"{} percent: {} reason: "..." }})",
        test.id, of, std::ceil(200 * (ratio_high - 1) + 0.5)));
  };
  if (timing.ratio_low() > Band::Threshold(threshold).alarm_above) {
    const Source* source = test.implementation->source;
    const bool is_python = source != nullptr && source->python;
    if (timing.ratio() < kMostFromPlacement && KindOf(result.device()).is_cpu &&
        timing.against().method() == proto::Against::PAIRED && !is_python) {
      result.add_notes(
          "a change this small can come from where the linker put the same code; build both sides "
          "with -falign-functions=64 -falign-loops=64 to make that less likely");
    }
    suggest("", timing.ratio_high());
  }
  for (const proto::Against::Aspect& aspect : timing.against().aspects()) {
    if (aspect.slower()) suggest(fmt::format(R"( of: "{}")", aspect.name()), aspect.ratio_high());
  }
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
  AccountForBits(run.policy, results);
  // A run whose tests were all skipped says that instead.
  if (std::ranges::count(results.results(), proto::SKIP, &proto::Result::verdict) ==
      results.results_size()) {
    auto& gaps = *results.mutable_gaps();
    gaps.erase(std::remove_if(gaps.begin(), gaps.end(),
                              [](const proto::Gap& gap) {
                                return gap.kind() == proto::Gap::NOTHING_COMPUTED;
                              }),
               gaps.end());
  }
  ApplyStrictness(run.options.policy, results);
  // This comes after --strict, since the run was asked to be a shard.
  AccountForPart(results);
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
  if (result.config() == results.baseline().results(0).config()) {
    *results.add_gaps() =
        MakeGap(proto::Gap::BASELINE, "the old command is the new one, so no change can show");
  }
  ApplyStrictness(options.policy, results);
  return results;
}

void JudgeAgainst(proto::Results old, proto::Results& now, const Options& options, bool same_file) {
  ForgetBaseline(old);
  ForgetBaseline(now);
  if (now.shard().count() > 1) KeepPairedOnly(old, now);
  // The notes are about that run, and about a baseline that it may have had.
  if (now.tool() != "CSV") now.clear_notes();
  const double threshold = options.speed.threshold_percent;
  TimeGate gate;
  if (options.performance || !options.accuracy) {
    gate.any_timed = HasTimes(now);
    AddStoredTimes(old, gate);
    // A shard's file cannot tell what the other shards compare.
    gate.asked = gate.any_timed || !gate.old_timed.empty() ||
                 (now.tool().empty() && now.shard().count() <= 1 &&
                  (options.performance || options.speed.threshold_given));
    if (now.tool().empty()) {
      JudgeStoredTimes(old, now, Policy(options.policy), threshold);
    } else {
      JudgeOtherTimes(old, now, threshold);
      JudgeRates(old, now, threshold);
    }
  }
  JudgeCells(old, now, threshold);
  if (same_file) {
    *now.add_gaps() =
        MakeGap(proto::Gap::BASELINE,
                old.label() + " is both the old file and the new, so no change can show");
  }
  *now.mutable_baseline() = std::move(old);
  ApplyBaseline(now, {.fail_on_counters = options.speed.fail_on_counters,
                      .same_file = same_file && now.tool().empty()});
  AccountForBaseline(gate, now);
  ApplyStrictness(options.policy, now);
}

}  // namespace assay
