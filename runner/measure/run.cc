#include "runner/measure/run.h"

#include <algorithm>
#include <chrono>

#include "runner/base/install.h"
#include "runner/base/text.h"
#include "runner/measure/rivals.h"
#include "runner/measure/whole_run.h"
#include "runner/results/result_reader.h"

namespace assay {

void Collect(const Plan& plan, const Options& options, Ledger& ledger, proto::Results& results) {
  results.set_schema_version(kResultsVersion);
  results.set_assay_version(Version());
  results.set_planned(plan.CountTests());
  results.set_seed(options.seed);
  results.set_case_set(options.case_set);
  results.mutable_environments()->Add(plan.environments.begin(), plan.environments.end());
  for (const Job& job : plan.jobs) {
    for (const Test& test : job.tests) {
      const auto measured = ledger.find(&test);
      if (measured == ledger.end()) continue;
      if (plan.shard) results.mutable_shard()->add_positions(test.position);
      *results.add_results() = std::move(measured->second);
    }
  }
}

proto::Results Run(const Plan& plan, const Options& options, const Policy& policy,
                   Progress& progress) {
  const auto start = std::chrono::steady_clock::now();
  // A damaged file must be found before any test runs.
  for (const Job& job : plan.jobs) {
    for (const Test& test : job.tests)
      policy.LoadGoldens(test.id, plan.environments[test.environment]);
  }
  proto::Results results;
  if (plan.shard) *results.mutable_shard() = *plan.shard;
  results.set_started(NowText());
  Ledger ledger;
  const RunContext context = {plan, options, policy, progress};
  CheckRelativeTo(plan, options);
  const std::unique_ptr<Baseline> baseline =
      options.speed.baselines.empty() ? nullptr : std::make_unique<Baseline>(context);
  // An old side that was not wholly checked would make old failures look new.
  bool compared = baseline && baseline->stored();
  try {
    CheckAll(context, ledger);
    if (plan.shard)
      results.mutable_shard()->set_others_run(OnlyOthersRun(plan, MakeProbe(context), ledger));
    if (baseline) baseline->Check();
    compared = baseline != nullptr;
    TimeAll(context, ledger, baseline.get(), results);
    if (baseline) baseline->TryOtherShards(ledger);
  } catch (const Interrupted&) {
    progress.End();
    results.set_incomplete(true);
  }

  Collect(plan, options, ledger, results);
  if (compared) baseline->Finish(results);
  for (proto::Result& result : *results.mutable_results())
    policy.Judge(plan.environments[result.environment()], result);
  if (compared) baseline->Apply(results);
  results.mutable_notes()->Add(plan.notes.begin(), plan.notes.end());
  for (const std::string& note : policy.Notes(plan.KernelNames())) results.add_notes(note);
  results.set_seconds(
      std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  return results;
}

int ExitStatus(const proto::Results& results) {
  const auto& all = results.results();
  if (results.incomplete() ||
      std::any_of(all.begin(), all.end(), [](const auto& result) { return result.fails_run(); }))
    return 1;
  if (results.shard().others_run()) return 0;
  return std::all_of(all.begin(), all.end(),
                     [](const auto& result) { return result.verdict() == proto::SKIP; })
             ? 2
             : 0;
}

}  // namespace assay
