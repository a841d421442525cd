// The runner's checks and timing on a GPU, against the scripted one.
#include <gmock/gmock.h>

#include <filesystem>

#include "runner/base/text.h"
#include "runner/files/result_reader.h"
#include "tests/device/scripted/gpu.h"
#include "tests/support/cli.h"

namespace assay::test {
namespace {

using scripted::kGapNs;
using testing::Contains;
using testing::HasSubstr;

constexpr double kKernelNs = 2000;

Outcome Scripted(const std::string& arguments, const std::string& variables = "") {
  const TempFolder folder;
  Outcome outcome =
      Shell("LD_LIBRARY_PATH=" + ShellQuote((BuildFolder() / "tests/scripted").string()) + " " +
            variables + " " + AssayProgram() + " " + Checking("scripted") + arguments + " --json " +
            ShellQuote(folder / "results.json"));
  if (outcome.status < 2) outcome.results = ReadResults(folder / "results.json");
  return outcome;
}

proto::Result Timed(const std::string& kernel, const std::string& arguments = "",
                    const std::string& variables = "") {
  // The built-in baseline is real CUDA, which this driver cannot run.
  const Outcome outcome = Scripted(
      "--performance --shape 4x250 -k '*/scripted." + kernel + "/*' " + arguments, variables);
  EXPECT_EQ(outcome.status, 0) << outcome.text;
  return outcome.Only();
}

TEST(CudaDevice, IdentifiesItself) {
  const Outcome outcome = Scripted("-k '*/scripted.plain/*'");
  ASSERT_EQ(outcome.status, 0) << outcome.text;
  const proto::Environment& gpu = outcome.results.environments(0);
  EXPECT_EQ(gpu.model(), "Scripted H100");
  EXPECT_EQ(gpu.architecture(), "sm_90");
  EXPECT_EQ(gpu.versions().at("cuda"), "12.8");
  EXPECT_EQ(gpu.versions().at("driver"), "570.1");
  EXPECT_EQ(gpu.peak_bytes_per_second(), 1e12);
  EXPECT_EQ(gpu.most_jobs(), 4);
}

TEST(CudaDevice, FindsWorkThatItsStreamDoesNotOrderAndSurvivesAStickyError) {
  const Outcome outcome = Scripted("--shape 4x250 --shape 3x7 -j1");
  for (const std::string shape : {"4x250", "3x7"}) {
    const auto of = [&](const char* name) { return outcome.Only("*." + (name + ("/*/" + shape))); };
    for (const char* name : {"plain", "joined", "waits"}) {
      EXPECT_EQ(of(name).verdict(), proto::PASS) << of(name).message();
    }
    for (const char* name : {"default_stream", "unforked", "unjoined"}) {
      EXPECT_EQ(of(name).cause(), proto::WRONG_STREAM) << name;
    }
    EXPECT_THAT(of("unforked").message(), HasSubstr("before its inputs had arrived"));
    EXPECT_THAT(of("unjoined").message(), HasSubstr("after its stream had finished"));
    EXPECT_EQ(of("illegal").cause(), proto::DEVICE_ERROR);
    EXPECT_THAT(of("illegal").message(), HasSubstr("illegal memory access"));
  }
}

TEST(CudaDevice, RunningOutOfMemoryHasItsOwnCause) {
  const Outcome outcome = Scripted("-k '*/scripted.plain/*' --shape 512x1024 --shape 4x8",
                                   "SCRIPTED_GPU_BYTES=3000000");
  EXPECT_EQ(outcome.Only("*1024").cause(), proto::OUT_OF_MEMORY);
  EXPECT_THAT(outcome.Only("*1024").message(), HasSubstr("GPU memory"));
  EXPECT_EQ(outcome.Only("*4x8").verdict(), proto::PASS);
}

TEST(CudaDevice, AMissingGpuIsOneLineUnlessItWasNamed) {
  const std::string both = "-k 'relu/scripted.plain/*' -k 'relu/eigen/f32/*' --shape 4x8";
  const Outcome skipped = Scripted(both, "SCRIPTED_GPU_INIT=100");
  EXPECT_EQ(skipped.status, 0);
  EXPECT_THAT(skipped.text, HasSubstr("skipped 1 test on cuda (scripted.plain): no CUDA-capable"));
  const Outcome named = Scripted(both + " --device cuda", "SCRIPTED_GPU_INIT=100");
  EXPECT_EQ(named.status, 2);
  EXPECT_THAT(named.text, HasSubstr("--device cuda: no CUDA-capable"));
}

TEST(CudaDevice, AGpuThatCannotBeOpenedIsNoSkip) {
  const Outcome outcome = Scripted("-k 'relu/scripted.plain/*' -k 'relu/eigen/f32/*' --shape 4x8",
                                   "SCRIPTED_GPU_LOCK=/no/such/file");
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.text, HasSubstr("while opening the GPU"));
}

TEST(CudaDevice, ADriverThatCannotStartIsNoSkip) {
  // The system is not ready, the driver's parts differ in version, and an unknown error.
  for (const std::string error : {"802", "803", "999"}) {
    const Outcome outcome = Scripted("-k 'relu/scripted.plain/*' -k 'relu/eigen/f32/*' --shape 4x8",
                                     "SCRIPTED_GPU_INIT=" + error);
    EXPECT_EQ(outcome.status, 2);
    EXPECT_THAT(outcome.text, HasSubstr(error + ") while starting the driver"));
  }
}

TEST(CudaDevice, AnExclusiveGpuHasOneWorkerAtATime) {
  const TempFolder folder;
  const Outcome outcome = Scripted("-j8 --performance -k '*/scripted.plain/*' -k '*.joined/*'",
                                   "SCRIPTED_GPU_LOCK=" + ShellQuote(folder.Write("lock", "")));
  EXPECT_EQ(outcome.status, 0) << outcome.text;
}

TEST(CudaDevice, SanitizeStartsWorkersUnderTheSanitizer) {
  const TempFolder folder;
  const std::string script = folder.Write(
      "compute-sanitizer", "#!/bin/sh\necho \"$@\" >>\"$0.log\"\nshift $(($# - 1))\nexec \"$1\"\n");
  std::filesystem::permissions(script, std::filesystem::perms::owner_all);
  const Outcome outcome = Scripted("-k '*/scripted.plain/*' --shape 4x8 --sanitize",
                                   "PATH=" + ShellQuote(folder.path().string()));
  EXPECT_EQ(outcome.status, 0) << outcome.text;
  EXPECT_THAT(Split(Trim(Contents(script + ".log")), '\n'),
              testing::ElementsAre(testing::MatchesRegex("--tool memcheck .*/assay-worker")));
}

TEST(GpuTiming, KeepsLaunchLatencyOut) {
  static_assert(scripted::kLaunchNs > kKernelNs + kGapNs);
  const proto::Result result = Timed("plain");
  EXPECT_NEAR(result.timing().min_ns(), kKernelNs + kGapNs, 1);
  EXPECT_NEAR(result.timing().max_ns(), kKernelNs + kGapNs, 1);
  EXPECT_GE(result.timing().wall().median_ns(), result.timing().median_ns());
  EXPECT_EQ(result.timing().cache(), "hot");
  EXPECT_NEAR(result.timing().percent_of_peak(), 100 * 8000 / 2500e-9 / 1e12, 1e-3);
}

TEST(GpuTiming, FlushesTheCacheBeforeEachColdCall) {
  const proto::Timing timing = Timed("plain", "--cache cold").timing();
  EXPECT_NEAR(timing.min_ns(), 2 * kKernelNs + kGapNs, 1);
  EXPECT_NEAR(timing.max_ns(), 2 * kKernelNs + kGapNs, 1);
  EXPECT_EQ(timing.cache(), "cold");
  EXPECT_EQ(Scripted("--cache warm").status, 2);
}

TEST(GpuTiming, ReplaysAGraphWhereTheKernelAllowsIt) {
  const proto::Timing timing = Timed("plain", "--graph").timing();
  EXPECT_TRUE(timing.graph());
  EXPECT_NEAR(timing.median_ns(), kKernelNs, 1);
  const proto::Result waits = Timed("waits", "--graph");
  EXPECT_FALSE(waits.timing().graph());
  EXPECT_THAT(waits.notes(), Contains(HasSubstr("cannot be captured")));
  EXPECT_THAT(waits.notes(), Contains(HasSubstr("includes the host's")));
}

TEST(GpuTiming, DropsThrottledSamplesOrSaysThatAllWere) {
  const proto::Result some = Timed("plain", "", "SCRIPTED_GPU_THROTTLE=2");
  EXPECT_NEAR(some.timing().max_ns(), kKernelNs + kGapNs, 1);
  EXPECT_GE(some.timing().throttled_samples(), 4);
  EXPECT_THAT(some.notes(), testing::Not(Contains(HasSubstr("clocks down"))));
  const proto::Result all = Timed("plain", "", "SCRIPTED_GPU_THROTTLE=1");
  EXPECT_NEAR(all.timing().median_ns(), 2 * kKernelNs + kGapNs, 1);
  EXPECT_THAT(all.notes(), Contains(HasSubstr("clocks down")));
}

}  // namespace
}  // namespace assay::test
