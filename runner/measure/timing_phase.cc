#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "runner/base/machine.h"
#include "runner/base/problem.h"
#include "runner/base/text.h"
#include "runner/measure/phases.h"
#include "runner/measure/record.h"
#include "runner/measure/rivals.h"
#include "runner/measure/shared_modules.h"
#include "runner/measure/timing/gate.h"
#include "runner/measure/timing/peaks.h"
#include "runner/measure/timing/plausible.h"
#include "runner/policy/golden/golden_compare.h"

namespace assay {
namespace {

// An op that does arithmetic on every element reads all its inputs. Any op writes its outputs,
// unless they are mostly there already.
LeastWork LeastWorkOf(const TestDuels& timed) {
  const proto::Traits& traits = timed.rivals.front().duel.mine.run.traits();
  const proto::Timing& timing = timed.result->timing();
  const proto::Problem problem = timed.job->Problem();
  const bool reads_all = 2 * timing.flops() >= timed.result->elements();
  const double written =
      traits.in_place().empty() ? static_cast<double>(Packing(problem).output_bytes()) : 0;
  // Transforms and sparsity need fewer operations than the op counts.
  constexpr double kMostSaving = 8;
  return {timing.flops() / kMostSaving,
          reads_all ? timing.bytes() : std::min(written, timing.bytes())};
}

void RecordFailure(const TestDuels& timed, const Side& side, const Options& options, int threads) {
  proto::Result& result = *timed.result;
  Measurement measurement = {side.failure.value_or(proto::Accuracy()), {}, side.output};
  const std::string when = result.device() == "cpu"
                               ? "when timed on " + Count(threads, "thread") + ": "
                               : "when timed: ";
  if (!measurement.failed()) {
    const std::string why = "not timed; " + when + measurement.accuracy.message();
    if (timed.CountGates() == 0) return result.add_notes(why);
    return KeepGraver({proto::INCONCLUSIVE, proto::NOT_COMPARABLE, why}, *result.mutable_timing());
  }
  measurement.accuracy.set_message(when + measurement.accuracy.message());
  RecordCheck(std::move(measurement), result);
  result.set_repro(Repro(options, "--performance", {timed.test}));
}

void Record(const TestDuels& timed, const RunContext& run, const Bounds& bounds, Venue& venue) {
  if (const Side* failed = timed.Failed())
    return RecordFailure(timed, *failed, run.options, venue.threads);
  timed.Record(bounds, venue.threads, venue.files);
  proto::Timing& timing = *timed.result->mutable_timing();
  const proto::Environment& environment = run.plan.environments[timed.test->environment];
  if (timed.job->model == nullptr)
    RecordPeaks(environment, timed.result->dtype(), timed.rivals.front().duel.mine.run.traits(),
                timing);
  if (MostlyLaunch(timing)) {
    timed.result->add_notes(
        fmt::format("its time is mostly launch overhead: an empty kernel takes {}",
                    FormatNanoseconds(timing.launch_ns())));
  }
  if (timed.rivals.front().kind == Rival::kNobody) {
    timing.set_speedup_over(timed.result->kernel());
    timing.set_speedup(1);
  }
  if (const auto impossible = FindImpossibleSpeed(timing, LeastWorkOf(timed), environment)) {
    KeepGraver(*impossible, timing);
    if (timing.has_against()) timing.mutable_against()->set_faster(false);
  }
  if (timing.verdict() != proto::PASS)
    timed.result->set_repro(Repro(run.options, "--performance", {timed.test}));
  const double threshold = timing.against().threshold_percent();
  if (threshold > 0 && timing.ratio_low() > Band::Threshold(threshold).alarm_above) {
    timed.result->add_notes(fmt::format(
        R"(if that is intended, add to a skip list: threshold {{ test: "{}" percent: {} reason: "..." }})",
        timed.test->id, std::ceil(200 * (timing.ratio_high() - 1) + 0.5)));
  }
}

size_t CountTimed(const std::vector<Job>& jobs) {
  size_t count = 0;
  for (const Job& job : jobs) count += std::ranges::count(job.tests, true, &Test::timed);
  return count;
}

void AddFiles(const std::set<std::string>& paths, LoadedFiles& files, proto::Results& results) {
  for (const std::string& path : paths) {
    proto::LoadedFile& file = *results.add_loaded();
    file.set_path(Printable(path));
    file.set_hash(files.HashOf(path));
  }
}

void RecordFiles(const std::deque<TestDuels>& tests, LoadedFiles& files, proto::Results& results) {
  std::set<std::string> mine;
  std::set<std::string> old;
  for (const TestDuels& timed : tests) {
    for (const Rival& rival : timed.rivals) {
      mine.insert(rival.duel.mine.files.begin(), rival.duel.mine.files.end());
      (rival.kind == Rival::kBaseline ? old : mine)
          .insert(rival.duel.other.files.begin(), rival.duel.other.files.end());
    }
  }
  AddFiles(mine, files, results);
  if (const std::string note = NoteSharedModules(mine, old); !note.empty()) results.add_notes(note);
  if (!old.empty()) AddFiles(old, files, *results.mutable_baseline());
}

}  // namespace

void TimeAll(const RunContext& run, Ledger& ledger, Baseline* baseline, proto::Results& results) {
  Contenders contenders(run.options);
  RivalChooser chooser(run, baseline, contenders);
  std::deque<TestDuels> tests;
  size_t gates = 0;
  for (const Job& job : run.plan.jobs) {
    for (const Test& test : job.tests) {
      if (!test.timed || !PassedReference(ledger.at(&test).accuracy())) continue;
      chooser.Choose(tests.emplace_back(TestDuels{&job, &test, &ledger.at(&test)}));
      gates += tests.back().CountGates();
    }
  }
  if (tests.empty()) return;

  // Shards share the chance of a false alarm by how many tests each times.
  const size_t here = CountTimed(run.plan.jobs);
  const Bounds bounds((gates * (here + CountTimed(run.plan.elsewhere)) + here - 1) / here);
  std::vector<Duel*> duels;
  std::map<const Duel*, TestDuels*> owners;
  std::map<const TestDuels*, size_t> unfinished;
  for (TestDuels& timed : tests) {
    timed.SetNeeds(bounds);
    for (Rival& rival : timed.rivals) owners[duels.emplace_back(&rival.duel)] = &timed;
    unfinished[&timed] = timed.rivals.size();
  }
  Venue venue = {run.options, contenders.exchange(),
                 run.options.threads > 0 ? run.options.threads : UsableCores()};
  run.progress.Begin("Timing", tests.size(), 0);
  RunDuels(duels, venue, run.options.speed.budget_seconds, [&](const Duel& duel) {
    const TestDuels& timed = *owners.at(&duel);
    if (--unfinished[&timed] > 0) return;
    Record(timed, run, bounds, venue);
    run.progress.Advance(1, !PassedReference(timed.result->accuracy()) ||
                                timed.result->timing().verdict() == proto::REGRESSION);
  });
  RecordFiles(tests, venue.files, results);
  run.progress.End();
}

}  // namespace assay
