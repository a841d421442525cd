// The error limits admit real tensor cores, and no more than they need to.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <set>

#include "tests/support/cli.h"

namespace assay::test {
namespace {

using testing::HasSubstr;

void ExpectPasses(const std::string& cases) {
  const Outcome run = Assay(Checking("tensor_cores") + "-k '*/right.*' " + cases);
  EXPECT_EQ(run.status, 0) << run.text;
  std::set<std::string> passed;
  for (const proto::Result& result : run.results.results()) {
    if (result.cause() == proto::DECLINED) continue;
    // Eleven bits of a bias in the thousands would leave nothing of the scores.
    if (result.cause() == proto::WEAK &&
        (result.origin() != proto::NAMED || result.id().ends_with("bias=negative")))
      continue;
    EXPECT_EQ(result.verdict(), proto::PASS) << result.id() << ": " << result.message();
    passed.insert(result.op() + result.kernel() + result.dtype());
  }
  EXPECT_EQ(passed.size(), 22);
}

// The emulation takes minutes over all the generated cases.
TEST(TensorCores, PassMatMulConvAndAttention) {
  ExpectPasses("--case-set 1");
  ExpectPasses("--quick");
}

TEST(TensorCores, FailWithoutTheirTraitAndTheMessageNamesIt) {
  const Outcome run =
      Assay(Checking("tensor_cores") + "-k '*/undeclared.*' --shape 8x8x16384-positive");
  EXPECT_EQ(run.Only().cause(), proto::MISMATCH);
  EXPECT_THAT(run.Only().message(), HasSubstr("`truncated_sums`"));
}

TEST(TensorCores, AnFp8SumThatIsNeverMovedToF32FailsOnceItIsTenPercentLow) {
  const std::string kernel = Checking("tensor_cores") + "-k '*/never_moved.*' --shape ";
  EXPECT_EQ(Assay(kernel + "16x16x4096-positive").Only().verdict(), proto::PASS);
  EXPECT_EQ(Assay(kernel + "16x16x16384-positive").Only().cause(), proto::MISMATCH);
}

}  // namespace

}  // namespace assay::test
