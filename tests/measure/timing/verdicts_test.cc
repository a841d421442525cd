// Verdicts from observations, and from stored runs.
#include "runner/measure/timing/verdicts.h"

#include <gmock/gmock.h>

#include "runner/measure/timing/plausible.h"
#include "runner/measure/timing/stored.h"

namespace assay::test {
namespace {

using testing::HasSubstr;

TEST(Pairs, InconclusiveSaysWhatWasRuledOut) {
  proto::Timing timing;
  timing.mutable_against()->set_label("old.so");
  JudgePairs({0.99, 1.01, 1.03, 1.03, 1.03, 1.04, 1.05, 1.08}, 5, Bounds(1), timing);
  EXPECT_EQ(timing.verdict(), proto::INCONCLUSIVE);
  EXPECT_THAT(timing.message(), HasSubstr("+3.0% (-1.0% to +8.0%, from 8 pairs); a slowdown beyond "
                                          "+8.0% is ruled out, but not one of 5%"));
}

TEST(Limit, ABusyMachineCannotBreakIt) {
  const Bounds bounds(1);
  const auto decide = [&](double typical, double fastest) {
    return ReadAgainstLimit(std::vector(8, typical), std::vector(8, fastest), 100, bounds).decision;
  };
  EXPECT_EQ(decide(99, 90), Decision::kPass);
  EXPECT_EQ(decide(150, 101), Decision::kAlarm);
  EXPECT_EQ(decide(150, 90), Decision::kUndecided);
  EXPECT_EQ(decide(150, 0), Decision::kUndecided);
}

TEST(Throughput, OnlyTheImpossibleIsFlagged) {
  proto::Environment cpu;
  cpu.set_device("cpu");
  proto::Timing timing;
  timing.set_threads(2);
  timing.set_median_ns(1000);
  EXPECT_FALSE(FindImpossibleSpeed(timing, {.flops = 5e5, .bytes = 1e6}, cpu));
  EXPECT_THAT(FindImpossibleSpeed(timing, {.bytes = 1e7}, cpu).value_or(SpeedFinding()).message,
              HasSubstr("10000 GB/s"));
  EXPECT_THAT(FindImpossibleSpeed(timing, {.flops = 1e7}, cpu).value_or(SpeedFinding()).message,
              HasSubstr("10000 GFLOP/s"));
}

proto::Results Stored(double ns, double control_ns, int processes = 8) {
  proto::Results results;
  results.add_environments()->set_model("Acme 1");
  proto::Result& result = *results.add_results();
  result.set_id("relu/acme/f32/8");
  proto::Timing& timing = *result.mutable_timing();
  timing.set_verdict(proto::PASS);
  timing.set_median_ns(ns);
  proto::Control& control = *timing.add_controls();
  control.set_name("eigen");
  for (int i = 0; i < processes; ++i) {
    timing.add_process_ns(ns * (1 + 0.001 * i));
    control.add_process_ns(control_ns);
  }
  return results;
}

double FivePercent(const proto::Result& /*result*/) { return 5; }

proto::Timing Judged(const proto::Results& old, proto::Results now) {
  EXPECT_EQ(JudgeStoredTimes(old, now, FivePercent), "");
  return now.results(0).timing();
}

TEST(StoredTimes, ASteadyControlLetsThemDecide) {
  EXPECT_EQ(Judged(Stored(100, 500), Stored(101, 501)).verdict(), proto::PASS);
  EXPECT_EQ(Judged(Stored(100, 500), Stored(110, 501)).verdict(), proto::REGRESSION);
  EXPECT_TRUE(Judged(Stored(100, 500), Stored(80, 501)).against().faster());
}

TEST(StoredTimes, AMachineThatChangedDecidesNothingSmall) {
  const proto::Timing busier = Judged(Stored(100, 500), Stored(130, 600));
  EXPECT_EQ(busier.verdict(), proto::INCONCLUSIVE);
  EXPECT_THAT(busier.message(), HasSubstr("controls moved by +20.0%"));
  // A quieter machine may hide a slowdown.
  EXPECT_EQ(Judged(Stored(100, 500), Stored(100, 400)).verdict(), proto::INCONCLUSIVE);
  EXPECT_EQ(Judged(Stored(100, 500), Stored(300, 600)).verdict(), proto::REGRESSION);
}

TEST(StoredTimes, LittleEvidenceIsNoPass) {
  EXPECT_EQ(Judged(Stored(100, 500, 1), Stored(100, 500)).verdict(), proto::INCONCLUSIVE);
  proto::Results rebuilt = Stored(100, 500);
  rebuilt.mutable_results(0)->mutable_timing()->mutable_controls(0)->set_code_hash("other");
  EXPECT_THAT(Judged(Stored(100, 500), rebuilt).message(), HasSubstr("no control in common"));
  proto::Results threaded = Stored(50, 500);
  threaded.mutable_results(0)->mutable_timing()->set_threads(4);
  EXPECT_EQ(Judged(Stored(100, 500), threaded).cause(), proto::NOT_COMPARABLE);
}

TEST(StoredTimes, AnotherMachineIsRefused) {
  proto::Results now = Stored(200, 500);
  now.mutable_environments(0)->set_model("Acme 2");
  EXPECT_THAT(JudgeStoredTimes(Stored(100, 500), now, FivePercent), HasSubstr("Acme 2"));
  EXPECT_FALSE(now.results(0).timing().has_ratio());
}

}  // namespace

}  // namespace assay::test
