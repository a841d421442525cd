#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "runner/report/summary.h"
#include "runner/report/wording.h"
#include "runner/verdict/baseline_rules.h"
#include "tests/verdict/runs.h"

namespace assay::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr const char* kId = "relu/acme/f32/8";

// The changes of one test, and "!" if it fails the run.
std::string Sorted(const std::vector<proto::Result>& old, const std::vector<proto::Result>& now,
                   const BaselineRules& rules = {}) {
  const proto::Results run = Compared(old, now, rules);
  std::string text;
  for (const TestChange& item : Comparison(run).changes) {
    text += (text.empty() ? "" : ", ") + ChangeName(item.change);
  }
  return text + (!now.empty() && run.results(0).fails_run() ? "!" : "");
}

TEST(Sorting, GivesEachPairOfVerdictsItsKind) {
  const proto::Result pass = Made(kId);
  const proto::Result wrong = Made(kId, proto::FAIL, proto::MISMATCH);
  const proto::Result crash = Made(kId, proto::FAIL, proto::CRASH);
  const proto::Result flaky = Made(kId, proto::FLAKY, proto::NONDETERMINISTIC);
  const proto::Result listed = Made(kId, proto::XFAIL, proto::MISMATCH);
  const proto::Result xpass = Made(kId, proto::XPASS);
  const proto::Result skip = Made(kId, proto::SKIP, proto::LISTED);
  const proto::Result declined = Made(kId, proto::SKIP, proto::DECLINED);
  EXPECT_EQ(Sorted({pass}, {pass}), "");
  EXPECT_EQ(Sorted({pass}, {wrong}), "newly broken!");
  EXPECT_EQ(Sorted({pass}, {flaky}), "newly broken!");
  EXPECT_EQ(Sorted({wrong}, {wrong}), "already failing before");
  EXPECT_EQ(Sorted({flaky}, {flaky}), "already failing before");
  EXPECT_EQ(Sorted({wrong}, {crash}), "newly broken!");
  EXPECT_EQ(Sorted({flaky}, {wrong}), "newly broken!");
  EXPECT_EQ(Sorted({wrong}, {pass}), "fixed");
  EXPECT_EQ(Sorted({}, {pass}), "added");
  EXPECT_EQ(Sorted({}, {wrong}), "newly broken!");
  EXPECT_EQ(Sorted({pass}, {}), "removed");
  EXPECT_EQ(Sorted({wrong}, {skip}), "removed");
  EXPECT_EQ(Sorted({skip}, {pass}), "added");
  EXPECT_EQ(Sorted({skip}, {wrong}), "newly broken!");
  EXPECT_EQ(Sorted({declined}, {declined}), "");
  EXPECT_EQ(Sorted({pass}, {declined}), "newly broken!");
  EXPECT_EQ(Sorted({listed}, {listed}), "");
  EXPECT_EQ(Sorted({pass}, {listed}), "newly broken");
  EXPECT_EQ(Sorted({wrong}, {listed}), "already failing before");
  EXPECT_EQ(Sorted({listed}, {wrong}), "newly broken!");
  EXPECT_EQ(Sorted({listed}, {xpass}), "fixed!");
  EXPECT_EQ(
      Sorted({Made(kId, proto::SKIP, proto::ABANDONED)}, {Made(kId, proto::FAIL, proto::TIMEOUT)}),
      "already failing before");
}

TEST(Sorting, AKnownFailureHidesNoNewOne) {
  const auto wrong = [](double count, double error) {
    proto::Result result = Made(kId, proto::FAIL, proto::MISMATCH);
    proto::OutputAccuracy& output = *result.mutable_accuracy()->add_outputs();
    output.set_elements(1000);
    output.set_wrong(count);
    output.set_error(error);
    return result;
  };
  EXPECT_EQ(Sorted({wrong(3, 2)}, {wrong(5, 4)}), "already failing before");
  EXPECT_EQ(Sorted({wrong(3, 2)}, {wrong(900, 4)}), "newly broken!");
  EXPECT_EQ(Sorted({wrong(3, 2)}, {wrong(3, HUGE_VAL)}), "newly broken!");

  const proto::Result grew = Made(kId, proto::REGRESSION, proto::ERROR_GREW);
  EXPECT_EQ(Sorted({grew}, {Timed(grew, 1)}), "already failing before");
  EXPECT_EQ(Sorted({grew}, {Timed(grew, 1.5)}), "slower, already failing before!");

  const proto::Result unchecked = Made(kId, proto::FAIL, proto::REFERENCE_ERROR);
  EXPECT_EQ(Sorted({unchecked}, {unchecked}), "already failing before");
  EXPECT_EQ(Sorted({unchecked}, {unchecked}, {.same_references = true}), "newly broken!");
}

