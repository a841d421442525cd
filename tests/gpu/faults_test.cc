// Planted faults of CUDA kernels, and the example plugin, under the simulator.
#include <gmock/gmock.h>

#include "runner/base/text.h"
#include "tests/support/cli.h"

namespace assay::test {
namespace {

using testing::HasSubstr;

Outcome Simulate(const std::string& arguments) {
  return Assay(Checking("cuda_faults-sim") + "--device cuda-sim " + arguments);
}

struct Planted {
  const char* name;
  const char* standard_case;
  proto::Verdict verdict;
  proto::Cause cause;
  const char* message;
};

void PrintTo(const Planted& planted, std::ostream* out) { *out << planted.name; }

using SimulatedFault = testing::TestWithParam<Planted>;

TEST_P(SimulatedFault, IsCaughtByAStandardCase) {
  const Planted& planted = GetParam();
  const Outcome outcome = Simulate(std::string("-k rms_norm/planted.") + planted.name + "/f32/" +
                                   planted.standard_case);
  EXPECT_EQ(outcome.status, 1) << outcome.text;
  const proto::Result& result = outcome.Only();
  EXPECT_EQ(result.device(), "cuda-sim");
  EXPECT_EQ(result.verdict(), planted.verdict);
  EXPECT_EQ(result.cause(), planted.cause) << result.message();
  EXPECT_THAT(result.message(), HasSubstr(planted.message));
  EXPECT_EQ(Shell(result.repro()).status, 1) << result.repro();
}

INSTANTIATE_TEST_SUITE_P(
    Planted, SimulatedFault,
    testing::Values(
        Planted{"missing_barrier", "4x128", proto::FAIL, proto::RACE, "reads it at faults.cu:"},
        Planted{"atomics", "67x320", proto::FLAKY, proto::NONDETERMINISTIC, ""},
        Planted{"tail_overrun", "5x33", proto::FAIL, proto::OUT_OF_BOUNDS, "past the end of `y`"},
        Planted{"grid_limit", "65537x8", proto::FAIL, proto::DEVICE_ERROR, "a grid of 1x65537x1"},
        Planted{"misaligned", "5x33", proto::FAIL, proto::DEVICE_ERROR, "misaligned address"},
        Planted{"divergent_barrier", "5x33", proto::FAIL, proto::DEVICE_ERROR,
                "others wait at faults.cu:"},
        Planted{"unset_shared", "5x33", proto::FAIL, proto::MISMATCH, ""},
        Planted{"illegal_address", "4x128", proto::FAIL, proto::OUT_OF_BOUNDS,
                "writes 4 bytes at faults.cu:"},
        Planted{"read_past", "5x33", proto::FAIL, proto::OUT_OF_BOUNDS, "past the end of `x`"},
        Planted{"reads_on_default_stream", "4x128", proto::FAIL, proto::DEVICE_ERROR,
                "a copy at faults.cu:"},
        Planted{"unjoined_stream", "4x128", proto::FAIL, proto::DEVICE_ERROR,
                "does not wait for it"},
        Planted{"default_stream", "4x128", proto::FAIL, proto::DEVICE_ERROR, "the default stream"}),
    testing::PrintToStringParamName());

TEST(Simulator, PassesTheSameKernelWithoutAFaultInEveryOrder) {
  const Outcome outcome = Simulate("-k '*/planted.none/*' -x '*/655*' --repeat 5");
  EXPECT_EQ(outcome.status, 0) << outcome.text;
}

TEST(Simulator, RunsAKernelThatDeclaresTheDefaultStreamAndNoOther) {
  const Outcome outcome = Simulate(
      "-j1 -k '*/planted.de*stream/*' -k '*/planted.joined_stream/*' --shape 4x8 --shape 5x33");
  for (const proto::Result& result : outcome.results.results()) {
    EXPECT_EQ(result.verdict(),
              result.kernel() == "planted.default_stream" ? proto::FAIL : proto::PASS)
        << result.message();
  }
  EXPECT_EQ(outcome.results.results_size(), 6);
}

TEST(Simulator, AWiderCaseDoesNotHideALateRequestForSharedMemory) {
  const Outcome outcome = Simulate("-j1 --no-diagnosis -k '*/planted.late_opt_in/f32/?x1????*'");
  EXPECT_EQ(outcome.Only("*/2x12288").verdict(), proto::PASS);
  EXPECT_EQ(outcome.Only("*/2x12288-after=*").cause(), proto::DEVICE_ERROR) << outcome.text;
}

TEST(Simulator, PassesARacingReadWhoseValueGoesUnused) {
  EXPECT_EQ(Simulate("-k rms_norm/planted.unused_racy_read/f32/4x128").Only().verdict(),
            proto::PASS);
}

TEST(Simulator, PointsAtAReadOfSharedMemoryThatNothingWrote) {
  EXPECT_THAT(
      Simulate("-k rms_norm/planted.unset_shared/f32/5x33").Only().output(),
      testing::ContainsRegex("reads byte 132 of the shared variable `sums` at faults.cu:[0-9]"));
}

TEST(Simulator, SkipsOnlyTheKernelThatReachesInlinePtxAndSaysSo) {
  const Outcome outcome =
      Simulate("-k '*/planted.inline_ptx/*' -k '*/planted.none/*' --shape 2x8 --shape 2x9");
  EXPECT_EQ(outcome.Only("*none*8").verdict(), proto::PASS);
  EXPECT_EQ(outcome.Only("*ptx*8").cause(), proto::UNAVAILABLE);
  EXPECT_EQ(outcome.Only("*ptx*9").cause(), proto::DECLINED);
  EXPECT_THAT(outcome.text, HasSubstr("the simulator cannot run inline PTX at faults.cu:"));
  EXPECT_EQ(Simulate("-k '*/planted.inline_ptx/*' --shape 2x8").status, 2);
}

TEST(Simulator, SkipsWhatIsTooLargeAndTimesNothing) {
  const Outcome outcome = Simulate("-k '*/planted.none/*' --shape 4096x4096 --shape 2x8");
  EXPECT_EQ(outcome.Only("*4096").cause(), proto::TOO_LARGE);
  EXPECT_EQ(outcome.Only("*2x8").verdict(), proto::PASS);
  EXPECT_THAT(Simulate("--performance").text, HasSubstr("use --accuracy alone"));
}

TEST(Simulator, RunsOnlyWhenNamed) {
  const Outcome outcome = Assay(Checking("cuda_faults-sim"));
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.text, HasSubstr("need --device cuda-sim"));
}

TEST(CudaKernels, GemmReadsNoBiasWhenBetaIsZero) {
  const Outcome outcome =
      Assay("--accuracy --device cuda-sim -k 'gemm/cuda/f32/*' --shape 5x7x3-beta=0-bias-bias=nan");
  EXPECT_EQ(outcome.Only().verdict(), proto::PASS) << outcome.text;
}

TEST(Simulator, PassesTheExample) {
  const std::string plugin = BuildFolder() / "examples/rms_norm_cuda-sim.so";
  const Outcome outcome =
      Assay("--accuracy --device cuda-sim -x '*/655*' --plugin " + ShellQuote(plugin));
  EXPECT_EQ(outcome.status, 0) << outcome.text;
}

}  // namespace
}  // namespace assay::test
