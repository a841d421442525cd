#include "runner/measure/timing/timing_phase.h"

#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <map>
#include <set>

#include "runner/base/text.h"
#include "runner/measure/timing/comparands.h"
#include "runner/worker/ipc/parent/worker.h"

namespace assay {
namespace {

size_t CountTimed(const std::vector<Job>& jobs) {
  size_t count = 0;
  for (const Job& job : jobs) count += std::ranges::count(job.tests, true, &Test::timed);
  return count;
}

// How long each side's stretch of calls is. A small run can afford to look further.
double StretchSeconds(size_t gates, double given_seconds) {
  const auto count = static_cast<double>(std::max<size_t>(gates, 1));
  // To confirm what a stretch shows takes about fifteen of them on each side.
  if (given_seconds > 0) return std::min(given_seconds / 30 / count, 10.0);
  return std::clamp(2 / count, 0.05, 1.0);
}

// A threshold of 1% takes many times the pairs that one of 5% does.
TimeBudget BudgetFor(const std::deque<TimedTest>& tests, const SpeedOptions& speed) {
  constexpr double kFinePercent = 2;
  TimeBudget budget = {speed.budget_seconds};
  for (const TimedTest& timed : tests) {
    for (const Pairing& pairing : timed.pairings) {
      if (pairing.comparand.threshold_percent.value_or(kFinePercent) < kFinePercent)
        budget.least_extra_seconds = 45;
    }
  }
  return budget;
}

void AddFiles(const std::set<std::string>& paths, LoadedFiles& files, proto::Results& results) {
  for (const std::string& path : paths) {
    proto::LoadedFile& file = *results.add_loaded();
    file.set_path(Printable(path));
    file.set_hash(files.HashOf(path));
  }
}

// An editable install or PYTHONPATH can give both sides the same Python code, and the gate would
// then time the new code against itself. Returns a note for the summary, or nothing.
std::string NoteSharedModules(const std::set<std::string>& mine, const std::set<std::string>& old) {
  std::vector<std::string> shared;
  for (const std::string& path : mine) {
    const bool is_module = IsPythonFile(path) || path.find(".cpython-") != std::string::npos;
    // The standard library, site-packages and dist-packages.
    const bool installed = GlobMatch("*/lib*/python3*", path);
    if (is_module && !installed && old.contains(path)) shared.push_back(path);
  }
  if (shared.empty()) return "";
  return fmt::format(
      "both sides import {}{}, so no change there is measured; put the old copy beside the old "
      "plugin, or install it for --baseline-python",
      Printable(shared[0]),
      shared.size() > 1 ? " and " + Count(std::ssize(shared) - 1, "other module") : "");
}

void RecordFiles(const std::deque<TimedTest>& tests, LoadedFiles& files, proto::Results& results) {
  std::set<std::string> mine;
  std::set<std::string> old;
  for (const TimedTest& timed : tests) {
    for (const Pairing& pairing : timed.pairings) {
      mine.insert(pairing.comparison.mine.files.begin(), pairing.comparison.mine.files.end());
      (pairing.comparand.is_baseline ? old : mine)
          .insert(pairing.comparison.other.files.begin(), pairing.comparison.other.files.end());
    }
  }
  AddFiles(mine, files, results);
  if (const std::string note = NoteSharedModules(mine, old); !note.empty()) results.add_notes(note);
  if (!old.empty()) AddFiles(old, files, *results.mutable_baseline());
}

}  // namespace

void TimeAll(const RunContext& run, const Baseline* baseline, MeasuredRun& measured) {
  std::deque<TimedTest> tests;
  size_t gates = 0;
  for (const Job& job : run.plan.jobs) {
    for (const Test& test : job.tests) {
      Measurement& checked = measured.tests.at(&test);
      if (!test.timed || !WasRight(checked.cause())) continue;
      ChooseComparands(run, baseline, measured.old_tests,
                       tests.emplace_back(TimedTest{&job, &test, &checked}));
      gates += tests.back().CountGates();
    }
  }
  if (tests.empty()) return;

  // Shards share the chance of a false alarm by how many tests each times.
  const size_t here = CountTimed(run.plan.jobs);
  const Bounds& bounds = measured.bounds =
      Bounds((gates * (here + CountTimed(run.plan.elsewhere)) + here - 1) / here);

  std::vector<TimeComparison*> comparisons;
  std::map<const TimeComparison*, const TimedTest*> owners;
  std::map<const TimedTest*, size_t> unfinished;
  for (TimedTest& timed : tests) {
    timed.SetUp(bounds, baseline != nullptr && baseline->stored() != nullptr,
                StretchSeconds(gates, run.options.speed.budget_seconds));
    for (Pairing& pairing : timed.pairings)
      owners[comparisons.emplace_back(&pairing.comparison)] = &timed;
    unfinished[&timed] = timed.pairings.size();
  }

  TimingContext context(run.options);
  run.progress.Begin("Timing", tests.size(), 0);
  SampleAll(comparisons, context, BudgetFor(tests, run.options.speed), run.progress,
            [&](const TimeComparison& comparison) {
              const TimedTest& timed = *owners.at(&comparison);
              if (--unfinished[&timed] > 0) return;
              timed.Record(bounds, context);
              run.progress.Advance(1, timed.LooksBad(bounds));
            });
  RecordFiles(tests, context.files, measured.description);
  run.progress.End();
}

}  // namespace assay
