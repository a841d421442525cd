// Made-up results.
#ifndef ASSAY_TESTS_VERDICT_RUNS_H_
#define ASSAY_TESTS_VERDICT_RUNS_H_

#include <string>
#include <vector>

#include "runner/base/text.h"
#include "runner/proto/result.pb.h"
#include "runner/verdict/baseline_rules.h"
#include "runner/verdict/findings.h"
#include "tests/support/facts.h"

namespace assay::test {

// As a run leaves it, once judged.
inline proto::Result Made(const std::string& id, proto::Verdict verdict = proto::PASS,
                          proto::Cause cause = proto::NONE) {
  proto::Result result = Named(id);
  result.set_device("cpu");
  result.mutable_accuracy();
  Combine(result);
  if (verdict == proto::PASS) return result;
  AddFinding(
      MakeFinding(verdict == proto::REGRESSION ? proto::Finding::GOLDEN : proto::Finding::CHECK,
                  verdict, cause, ""),
      result);
  return result;
}

// As the speed gate leaves a test whose old side took 1 µs.
inline proto::Result Timed(proto::Result result, double ratio) {
  proto::Timing& timing = *result.mutable_timing();
  timing.set_median_ns(1000 * ratio);
  timing.set_ratio(ratio);
  timing.set_ratio_low(0.99 * ratio);
  timing.set_ratio_high(1.01 * ratio);
  timing.mutable_against()->set_method(proto::Against::PAIRED);
  timing.mutable_against()->set_median_ns(1000);
  timing.mutable_against()->set_faster(ratio < 0.95);
  Combine(result);
  if (ratio > 1.05)
    AddFinding(MakeFinding(proto::Finding::BASELINE_TIME, proto::REGRESSION, proto::SLOWER, ""),
               result);
  return result;
}

inline proto::Result WithLevel(proto::Result result, double level) {
  proto::OutputAccuracy& output = *result.mutable_accuracy()->add_outputs();
  output.set_name("y");
  output.set_error_level(level);
  return result;
}

inline proto::Results RunOf(const std::vector<proto::Result>& tests) {
  proto::Results run;
  run.set_schema_version(1);
  run.add_environments()->set_device("cpu");
  run.mutable_environments(0)->set_model("Acme 1");
  run.mutable_results()->Add(tests.begin(), tests.end());
  run.set_planned(tests.size());
  return run;
}

inline proto::Results Compared(const std::vector<proto::Result>& old,
                               const std::vector<proto::Result>& now,
                               const BaselineRules& rules = {}) {
  proto::Results run = RunOf(now);
  *run.mutable_baseline() = RunOf(old);
  ApplyBaseline(run, rules);
  return run;
}

}  // namespace assay::test

#endif  // ASSAY_TESTS_VERDICT_RUNS_H_
