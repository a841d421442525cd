#include <gmock/gmock.h>

#include <cmath>

#include "runner/base/files/npy.h"
#include "tests/support/cli.h"
#include "tests/support/paths.h"

namespace assay::test {
namespace {

TEST(Screen, FindsAWrongValueInAnyRowOfAnOpThatFolds) {
  const Outcome run =
      Assay(Checking("screened") + "-k 'triple/*' -x '*/narrow.*' --shape 3000x1000");
  ASSERT_EQ(run.Matching("*/wrong.*").size(), 5) << run.text;
  for (const proto::Result& result : run.results.results()) {
    if (result.kernel() == "right") continue;
    ASSERT_EQ(result.cause(), proto::MISMATCH) << result.id();
    EXPECT_EQ(result.accuracy().outputs(0).worst().position(0), 1234) << result.id();
  }
  // A twentieth of the rows, and 12 columns at each end of the others.
  const proto::Result& right = run.Only("*/right/*");
  EXPECT_EQ(right.verdict(), proto::PASS);
  EXPECT_EQ(right.accuracy().outputs(0).checked(), 150 * 1000 + 2850 * 24);
}

TEST(Screen, IsNotBlindedByANanInEachRowOrByEdgesWithoutErrorTerms) {
  const Outcome run =
      Assay(Checking("screened") + "-k 'holed/*' -k 'unbounded/*' --shape 3000x1000");
  ASSERT_EQ(run.results.results_size(), 5) << run.text;
  for (const proto::Result& result : run.results.results())
    EXPECT_EQ(result.verdict(), result.kernel() == "right" ? proto::PASS : proto::FAIL)
        << result.id();
}

TEST(Screen, ChecksAllOfRowsThatAreTooNarrowToFold) {
  for (const std::string shape : {"30000x2", "30000x5"}) {
    const Outcome run =
        Assay(Checking("screened") + "-k 'triple/right/*' -k '*/narrow.wrong/*' --shape " + shape);
    EXPECT_EQ(run.Only("*/narrow.wrong/*").cause(), proto::MISMATCH) << run.text;
    const proto::OutputAccuracy& right = run.Only("*/right/*").accuracy().outputs(0);
    EXPECT_EQ(right.checked(), right.elements());
  }
}

TEST(Screen, KnowsHowMuchOfAToleranceTheBlocksNeed) {
  const TempFolder folder;
  folder.Write("a.txtpb", "tolerance { test: 'triple/*' atol: 0.001 reason: 'known' }");
  const std::string words =
      Checking("screened") + "-k '*/narrow.rough/*' --shape 30000x5 --skiplists " + folder / "";
  const proto::OutputAccuracy blocks = Assay(words).Only().accuracy().outputs(0);
  const proto::OutputAccuracy all = Assay(words + " --check-all").Only().accuracy().outputs(0);
  EXPECT_EQ(blocks.worst().position(0), all.worst().position(0));
  EXPECT_EQ(blocks.derived_ratio(), all.derived_ratio());
}

TEST(Screen, LeavesNanInTheDumpedReferenceOutsideTheSample) {
  const TempFolder folder;
  Assay(Checking("screened") + "-k triple/right/f32/3000x8 --shape 3000x8 --dump " + folder / "");
  std::vector<double> got(24000);
  std::vector<double> expected(24000);
  ReadNpy(folder / "triple/right/f32/3000x8/y.npy", got);
  ReadNpy(folder / "triple/right/f32/3000x8/y.reference.npy", expected);
  int known = 0;
  for (size_t i = 0; i < got.size(); ++i) {
    if (std::isnan(expected[i])) continue;
    ++known;
    EXPECT_FLOAT_EQ(got[i], expected[i]);
  }
  EXPECT_EQ(known, 150 * 8);
}

TEST(Screen, FindsEveryWrongElementOfALargeCaseWithLittleWork) {
  const Outcome run = Assay(Checking("screened") + "-k 'relu/wrong/*' --shape 1100x32768");
  const proto::OutputAccuracy& output = run.Only().accuracy().outputs(0);
  EXPECT_EQ(output.wrong(), 250);
  EXPECT_LT(output.checked(), output.elements());
  EXPECT_THAT(run.Only().message(), testing::HasSubstr("at least 250 of 36044800 elements"));
}

TEST(Screen, ChecksAllOfEachOutputInBlocks) {
  const Outcome run = Assay("--accuracy -k 'add_rms_norm/fused/bf16/*' --shape 8400x4096");
  EXPECT_EQ(run.status, 0) << run.text;
  ASSERT_EQ(run.Only().accuracy().outputs_size(), 2);
  for (const proto::OutputAccuracy& output : run.Only().accuracy().outputs())
    EXPECT_EQ(output.checked(), output.elements());
}

}  // namespace

}  // namespace assay::test
