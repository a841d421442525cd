// Kinds of fault in serving and training kernels that the standard cases once missed.
#include <gtest/gtest.h>

#include "tests/support/cli.h"

namespace assay::test {
namespace {

Outcome CheckDecoder(const std::string& kernel, const std::string& words) {
  return Assay(Checking("decoders") + "--no-diagnosis -k '*/" + kernel + "/*' " + words);
}

TEST(Decoders, RareFaultsAreCaughtWithNoOptionGiven) {
  for (const char* kernel : {"one_kind_of_scale", "narrow_shares", "short_positions"}) {
    const Outcome run = CheckDecoder(kernel, "--max-failures 1");
    EXPECT_EQ(run.status, 1) << run.text;
    for (const proto::Result& result : run.Matching("*"))
      EXPECT_TRUE(!result.fails_run() || result.cause() == proto::MISMATCH) << result.id();
  }
  const Outcome right = CheckDecoder("wide_shares", "");
  EXPECT_EQ(right.status, 0) << right.text;
}

TEST(Decoders, ASinkThatTakesMostOfTheWeightDoesNotNarrowTheLimit) {
  const std::string few_keys = "--shape 64x8x1x1x2x128x2-sinks";
  EXPECT_EQ(CheckDecoder("rounds_weights", few_keys).Only().verdict(), proto::PASS);
  EXPECT_EQ(CheckDecoder("forgets_sink", few_keys).Only().cause(), proto::MISMATCH);
}

// The search for a hint tries the same inputs without softplus, on which the state overflows.
TEST(Decoders, AHintThatLeavesTheDomainDoesNotBlameTheReference) {
  EXPECT_EQ(CheckDecoder("ones", "--shape 1x4099x1x1x1x16").Only().cause(), proto::MISMATCH);
}

}  // namespace
}  // namespace assay::test
