#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/support/cli.h"

namespace assay::test {
namespace {

using testing::HasSubstr;

Outcome InOneWorker(const std::string& kernels) {
  return Assay(Checking("erratic") +
               "-j 1 --shape 2x8 --shape 2x13 --shape 2x14 --shape 2x16 -k '*/" + kernels + "/*'");
}

TEST(Blame, FallsOnTheKernelThatDamagedTheWorker) {
  const Outcome run = InOneWorker("?_v*");
  for (const proto::Result& victim : run.Matching("*/b_victim/*"))
    EXPECT_EQ(victim.verdict(), proto::PASS);
  EXPECT_EQ(run.Only("*/a_vandal/*/2x8").verdict(), proto::PASS);
  const proto::Result& culprit = run.Only("*/a_vandal/*/2x13");
  EXPECT_EQ(culprit.cause(), proto::CORRUPTS_WORKER);
  EXPECT_THAT(culprit.message(), HasSubstr("my table is gone"));
  EXPECT_EQ(Shell(culprit.repro()).status, 1);
}

TEST(Blame, NamesTheCallWhoseStateAKernelKeeps) {
  const Outcome run = InOneWorker("remembers");
  const proto::Result& result = run.Only("*/2x16");
  EXPECT_EQ(result.cause(), proto::KEEPS_STATE);
  EXPECT_THAT(result.message(), HasSubstr("fails after relu/remembers/f32/2x13"));
  EXPECT_EQ(Shell(result.repro()).status, 1);
}

TEST(Blame, NeverRetriesIntoAPass) {
  const Outcome run = InOneWorker("fails_once");
  EXPECT_EQ(run.Only("*/2x13").verdict(), proto::FAIL);
  EXPECT_EQ(run.Only("*/2x13").cause(), proto::INTERMITTENT);
  EXPECT_EQ(run.status, 1);
}

}  // namespace

}  // namespace assay::test
