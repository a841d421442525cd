// Verdicts from times: those taken side by side, and those of stored runs.
#include "runner/verdict/speed_rules.h"

#include <gmock/gmock.h>

#include "runner/verdict/findings.h"
#include "runner/verdict/stored_times.h"
#include "tests/support/facts.h"

namespace assay::test {
namespace {

using testing::HasSubstr;

// The timing of a test that took 1 µs on two threads.
proto::Timing JudgedSpeed(const SpeedFacts& facts) {
  proto::Result result;
  proto::Timing& timing = *result.mutable_timing();
  timing.set_threads(2);
  timing.set_median_ns(1000);
  for (int i = 0; i < 8; ++i) timing.add_process_ns(1000);
  timing.mutable_against()->set_label("old.so");
  Combine(result);
  JudgeSpeed(facts, Bounds(1), Avx2Cpu(), result);
  return timing;
}

TEST(Pairs, EveryGateThatIsMissedIsNamed) {
  SpeedFacts facts;
  facts.comparands = {{true, "old.so", 5, {}, std::vector(8, 2.0)},
                      {false, "eigen", {}, {{3, "an entry", ""}}, std::vector(8, 0.5)}};
  facts.time_limit_ns = {500, "a limit", ""};
  facts.fastest_ns.assign(8, 900);
  EXPECT_THAT(JudgedSpeed(facts).message(),
              testing::MatchesRegex("slower than old.so: .*; and only 2.00× the speed of eigen .*; "
                                    "and takes 1.00 µs .* a limit allows .*"));
}

TEST(Pairs, InconclusiveSaysWhatWasRuledOut) {
  SpeedFacts facts;
  facts.comparands = {{true, "old.so", 5, {}, {0.99, 1.01, 1.03, 1.03, 1.03, 1.04, 1.05, 1.08}}};
  const proto::Timing timing = JudgedSpeed(facts);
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
  const auto judged = [](LeastWork work) {
    SpeedFacts facts;
    facts.least_work = work;
    return JudgedSpeed(facts);
  };
  EXPECT_EQ(judged({.flops = 5e5, .bytes = 1e6}).verdict(), proto::PASS);
  EXPECT_THAT(judged({.bytes = 1e7}).message(), HasSubstr("10000 GB/s"));
  EXPECT_THAT(judged({.flops = 1e7}).message(), HasSubstr("10000 GFLOP/s"));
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

proto::Timing Judged(const proto::Results& old, proto::Results now) {
  JudgeStoredTimes(old, now, Policy({}), 5);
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
  JudgeStoredTimes(Stored(100, 500), now, Policy({}), 5);
  EXPECT_THAT(now.notes(), testing::ElementsAre(HasSubstr("Acme 2")));
  EXPECT_EQ(now.results(0).cause(), proto::NOT_COMPARABLE);
  EXPECT_FALSE(now.results(0).timing().has_ratio());
}

}  // namespace

}  // namespace assay::test
