#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/support/cli.h"

namespace assay::test {
namespace {

TEST(Features, AKernelDeclinesOnlyTheCasesThatSetAnAttributeItPredates) {
  const Outcome run =
      Assay(Checking("features") + "-k '*/early/*' --shape 4x8 --shape 4x8-tanh_form");
  EXPECT_EQ(run.Only("*/4x8").verdict(), proto::PASS);
  EXPECT_EQ(run.Only("*-tanh_form").cause(), proto::DECLINED);
}

TEST(Features, PrepareRefinesTheTraitsAndNamesItsAlgorithm) {
  const Outcome run =
      Assay(Checking("features") + "-k '*/refines/*' -k '*/conceals/*' --shape 4x8");
  EXPECT_EQ(run.Only("*/conceals/*").cause(), proto::MISMATCH);
  const proto::Result& refined = run.Only("*/refines/*");
  EXPECT_EQ(refined.verdict(), proto::PASS);
  EXPECT_EQ(refined.config(), "through f16");
  EXPECT_THAT(refined.loose_traits(), testing::ElementsAre("11-bit inputs"));
}

TEST(Features, EachOperandHasItsOwnDType) {
  const Outcome run = Assay(Checking("features") + "-k '*/widens/*'");
  EXPECT_EQ(run.status, 0) << run.text;
  EXPECT_EQ(run.Only("relu/widens/f8e5m2+bf16/256x256-sweep").verdict(), proto::PASS);
}

}  // namespace

}  // namespace assay::test
