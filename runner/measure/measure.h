// Runs a plan's tests and records what happened: first each test's check, then the times of those
// that were right. Nothing in this folder gives a verdict.
#ifndef ASSAY_RUNNER_MEASURE_MEASURE_H_
#define ASSAY_RUNNER_MEASURE_MEASURE_H_

#include <map>
#include <memory>
#include <optional>

#include "runner/base/stats/decision.h"
#include "runner/measure/progress.h"
#include "runner/measure/timing/speed_facts.h"
#include "runner/plan/baseline.h"
#include "runner/plan/plan.h"
#include "runner/policy/policy.h"

namespace assay {

// One side of a run: the new build, or the old one.
struct RunContext {
  const Plan& plan;
  const Options& options;
  const Policy& policy;
  Progress& progress;
};

class TestSubject;

// The facts about one test.
struct Measurement {
  proto::Cause cause() const { return result.accuracy().measured_cause(); }

  proto::Result result;                       // With no verdict in it.
  std::shared_ptr<TestSubject> subject = {};  // Kept from its check, if the run times tests.
  std::optional<SpeedFacts> speed = {};
};

// A test whose check has not finished has no entry.
using Measurements = std::map<const Test*, Measurement>;

struct MeasuredRun {
  proto::Results description;  // What a result file says about the run as a whole.
  Measurements tests;
  Measurements old_tests;  // Those of an old build.
  Bounds bounds{1};        // The speed gates sampled until these could decide.
  // The baseline is complete. One that was only partly checked would make old failures look new.
  bool baseline_ready = false;
  // This shard compared no time with the baseline's, but another shard can.
  bool other_shards_compare = false;
};

// `baseline` may be null. When the options' `stop` is set, this returns what had finished, marked
// incomplete. So it does after an error, which becomes a gap. It throws only errors that come
// before the first result.
MeasuredRun Measure(const RunContext& run, const Baseline* baseline);

}  // namespace assay

#endif  // ASSAY_RUNNER_MEASURE_MEASURE_H_