proto::Result With(proto::Result result, proto::Finding::Source source, proto::Verdict verdict,
                   proto::Cause cause) {
  AddFinding(MakeFinding(source, verdict, cause, proto::Finding::Source_Name(source)), result);
  return result;
}

TEST(Sorting, EachFindingNeedsItsOwnExcuse) {
  const auto missing = [](proto::Result result, proto::Finding::Source gate) {
    return With(std::move(result), gate, proto::REGRESSION, proto::SLOWER);
  };
  const proto::Result over_limit = missing(Timed(Made(kId), 1), proto::Finding::TIME_LIMIT);
  EXPECT_EQ(Sorted({over_limit}, {over_limit}), "slower!");
  EXPECT_EQ(Sorted({over_limit}, {missing(over_limit, proto::Finding::OTHER_KERNEL)}), "slower!");

  const proto::Result grew = Made(kId, proto::REGRESSION, proto::ERROR_GREW);
  const proto::Results run = Compared({grew}, {missing(grew, proto::Finding::TIME_LIMIT)});
  EXPECT_TRUE(run.results(0).fails_run());
  EXPECT_FALSE(run.results(0).failed_before());
  EXPECT_EQ(run.results(0).cause(), proto::SLOWER);
}

TEST(Sorting, ForgettingABaselineKeepsEveryOtherFinding) {
  for (const auto source :
       {proto::Finding::TIME_LIMIT, proto::Finding::OTHER_KERNEL, proto::Finding::PLAUSIBILITY}) {
    for (const proto::Verdict verdict : {proto::REGRESSION, proto::INCONCLUSIVE}) {
      const proto::Cause cause = verdict == proto::REGRESSION ? proto::SLOWER : proto::NOISY;
      proto::Results run =
          Compared({Made(kId)}, {With(Timed(Made(kId), 2), source, verdict, cause)});
      ForgetBaseline(run);
      EXPECT_EQ(run.results(0).verdict(), verdict);
      EXPECT_EQ(run.results(0).message(), proto::Finding::Source_Name(source));
    }
  }
}

TEST(Sorting, FasterButLessAccurateIsBoth) {
  const proto::Result old = WithLevel(Made(kId), 0.4);
  proto::Result now = Timed(WithLevel(Made(kId), 9), 0.5);
  EXPECT_EQ(Sorted({old}, {now}), "less accurate, faster!");
  EXPECT_EQ(Compared({old}, {now}).results(0).cause(), proto::ERROR_GREW);
  EXPECT_EQ(Sorted({old}, {WithLevel(Made(kId), 0.9)}), "");
  EXPECT_EQ(Sorted({old}, {now}, {.updating_goldens = true}), "less accurate, faster");
  now.mutable_accuracy()->set_golden(proto::Accuracy::SAME);
  EXPECT_EQ(Sorted({old}, {now}), "less accurate, faster");
}

TEST(Sorting, CountersFailOnlyOnRequest) {
  proto::Result old = Made(kId);
  proto::Result now = old;
  (*old.mutable_counters())["fused"] = 12;
  (*now.mutable_counters())["fused"] = 11;
  EXPECT_EQ(Sorted({old}, {now}), "counter changed");
  const proto::Results strict = Compared({old}, {now}, {.fail_on_counters = true});
  EXPECT_TRUE(strict.results(0).fails_run());
  EXPECT_EQ(strict.results(0).cause(), proto::COUNTER_CHANGED);
  EXPECT_EQ(strict.results(0).message(), "fused changed from 12 to 11");
  EXPECT_EQ(Sorted({old}, {Made(kId, proto::FAIL, proto::CRASH)}), "newly broken!");
}

TEST(Sorting, LastNightsBaselineLeavesNoTrace) {
  const proto::Result wrong = Made("relu/bad/f32/8", proto::FAIL, proto::MISMATCH);
  const proto::Results last_night = Compared({Made(kId), wrong}, {Timed(Made(kId), 2), wrong});
  proto::Results tonight = RunOf({Timed(Made(kId), 2), wrong});
  *tonight.mutable_baseline() = last_night;
  ApplyBaseline(tonight, {});
  EXPECT_EQ(HeadlineOf(Comparison(tonight)).Text(), "FAIL: 1 slower, 1 already failing before");
  EXPECT_FALSE(tonight.baseline().has_baseline());

  ForgetBaseline(tonight);
  EXPECT_EQ(tonight.results(0).verdict(), proto::PASS);
  EXPECT_FALSE(tonight.results(0).timing().has_ratio());
  EXPECT_TRUE(tonight.results(1).fails_run());
}

