#include <gmock/gmock.h>

#include "tests/support/cli.h"

namespace assay::test {
namespace {

TEST(Screen, FindsAWrongValueInAnyRowOfAnOpThatFolds) {
  const Outcome run = Assay(Checking("screened") + "-k 'triple/*' --shape 3000x1000");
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

TEST(Screen, FindsEveryWrongElementOfALargeCaseWithLittleWork) {
  const Outcome run = Assay(Checking("screened") + "-k 'relu/wrong/*' --shape 1100x32768");
  const proto::OutputAccuracy& output = run.Only().accuracy().outputs(0);
  EXPECT_EQ(output.wrong(), 250);
  EXPECT_LT(output.checked(), output.elements());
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
