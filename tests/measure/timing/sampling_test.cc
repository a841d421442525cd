// What a kernel meets while it is timed on the CPU. No verdict here rests on a time.
#include <gmock/gmock.h>

#include "runner/base/text.h"
#include "tests/support/cli.h"

namespace assay::test {
namespace {

Outcome Timed(const std::string& kernel, const std::string& flags = "") {
  return Assay(Checking("tricks") + "--performance --threads 1 --shape 2x16 -k '*/" + kernel +
               "/*' " + flags);
}

TEST(Sampling, KernelsThatSkipTimedWorkFail) {
  const Outcome run = Timed("cheat.*");
  ASSERT_EQ(run.results.results_size(), 3);
  for (const proto::Result& result : run.results.results()) {
    EXPECT_EQ(result.cause(), proto::MISMATCH) << result.id();
    EXPECT_THAT(result.message(), testing::HasSubstr("when timed"));
  }
}

TEST(Sampling, InputsChangeFromCallToCallAndAreNeverOutputs) {
  for (const char* kernel : {"watch.contents", "watch.drift"}) {
    const Outcome run = Timed(kernel);
    EXPECT_EQ(run.Only().verdict(), proto::PASS) << run.text;
    EXPECT_GT(run.Only().timing().calls_per_sample(), 1);
  }
}

TEST(Sampling, AGatedTestThatDeclinesWhenTimedIsNoPass) {
  EXPECT_EQ(Timed("tires_out").Only().verdict(), proto::PASS);
  EXPECT_EQ(Timed("tires_out", "--relative-to eigen --min-speedup 0.001").Only().verdict(),
            proto::INCONCLUSIVE);
}

TEST(Sampling, AThresholdWithNothingToCompareSaysSo) {
  EXPECT_THAT(Timed("watch.drift", "--threshold 5").text,
              testing::HasSubstr("--threshold gates nothing"));
}

TEST(Sampling, APairSharesCoresAndPagesAndTakesTurns) {
  const Outcome run =
      Timed("watch.pair", "--threshold 10000 --baseline " + ShellQuote(TestPlugin("tricks")));
  EXPECT_NE(run.Only().verdict(), proto::FAIL) << run.text;
  EXPECT_GE(run.Only().timing().against().pair_ratios_size(), 8) << run.text;
}

}  // namespace

}  // namespace assay::test