TEST(Sorting, PutsTheWorstFirstAndCountsTheRest) {
  const proto::Results run = Compared(
      {Made("a/k/f32/1"), Made("b/k/f32/1"), Made("c/k/f32/1"), Made("d/k/f32/1"),
       Made("e/k/f32/1")},
      {Timed(Made("a/k/f32/1"), 0.5), Timed(Made("b/k/f32/1"), 1.2), Timed(Made("c/k/f32/1"), 3),
       Made("d/k/f32/1", proto::FAIL, proto::CRASH), Timed(Made("e/k/f32/1"), 1)});
  const Comparison comparison(run);
  std::vector<std::string> order;
  order.reserve(comparison.changes.size());
  for (const TestChange& item : comparison.changes) order.push_back(item.test().op());
  EXPECT_THAT(order, ElementsAre("d", "c", "b", "a"));
  const std::string text = ComparisonText(comparison, Style());
  EXPECT_THAT(text, HasSubstr("c/k/f32/1  1.00 µs  →  3.00 µs  3.000×  (2.970 to 3.030)"));
  EXPECT_THAT(text, HasSubstr("FAIL: 1 newly broken, 2 slower, 1 faster, 1 unchanged"));
  EXPECT_THAT(text, testing::Not(HasSubstr("e/k/f32/1")));
}

TEST(Sorting, ShowsWhatMayExplainAChangeBesideIt) {
  proto::Result old = Made(kId);
  proto::Result now = Timed(Made(kId), 2);
  old.set_config("winograd");
  now.set_config("implicit gemm");
  proto::Results run = Compared({old}, {now});
  (*run.mutable_baseline()->mutable_environments(0)->mutable_versions())["cudnn"] = "8.9";
  (*run.mutable_environments(0)->mutable_versions())["cudnn"] = "9.1";
  EXPECT_THAT(DescribeChanges(Comparison(run), Style()),
              HasSubstr("algorithm: winograd → implicit gemm\n  differs: cudnn: 8.9 → 9.1\n"));
}

TEST(Sorting, PairsEachKindOfHardwareWithItself) {
  const auto fleet = [](const char* first, const char* second, int broken) {
    proto::Results run = RunOf({Made(kId), Made(kId)});
    *run.mutable_results(broken) = Made(kId, proto::FAIL, proto::CRASH);
    run.mutable_environments(0)->set_model(first);
    run.add_environments()->set_model(second);
    run.mutable_results(1)->set_environment(1);
    return run;
  };
  proto::Results run = fleet("A100", "H100", 0);
  *run.mutable_baseline() = fleet("H100", "A100", 1);
  ApplyBaseline(run, {});
  EXPECT_EQ(HeadlineOf(Comparison(run)).Text(), "PASS: 1 already failing before, 1 unchanged");
}

TEST(Sorting, AnInterruptedRunRemovesNothing) {
  proto::Results run = Compared({Made(kId), Made("b/k/f32/1")}, {Made(kId)});
  run.set_incomplete(true);
  EXPECT_TRUE(Comparison(run).changes.empty());
}

TEST(Fingerprint, FollowsTheFindingsAndNotTheMeasurements) {
  const auto of = [](const proto::Results& run) { return Comparison(run).Fingerprint(); };
  const proto::Result a = Made("a/k/f32/1");
  const proto::Result b = Made("b/k/f32/1");
  const proto::Result c = Made("c/k/f32/1");
  const proto::Result crash = Made("b/k/f32/1", proto::FAIL, proto::CRASH);
  const std::string first = of(Compared({a, b, c}, {Timed(a, 1.2), crash, Timed(c, 1)}));
  EXPECT_EQ(first, of(Compared({c, crash, a}, {crash, Timed(c, 0.5), Timed(a, 1.3)})));
  EXPECT_NE(first, of(Compared({a, b, c}, {Timed(a, 1), crash, Timed(c, 1.2)})));
  EXPECT_NE(first,
            of(Compared({a, b}, {Timed(a, 1.2), Made("b/k/f32/1", proto::FAIL, proto::TIMEOUT)})));
  EXPECT_EQ(of(Compared({a, b}, {a, crash})), of(RunOf({a, crash})));
  // Bots have stored these.
  EXPECT_EQ(first, "e5642e9574f829f6");
  EXPECT_EQ(of(RunOf({a})), "0000000000000000");
}

}  // namespace

}  // namespace assay::test
