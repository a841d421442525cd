#include "runner/measure/measure.h"

#include "runner/base/causes.h"
#include "runner/base/gap.h"
#include "runner/base/install.h"
#include "runner/base/text.h"
#include "runner/measure/accuracy_phase.h"
#include "runner/measure/diagnosis/diagnosis.h"
#include "runner/measure/timing/timing_phase.h"
#include "runner/measure/whole_run.h"

namespace assay {
namespace {

void DescribeRun(const Plan& plan, const Options& options, proto::Results& results) {
  results.set_schema_version(kResultsVersion);
  results.set_assay_version(Version());
  results.set_planned(plan.CountTests());
  results.set_seed(options.seed);
  results.set_case_set(options.case_set);
  results.set_build(plan.catalogue.HashOfBuild(/*with_installed=*/true));
  results.mutable_environments()->Add(plan.environments.begin(), plan.environments.end());
}

void FindGaps(const RunContext& run, const std::vector<Claim>& claims, MeasuredRun& measured) {
  const SpotCheck check = MakeSpotCheck(run);
  proto::Results& description = measured.description;
  if (run.plan.shard)
    description.mutable_shard()->set_others_run(OnlyOthersRun(run.plan, check, measured.tests));
  for (proto::Gap& gap : FindUnmetClaims(claims, check, measured.tests))
    *description.add_gaps() = std::move(gap);
}

// Returns whether every test was checked.
bool CheckUntilEnough(const RunContext& run, MeasuredRun& measured) {
  try {
    CheckAll(run, "Checking", measured.tests);
    return true;
  } catch (const EnoughFailures&) {
    run.progress.End();
    measured.description.set_incomplete(true);
    measured.description.add_notes("--max-failures stopped the run after " +
                                   Count(run.options.max_failures, "failing test"));
    DiagnoseFailures(run, measured);
    return false;
  }
}

RunContext ContextOf(const OldBuild& build, Progress& progress) {
  return {build.plan, build.options, build.policy, progress};
}

// Whether this shard has no time that the baseline has too, while both sides can be timed on a test
// of another shard.
bool OnlyOthersCompare(const RunContext& run, const Baseline& baseline, const Measurements& tests) {
  for (const auto& [test, measurement] : tests) {
    if (!measurement.speed) continue;
    if (measurement.result.timing().against().method() == proto::Against::PAIRED ||
        baseline.HasStoredTime(*test))
      return false;
  }
  const SpotCheck check = MakeSpotCheck(run);
  const SpotCheck check_old = baseline.build() != nullptr
                                  ? MakeSpotCheck(ContextOf(*baseline.build(), run.progress))
                                  : SpotCheck();
  const auto has_old_time = [&](const Job& job, const Test& test) {
    const OldTest* old = baseline.FindOldTest(test);
    if (old == nullptr) return baseline.HasStoredTime(test);
    return SameWork(*old->job, job) && WasRight(check_old(*old->job, *old->test).measured_cause());
  };
  return AnyElsewhere(run.plan, [&](const Job& job, const Test& test) {
    return test.timed && has_old_time(job, test) && WasRight(check(job, test).measured_cause());
  });
}

}  // namespace

MeasuredRun Measure(const RunContext& run, const Baseline* baseline) {
  MeasuredRun measured;
  proto::Results& description = measured.description;
  DescribeRun(run.plan, run.options, description);
  description.set_started(NowText());
  if (run.plan.shard) *description.mutable_shard() = *run.plan.shard;
  measured.baseline_ready = baseline != nullptr && baseline->stored() != nullptr;
  CheckHardwareTraits(run.plan);
  if (baseline != nullptr && baseline->build() != nullptr)
    CheckHardwareTraits(baseline->build()->plan);
  const std::vector<Claim> claims = ListClaims(run.plan, run.options, run.policy);
  try {
    if (!CheckUntilEnough(run, measured)) return measured;
    FindGaps(run, claims, measured);
    DiagnoseFailures(run, measured);
    if (const OldBuild* old = baseline != nullptr ? baseline->build() : nullptr) {
      if (!old->plan.jobs.empty())
        CheckAll(ContextOf(*old, run.progress), "Checking the baseline's", measured.old_tests);
      DescribeRun(old->plan, old->options, *description.mutable_baseline());
    }
    measured.baseline_ready = baseline != nullptr;
    TimeAll(run, baseline, measured);
    if (baseline != nullptr)
      measured.other_shards_compare = OnlyOthersCompare(run, *baseline, measured.tests);
  } catch (const Interrupted&) {
    run.progress.End();
    description.set_incomplete(true);
  } catch (const std::exception& error) {
    run.progress.End();
    if (measured.tests.empty()) throw;
    description.set_incomplete(true);
    *description.add_gaps() = MakeGap(proto::Gap::STOPPED, error.what());
  }
  return measured;
}

}  // namespace assay
