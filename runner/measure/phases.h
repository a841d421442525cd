// The two phases of a run. Each throws Interrupted when the options' `stop` is set, and leaves what
// it had finished in the ledger.
#ifndef ASSAY_RUNNER_MEASURE_PHASES_H_
#define ASSAY_RUNNER_MEASURE_PHASES_H_

#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "runner/measure/checked_models.h"
#include "runner/measure/progress.h"
#include "runner/plan/plan.h"

namespace assay {

// Results as measured, before the policy's judgement. A test that has not finished has no entry.
using Ledger = std::map<const Test*, proto::Result>;

struct RunContext {
  const Plan& plan;
  const Options& options;
  const Policy& policy;
  Progress& progress;
  const char* checking = "Checking";
  std::shared_ptr<CheckedModels> checked_models = std::make_shared<CheckedModels>();
};

class Baseline;

// Checks every test, several at a time.
void CheckAll(const RunContext& run, Ledger& ledger);

// Checks one of another shard's tests, and keeps it out of the results.
using Probe = std::function<proto::Accuracy(const Job&, const Test&)>;
// Borrows what `run` does.
Probe MakeProbe(const RunContext& run);

// Times the timed tests that were right, and adds the loaded files to `results`. `baseline` may be
// null.
void TimeAll(const RunContext& run, Ledger& ledger, Baseline* baseline, proto::Results& results);

// Moves the ledger into `results` in the plan's order, with what describes the run.
void Collect(const Plan& plan, const Options& options, Ledger& ledger, proto::Results& results);

}  // namespace assay

#endif  // ASSAY_RUNNER_MEASURE_PHASES_H_
