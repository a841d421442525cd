// What only a GPU can show. Without one, each test skips and says why. tools/gpu-check runs them.
#include <gmock/gmock.h>

#include <filesystem>
#include <iostream>

#include "tests/support/cli.h"

namespace assay::test {
namespace {

class OnGpu : public testing::Test {
 protected:
  void SetUp() override {
    if (!std::filesystem::exists(TestPlugin("cuda_faults"))) {
      GTEST_SKIP() << "this build has no CUDA toolkit";
    }
    static const Outcome kPlain = Planted("none", "4x128");
    if (kPlain.status == 2) GTEST_SKIP() << kPlain.text;
    ASSERT_EQ(kPlain.status, 0) << kPlain.text;
  }

  static Outcome Planted(const std::string& fault, const std::string& shape,
                         const std::string& more = "") {
    return Assay(Checking("cuda_faults") + "--device cuda --no-diagnosis -k '*/planted." + fault +
                 "/*' --shape " + shape + " " + more);
  }
};

TEST_F(OnGpu, WorkOnAnotherStreamFailsUnlessItIsJoinedOrDeclared) {
  for (const char* shape : {"67x320", "8192x1024"}) {
    const Outcome outcome = Planted("*_stream", shape, "-j1");
    for (const std::string name : {"default", "unjoined", "reads_on_default"})
      EXPECT_EQ(outcome.Only("*." + name + "_stream/*").cause(), proto::WRONG_STREAM)
          << name << shape;
    for (const std::string name : {"joined", "declared_default"})
      EXPECT_EQ(outcome.Only("*." + name + "_stream/*").verdict(), proto::PASS) << name << shape;
  }
}

TEST_F(OnGpu, AnIllegalAddressCostsOneTest) {
  const Outcome outcome = Planted("illegal_address", "67x320", "-j1 -k '*/planted.none/*'");
  EXPECT_EQ(outcome.Only("*illegal*").cause(), proto::DEVICE_ERROR);
  EXPECT_EQ(outcome.Only("*none*").verdict(), proto::PASS);
}

TEST_F(OnGpu, FloatAtomicsAreFlaky) {
  EXPECT_EQ(Planted("atomics", "4096x320", "--repeat 200").Only().verdict(), proto::FLAKY);
}

TEST_F(OnGpu, OverrunsAndBadLaunchesFail) {
  EXPECT_EQ(Planted("tail_overrun", "5x33").Only().cause(), proto::OUT_OF_BOUNDS);
  EXPECT_EQ(Planted("grid_limit", "65537x8").Only().cause(), proto::DEVICE_ERROR);
  EXPECT_EQ(Planted("misaligned", "5x33").Only().cause(), proto::DEVICE_ERROR);
}

TEST_F(OnGpu, TheRunnersTimeIsWithinTwoPercentOfAPlainLoop) {
  const Outcome outcome =
      Assay(Checking("plain_loop") + "--performance --device cuda --shape 8192x4096");
  const proto::Result& result = outcome.Only();
  ASSERT_TRUE(result.has_timing()) << outcome.text;
  const double plain_ns = std::stod(result.config());
  std::cout << "runner " << result.timing().median_ns() << " ns, loop " << plain_ns << " ns\n";
  EXPECT_NEAR(result.timing().median_ns() / plain_ns, 1, 0.02);
}

class GateOnGpu : public OnGpu {
 protected:
  static Outcome Against(const std::string& plugin, const std::string& shapes) {
    Outcome outcome = Assay(Checking(plugin) + "--performance --device cuda " + shapes +
                            " --baseline " + ShellQuote(TestPlugin("gpu_paced")));
    std::cout << outcome.text;
    return outcome;
  }

  static void ExpectSameSpeed(const std::string& plugin) {
    EXPECT_EQ(Against(plugin, "--shape 4096x4096").Only().verdict(), proto::PASS);
    // These are mostly launch, whose cost differs by a tenth between processes. So they may stay
    // undecided, and must not be accused.
    const Outcome small = Against(plugin, "--shape 4x256 --shape 512x1024 --time-budget 10");
    EXPECT_EQ(small.results.results_size(), 2);
    for (const proto::Result& result : small.results.results())
      EXPECT_THAT(result.verdict(), testing::AnyOf(proto::PASS, proto::INCONCLUSIVE));
  }
};

TEST_F(GateOnGpu, PassesEqualCode) { ExpectSameSpeed("gpu_paced"); }

TEST_F(GateOnGpu, CatchesFivePercentMoreWork) {
  EXPECT_EQ(Against("gpu_paced_slower", "--shape 4096x4096").Only().verdict(), proto::REGRESSION);
}

TEST_F(GateOnGpu, PassesTheSameCodeInPlace) { ExpectSameSpeed("gpu_paced_in_place"); }

}  // namespace
}  // namespace assay::test
