// Faults that need fitted cases, earlier calls or other batches, and how they are explained.
#include <gmock/gmock.h>

#include <algorithm>
#include <set>

#include "runner/base/text.h"
#include "tests/support/cli.h"

namespace assay::test {
namespace {

using testing::HasSubstr;

Outcome Hiding(const std::string& arguments) { return Assay(Checking("hiding") + arguments); }

int64_t CountOf(const Outcome& run, proto::Verdict verdict) {
  return std::ranges::count(run.results.results(), verdict, &proto::Result::verdict);
}

TEST(Fitted, APickyKernelGetsHundredsOfCasesAndItsProbes) {
  const Outcome run = Hiding("-k '*/linear/*'");
  EXPECT_EQ(run.status, 0) << run.text;
  EXPECT_GT(CountOf(run, proto::PASS), 300);
  EXPECT_TRUE(std::ranges::any_of(run.Matching("*-transpose_b-new_values"), [](const auto& result) {
    return result.verdict() == proto::PASS;
  }));
}

TEST(Fitted, ItsFaultIsFoundAndItsCommandRepeatsIt) {
  const Outcome run = Hiding("-k '*/linear_wrong/*'");
  const auto& all = run.results.results();
  const auto failed = std::ranges::find_if(all, [](const proto::Result& result) {
    return result.fails_run() && result.origin() == proto::FITTED;
  });
  ASSERT_NE(failed, all.end()) << run.text;
  EXPECT_THAT(Shell(failed->repro()).text, HasSubstr("FAIL " + failed->id()));
  EXPECT_THAT(run.text, HasSubstr("fails when K = 96"));
}

TEST(State, AKeptGainFailsTheSameProbesAloneAndBesideAFailingKernel) {
  const std::string probes = "-j 1 --no-diagnosis -k '*/first_gain/*-new_values' ";
  for (const Outcome& run : {Hiding(probes), Hiding(probes + "-k '*/always_wrong/*/4x256*'")}) {
    ASSERT_EQ(run.Matching("*/first_gain/*").size(), 3);
    for (const proto::Result& result : run.Matching("*/first_gain/*"))
      EXPECT_EQ(result.cause(), proto::MISMATCH) << result.id();
  }
}

TEST(State, AnAttributeThatACachesKeyLacksIsFound) {
  for (const std::string kernel : {"first_epsilon", "epsilon_by_gain"}) {
    const Outcome run = Hiding("-k '*/" + kernel + "/*-after=*'");
    EXPECT_EQ(run.Only("*/4x64-after=4x64-epsilon=0.001").verdict(), proto::FAIL) << kernel;
    EXPECT_EQ(run.Only("*/4x64-after=2x64").verdict(), proto::PASS) << kernel;
  }
}

TEST(State, ACacheOnTheNumberOfElementsIsFound) {
  const Outcome run = Hiding("-k '*/first_width/*-after=*'");
  EXPECT_EQ(run.Only("*/4x64-after=2x128").verdict(), proto::FAIL);
  EXPECT_EQ(run.Only("*/4x64-after=2x64").verdict(), proto::PASS);
  EXPECT_EQ(Assay("--accuracy -k 'sub/eigen/f32/4x4x4-b=4-after=4x4x4-b=4x1'").Only().verdict(),
            proto::PASS);
}

TEST(State, AProbeKeepsItsEarlierCallsWhereAUsualSizeHasTheSameCase) {
  const Outcome run = Assay("--accuracy -k '*/eigen/f32/*-after=*'");
  for (const char* op : {"embedding", "reduce_max", "matmul", "softmax"})
    EXPECT_FALSE(run.Matching(std::string(op) + "/*").empty()) << op;
}

TEST(State, ACacheOnSampledValuesFailsAndIsNeverTimed) {
  const Outcome checked = Hiding("-k '*/samples/*/21x1024*'");
  EXPECT_EQ(checked.Only("*-one_value=x").verdict(), proto::FAIL);
  EXPECT_EQ(checked.Only("*-new_values").verdict(), proto::PASS);
  const Outcome timed = Hiding("--performance -k '*/samples/*' --shape 128x768");
  EXPECT_EQ(timed.Only().verdict(), proto::FAIL);
  EXPECT_FALSE(timed.Only().has_timing());
}

TEST(BatchInvariance, OnlyTheTraitOrTheFlagAddsItsTests) {
  EXPECT_EQ(Hiding("-k '*/lanes_by_rows/*' --shape 300x64").results.results_size(), 1);
  EXPECT_EQ(Hiding("-k '*/steady/*' --shape 300x64").Only("*-batch=ROWS").verdict(), proto::PASS);
}

TEST(BatchInvariance, AFailureNamesTheSizeAtWhichBitsChange) {
  const Outcome run = Hiding("--batch-invariant --case-set 1 -k '*/lanes_by_rows/*x64-batch=*'");
  EXPECT_EQ(run.Only().verdict(), proto::FAIL);
  EXPECT_EQ(run.Only().cause(), proto::BATCH_DEPENDENT);
  EXPECT_THAT(run.Only().message(), HasSubstr("between ROWS = 99 and ROWS = 100"));
}

TEST(BatchInvariance, ADecodedQueryMustEqualItsPrefill) {
  const Outcome run = Hiding(
      "--batch-invariant -k '*/plain/*' -k '*/backwards/*' "
      "--shape 2x2x1x40x50x8-causal-align_end");
  EXPECT_EQ(run.Only("*/plain/*-batch=L").verdict(), proto::PASS);
  EXPECT_EQ(run.Only("*/backwards/*-batch=B").verdict(), proto::PASS);
  EXPECT_THAT(
      run.Only("*/backwards/*-batch=L").message(),
      HasSubstr("as in decoding against a prefill; the bits change between L = 1 and L = 2"));
}

TEST(BatchInvariance, QueriesThatCountFromTheStartAreNoBatch) {
  const Outcome run = Hiding("--batch-invariant -k '*/plain/*' --shape 1x1x1x40x50x8-causal");
  EXPECT_EQ(run.results.results_size(), 1);
  EXPECT_THAT(run.text, HasSubstr("is not tested for batch invariance"));
}

TEST(Diagnosis, SaysWhatSeparatesFailingFromPassing) {
  const Outcome run = Hiding("-k '*/tail/*' --shape 2x4x2x9x333x16-scale=0.3-causal-peaked");
  EXPECT_THAT(run.Only().message(), HasSubstr("only at query 8, the last"));
  EXPECT_THAT(run.Only().message(), testing::ContainsRegex("at .batch ., head ., query 8, column"));
  ASSERT_EQ(run.results.diagnoses_size(), 1);
  const proto::Diagnosis& found = run.results.diagnoses(0);
  EXPECT_EQ(found.condition(), "fails when S > 128 and S is no multiple of 64; needs `causal`");
  EXPECT_EQ(found.smallest(), "1x1x1x1x129x1-causal");
  EXPECT_THAT(run.text, HasSubstr(found.condition()));
  EXPECT_THAT(Shell(found.repro()).text, HasSubstr("FAIL attention/tail/f32/" + found.smallest()));
}

TEST(Diagnosis, CanBeTurnedOff) {
  const Outcome run = Hiding("-k '*/tail/*' --shape 1x1x1x2x130x2-causal --no-diagnosis");
  EXPECT_EQ(run.status, 1);
  EXPECT_EQ(run.results.diagnoses_size(), 0);
}

}  // namespace
}  // namespace assay::test
