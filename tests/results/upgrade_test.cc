// Results as the first release wrote them, which have verdicts and no findings.
#include "runner/results/upgrade.h"

#include <gmock/gmock.h>
#include <google/protobuf/text_format.h>

#include "runner/verdict/baseline_rules.h"
#include "runner/verdict/findings.h"

namespace assay::test {
namespace {

// The verdict that a released result has without its baseline, with "!" if it fails the run.
std::string WithoutBaseline(const std::string& fields) {
  proto::Results run;
  EXPECT_TRUE(
      google::protobuf::TextFormat::ParseFromString("baseline {} results {" + fields + "}", &run));
  const std::string stored = run.results(0).DebugString();
  RecoverFindings(run);
  EXPECT_TRUE(FindingsExplain(run.results(0))) << fields;
  proto::Result stripped = run.results(0);
  stripped.clear_findings();
  EXPECT_EQ(stripped.DebugString(), stored);

  ForgetBaseline(run);
  const proto::Result& result = run.results(0);
  return proto::Verdict_Name(result.verdict()) + " " + result.message() +
         (result.fails_run() ? "!" : "");
}

std::string TooSlow(const std::string& message) {
  return WithoutBaseline(
      "verdict: REGRESSION cause: SLOWER fails_run: true accuracy { verdict: PASS } timing { "
      "verdict: REGRESSION cause: SLOWER median_ns: 9 ratio: 2 ratio_low: 1.9 against { method: "
      "PAIRED } message: '" +
      message + "' }");
}

TEST(ReleasedResults, OnlyTheBaselinesPartOfATimingIsForgotten) {
  EXPECT_EQ(TooSlow("slower than old.so: 2×"), "PASS ");
  EXPECT_EQ(TooSlow("takes 9 ns"), "REGRESSION takes 9 ns!");
  EXPECT_EQ(TooSlow("slower than old.so: 2×; and takes 9 ns"), "REGRESSION takes 9 ns!");
  EXPECT_EQ(TooSlow("slower than old.so: 2×; and only 1× the speed of eigen"),
            "REGRESSION only 1× the speed of eigen!");
}

TEST(ReleasedResults, AnExcusedFailureFailsAgain) {
  EXPECT_EQ(WithoutBaseline("verdict: FAIL cause: CRASH message: 'died' failed_before: true "
                            "accuracy { verdict: FAIL cause: CRASH message: 'died' }"),
            "FAIL died!");
}

TEST(ReleasedResults, ARegressionOfTheBaselineIsToldFromOneOfAGolden) {
  const std::string grew = "verdict: REGRESSION cause: ERROR_GREW message: 'grew' fails_run: true ";
  EXPECT_EQ(WithoutBaseline(grew + "accuracy { verdict: PASS }"), "PASS ");
  EXPECT_EQ(WithoutBaseline(grew + "accuracy { verdict: REGRESSION cause: ERROR_GREW }"),
            "REGRESSION grew!");
  EXPECT_EQ(WithoutBaseline("verdict: REGRESSION cause: DECLINED fails_run: true "
                            "accuracy { verdict: SKIP cause: DECLINED message: 'odd' }"),
            "SKIP odd");
}

TEST(ReleasedResults, AListedFlakeBehindARegressionStaysExcused) {
  const std::string flake =
      "verdict: REGRESSION cause: COUNTER_CHANGED fails_run: true accuracy { verdict: FLAKY "
      "cause: NONDETERMINISTIC measured_verdict: FLAKY message: 'differs' } ";
  EXPECT_EQ(WithoutBaseline(flake), "FLAKY differs!");
  EXPECT_EQ(WithoutBaseline(flake + "entries: 'flaky a.txtpb:1'"), "FLAKY differs");
}

}  // namespace
}  // namespace assay::test
