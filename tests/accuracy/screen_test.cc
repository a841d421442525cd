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

TEST(Screen, ChecksEveryElementOfALargeCaseWithLittleWork) {
  const Outcome run = Assay(Checking("screened") + "-k 'relu/*' --shape 1100x32768");
  const proto::OutputAccuracy& right = run.Only("*/right/*").accuracy().outputs(0);
  EXPECT_EQ(run.Only("*/right/*").verdict(), proto::PASS) << run.text;
  EXPECT_EQ(right.checked(), right.elements());
  const proto::OutputAccuracy& wrong = run.Only("*/wrong/*").accuracy().outputs(0);
  EXPECT_EQ(wrong.wrong(), 250);
  EXPECT_LT(wrong.checked(), wrong.elements());
}

}  // namespace

}  // namespace assay::test
