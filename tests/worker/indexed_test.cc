// What ops with index inputs, updated operands, validators and extensions need of the runner.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "runner/base/text.h"
#include "tests/support/cli.h"

namespace assay::test {
namespace {

using testing::HasSubstr;
using testing::IsEmpty;

Outcome CheckIndexed(const std::string& words) {
  return Assay(Checking("indexed") + "--no-diagnosis " + words);
}

TEST(MadeIndices, AreValidInEarlierCallsAndInTheCallsThatFitCases) {
  const Outcome run = CheckIndexed("-k '*/trusting/*' --quick");
  EXPECT_EQ(run.status, 0) << run.text;
  EXPECT_THAT(run.Matching("*-after=*"),
              testing::Contains(testing::Property(&proto::Result::verdict, proto::PASS)));
  EXPECT_THAT(run.Matching("*"),
              testing::Contains(testing::Property(&proto::Result::origin, proto::FITTED)));
}

TEST(MadeIndices, ChangeBetweenCallsAtTheSameAddress) {
  const Outcome run = CheckIndexed(
      "-k grouped_matmul/planned/f32/4x96x128x64 -k "
      "grouped_matmul/planned/f32/4x96x128x64-new_values");
  EXPECT_EQ(run.Only("*x64").verdict(), proto::PASS);
  EXPECT_EQ(run.Only("*-new_values").cause(), proto::MISMATCH);
}

TEST(UpdatedOperands, MustKeepWhatNoTokenNamesAndSaturate) {
  const Outcome run = CheckIndexed(
      "-k 'cache_write/*' --shape 9x2x8x4 --shape 9x2x8x4-padded --shape 9x2x8x4-large");
  std::vector<std::string> failed;
  for (const proto::Result& result : run.Matching("*")) {
    if (result.verdict() != proto::PASS) failed.push_back(result.kernel() + " " + result.recipe());
  }
  EXPECT_EQ(run.Matching("*/right/*").size(), 3U);
  EXPECT_THAT(failed, testing::UnorderedElementsAre("clamps_padding padded", "overflows large"));
}

TEST(Extensions, ReachOnlyTheKernelsThatWereWrittenForThem) {
  const std::string listed = Shell(AssayProgram() + " list -k 'rope/*/f32/*positions*' --plugin " +
                                   ShellQuote(TestPlugin("indexed")))
                                 .text;
  EXPECT_THAT(listed, HasSubstr("rope/extended/"));
  EXPECT_THAT(listed, testing::Not(HasSubstr("rope/released/")));

  const Outcome asked = CheckIndexed("-k 'rope/*' --shape 2x5x3x8-positions --shape 2x5x3x8");
  EXPECT_EQ(asked.Only("*/released/*x8").verdict(), proto::PASS);
  EXPECT_EQ(asked.Only("*/released/*-positions").cause(), proto::DECLINED);
  EXPECT_EQ(asked.Only("*/extended/*-positions").cause(), proto::MISMATCH);
}

TEST(Extensions, AndNewOpsBringNoCaseToAProjectOnTheFirstSet) {
  const Outcome run = Assay("--accuracy --device cpu --case-set 1 --quick -k 'rope/eigen/f32/*'");
  EXPECT_EQ(run.status, 0) << run.text;
  EXPECT_THAT(run.Matching("*positions*"), IsEmpty());
  const std::string listed = Shell(AssayProgram() +
                                   " list --case-set 1 --device cpu -k '*/eigen/f32/*' 2>/dev/null "
                                   "| cut -d/ -f1 | sort -u | wc -l")
                                 .text;
  EXPECT_EQ(listed, "32\n");
}

TEST(Validators, AllowForTheKernelsTraits) {
  const Outcome run = CheckIndexed("-k 'moe_route/*' --shape 16x8-sigmoid");
  EXPECT_EQ(run.Only("*/declared/*").verdict(), proto::PASS);
  EXPECT_THAT(run.Only("*/undeclared/*").message(), HasSubstr("the weight"));
}

}  // namespace
}  // namespace assay::test
