#include "runner/results/run.h"

#include <fmt/core.h>

#include <memory>
#include <set>

#include "runner/base/stopwatch.h"
#include "runner/measure/measure.h"
#include "runner/measure/timing/comparands.h"
#include "runner/plan/baseline.h"
#include "runner/plan/old_build.h"
#include "runner/results/result_file.h"
#include "runner/verdict/judge.h"

namespace assay {
namespace {

// A damaged golden file must be found before any test runs.
void LoadGoldens(const Plan& plan, const Policy& policy) {
  // A kernel's tests share their files.
  std::set<std::pair<const Implementation*, uint32_t>> loaded;
  for (const Job& job : plan.jobs) {
    for (const Test& test : job.tests) {
      if (loaded.emplace(test.implementation, test.environment).second)
        policy.golden_store().Load(test.id, plan.environments[test.environment]);
    }
  }
}

std::unique_ptr<Baseline> LoadBaseline(const Plan& plan, const Options& options) {
  const std::vector<std::string>& named = options.speed.baselines;
  if (named.empty()) return nullptr;
  try {
    const bool stored = named.size() == 1 && IsResultFile(named[0]);
    return std::make_unique<Baseline>(plan, options,
                                      stored ? std::optional(ReadResults(named[0])) : std::nullopt);
  } catch (const InputError& error) {
    throw InputError(fmt::format("--baseline: {}", error.what()));
  }
}

}  // namespace

proto::Results Run(const Plan& plan, const Options& options, const Policy& policy,
                   Progress& progress) {
  const Stopwatch watch;
  LoadGoldens(plan, policy);
  CheckRelativeTo(plan, options);
  const std::unique_ptr<Baseline> baseline = LoadBaseline(plan, options);
  const RunContext run = {plan, options, policy, progress};
  proto::Results results = Judge(Measure(run, baseline.get()), run, baseline.get());
  results.set_seconds(watch.Seconds());
  return results;
}

}  // namespace assay
