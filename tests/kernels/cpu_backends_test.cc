// The CPU backends pass the whole catalogue.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <map>
#include <set>

#include "tests/support/cli.h"

namespace assay::test {
namespace {

TEST(CpuBackends, PassEveryCaseOfTheirOps) {
  const Outcome outcome = Assay("--accuracy --device cpu");
  ASSERT_EQ(outcome.status, 0) << outcome.text;

  std::set<std::string> ops;
  std::map<std::string, std::set<std::string>> passed;  // Ops, by kernel and dtype.
  for (const proto::Result& result : outcome.results.results()) {
    ops.insert(result.op());
    if (result.verdict() == proto::PASS) {
      passed[result.kernel() + "/" + result.dtype()].insert(result.op());
    } else {
      EXPECT_EQ(result.kernel(), "onednn") << result.id() << ": " << result.message();
    }
    for (const proto::OutputAccuracy& output : result.accuracy().outputs()) {
      EXPECT_FALSE(output.weak()) << result.id();
    }
  }
  EXPECT_EQ(ops.size(), 52U);
  for (const std::string dtype : {"f32", "f16", "bf16"}) {
    EXPECT_EQ(passed["eigen/" + dtype], ops);
    EXPECT_THAT(passed["fused/" + dtype],
                testing::ElementsAre("add_rms_norm", "attention", "gelu", "layer_norm", "rms_norm",
                                     "softmax", "swiglu"));
  }
  if (std::filesystem::exists(BuildFolder() / "lib/assay/plugins/onednn.so")) {
    EXPECT_THAT(passed["onednn/f32"],
                testing::IsSupersetOf({"conv", "gelu", "layer_norm", "matmul", "softmax"}));
  }
}

}  // namespace
}  // namespace assay::test
