// Each CPU example passes through the command line, and fails with a planted fault.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <set>

#include "runner/base/text.h"
#include "tests/support/cli.h"

namespace assay::test {
namespace {

using testing::ElementsAre;

// Expects the example to run every case without failing, and returns its dtypes.
std::set<std::string> ExpectPasses(const std::string& example) {
  const std::string plugin = BuildFolder() / "examples" / (example + ".so");
  const Outcome outcome = Assay("--accuracy --plugin " + ShellQuote(plugin));
  EXPECT_EQ(outcome.status, 0) << outcome.text;
  EXPECT_GE(outcome.results.results_size(), 30);
  std::set<std::string> dtypes;
  for (const proto::Result& result : outcome.results.results()) {
    dtypes.insert(result.dtype());
    if (result.origin() == proto::GENERATED && result.user_op() && result.cause() == proto::WEAK)
      continue;
    bool may_differ = false;
    for (const proto::OutputAccuracy& output : result.accuracy().outputs()) {
      EXPECT_EQ(output.may_differ(), output.name() == "dgain") << result.id();
      may_differ = may_differ || output.may_differ();
    }
    EXPECT_TRUE(result.verdict() == proto::PASS || (may_differ && result.verdict() == proto::FLAKY))
        << result.id() << ": " << result.message();
  }
  return dtypes;
}

// Expects mismatches among the faulty example's `tests`, and returns the outputs that have them.
std::set<std::string> ExpectFails(const std::string& example, const std::string& tests) {
  const Outcome outcome = Assay(Checking("faulty_" + example) + "-k " + ShellQuote(tests));
  EXPECT_EQ(outcome.status, 1) << outcome.text;
  std::set<std::string> wrong;
  for (const proto::Result& result : outcome.results.results()) {
    if (result.verdict() != proto::FAIL) continue;
    EXPECT_EQ(result.cause(), proto::MISMATCH) << result.id();
    for (const proto::OutputAccuracy& output : result.accuracy().outputs()) {
      if (output.wrong() > 0) wrong.insert(output.name());
    }
  }
  return wrong;
}

TEST(CpuExamples, OneTemplateForThreeDtypes) {
  EXPECT_THAT(ExpectPasses("three_dtypes"), ElementsAre("bf16", "f16", "f32"));
  for (const std::string dtype : {"bf16", "f16", "f32"}) {
    EXPECT_THAT(ExpectFails("three_dtypes", "softmax/acme/" + dtype + "/9x*"), ElementsAre("y"));
  }
}

TEST(CpuExamples, Validator) {
  EXPECT_THAT(ExpectPasses("top_k"), ElementsAre("f32"));
  const Outcome outcome = Assay(Checking("faulty_top_k") + "--shape 64x8");
  EXPECT_EQ(outcome.Only().cause(), proto::MISMATCH);
  EXPECT_THAT(outcome.Only().message(),
              testing::MatchesRegex("index: the op's validator rejects it: row .* a larger value"));
}

TEST(CpuExamples, InPlace) {
  EXPECT_THAT(ExpectPasses("in_place"), ElementsAre("bf16"));
  EXPECT_THAT(ExpectFails("in_place", "*/acme.in_place/*/7x*"), ElementsAre("y"));
}

TEST(CpuExamples, TheSimplestNewOp) {
  EXPECT_THAT(ExpectPasses("new_op"), ElementsAre("f32"));
  EXPECT_THAT(ExpectFails("new_op", "softplus/*/33x*"), ElementsAre("y"));
}

TEST(CpuExamples, Int4WeightsRepacked) {
  EXPECT_THAT(ExpectPasses("int4_matmul"), ElementsAre("bf16+i4"));
  EXPECT_THAT(ExpectFails("int4_matmul", "int4_matmul/*/3x*"), ElementsAre("y"));
}

// Declaring an output non-deterministic does not excuse its values.
TEST(CpuExamples, TwoOutputsAndOneNondeterministic) {
  EXPECT_THAT(ExpectPasses("rms_norm_backward"), ElementsAre("f32"));
  EXPECT_THAT(ExpectFails("rms_norm_backward", "acme_norm_backward/*/33x*"), ElementsAre("dgain"));
}

}  // namespace
}  // namespace assay::test
