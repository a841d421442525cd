// The runner's checks on a GPU, against the scripted one.
#include <gmock/gmock.h>

#include <filesystem>

#include "tests/device/scripted_run.h"

namespace assay::test {
namespace {

using testing::HasSubstr;

TEST(CudaDevice, IdentifiesItself) {
  const Outcome outcome = Scripted("-k '*/scripted.plain/*' --case-set 1");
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
  const Outcome outcome = Scripted("-k 'relu/scripted.*' --shape 4x250 --shape 3x7 -j1");
  for (const std::string shape : {"4x250", "3x7"}) {
    const auto of = [&](const char* name) { return outcome.Only("*." + (name + ("/*/" + shape))); };
    for (const char* name : {"plain", "joined", "waits", "waits_for_both", "declared",
                             "clears_joined", "accumulates"}) {
      EXPECT_EQ(of(name).verdict(), proto::PASS) << of(name).message();
    }
    for (const char* name :
         {"default_stream", "unforked", "unjoined", "reads_early", "clears_early", "clears_scratch",
          "clears_ahead", "clears_ahead_in_place", "waits_then_default", "slow_then_default"}) {
      EXPECT_THAT(of(name).message(), HasSubstr("the trait default_stream")) << name;
      EXPECT_EQ(of(name).cause(), proto::WRONG_STREAM) << name;
    }
    EXPECT_THAT(of("unforked").message(), HasSubstr("before its inputs had arrived"));
    EXPECT_THAT(of("unjoined").message(), HasSubstr("after its stream had finished"));
    EXPECT_EQ(of("illegal").cause(), proto::DEVICE_ERROR);
    EXPECT_THAT(of("illegal").message(), HasSubstr("illegal memory access"));
  }
}

TEST(CudaDevice, CallsInARowGetTheSameInputsInPlace) {
  const Outcome outcome = Scripted("-k '*.adds_in_place/*' --shape 4x250");
  EXPECT_EQ(outcome.Only().verdict(), proto::PASS) << outcome.text;
}

TEST(CudaDevice, ChecksTheStreamsOfLargeCasesWithAndWithoutRoomForWholeCopies) {
  for (const char* memory : {"", "SCRIPTED_GPU_BYTES=120000000"}) {
    const Outcome outcome =
        Scripted("--shape 4100x1031 -k '*.plain/*' -k '*.unforked/*' -k '*.unjoined/*'", memory);
    EXPECT_EQ(outcome.Only("*.plain/*").verdict(), proto::PASS) << outcome.text;
    EXPECT_EQ(outcome.Only("*.unforked/*").cause(), proto::WRONG_STREAM);
    EXPECT_EQ(outcome.Only("*.unjoined/*").cause(), proto::WRONG_STREAM);
  }
}

TEST(CudaDevice, FindsDefaultStreamWorkThatOnlyTheFirstCallDoesIfCodeIsLoadedEagerly) {
  const Outcome outcome =
      Scripted("--shape 4x8 -k '*.uploads_once/*'", "CUDA_MODULE_LOADING=EAGER");
  EXPECT_EQ(outcome.Only().verdict(), proto::FAIL);
}

TEST(CudaDevice, FindsWrongStreamsInANewWorkerWhateverTheEnvironment) {
  for (const char* variables :
       {"", "CUDA_LAUNCH_BLOCKING=1", "SCRIPTED_GPU_SHARED=1", "CUDA_DEVICE_MAX_CONNECTIONS=1"}) {
    for (const std::string name : {"clears_early", "declared_unforked", "waits_then_default"}) {
      const Outcome outcome = Scripted("--shape 4x8 -k '*." + name + "/*'", variables);
      EXPECT_EQ(outcome.Only().cause(), proto::WRONG_STREAM) << variables << outcome.text;
    }
    EXPECT_EQ(Scripted("--shape 4x8 -k '*.clears_joined/*'", variables).status, 0) << variables;
  }
}

TEST(CudaDevice, ASlowStartDoesNotCountAgainstATestsTimeout) {
  const Outcome outcome =
      Scripted("--shape 4x8 -k '*.plain/*' --timeout 2", "SCRIPTED_GPU_START_MS=2200");
  EXPECT_EQ(outcome.Only().verdict(), proto::PASS) << outcome.text;
}

TEST(CudaDevice, AFaultInEverySecondCallIsSeenAndIsNotTheStreams) {
  EXPECT_EQ(Scripted("--shape 4x8 -k '*/alternates/*'").Only().cause(), proto::MISMATCH);
}

TEST(CudaDevice, IndicesThatAreReadTooEarlyAreNoDeviceError) {
  const Outcome outcome = Scripted("-k 'embedding/scripted.reads_early/*' --shape 5x9x8");
  EXPECT_EQ(outcome.Only().cause(), proto::WRONG_STREAM) << outcome.text;
}

TEST(CudaDevice, AWrongKernelKeepsItsWorkerOnceAFreshOneHasConfirmedIt) {
  const TempFolder folder;
  std::string shapes;
  for (int width = 2; width < 32; ++width) shapes += " --shape 2x" + std::to_string(width);
  const Outcome outcome = Scripted("-j1 --no-diagnosis -k '*/odd.wrong/*'" + shapes,
                                   "SCRIPTED_GPU_COSTS=" + ShellQuote(folder / "costs"));
  ASSERT_EQ(outcome.results.results_size(), 30);
  for (const proto::Result& result : outcome.results.results()) {
    const bool odd = std::stoi(result.case_name().substr(2)) % 2 == 1;
    EXPECT_EQ(result.cause(), odd ? proto::MISMATCH : proto::NONE) << result.id();
  }
  // One identifies the GPU, one meets the first failure, and one confirms it.
  EXPECT_EQ(TotalCost(folder / "costs", "start"), 3);
}

TEST(CudaDevice, SmallTestsOpenTheGpuThreeTimes) {
  const TempFolder folder;
  const Outcome outcome = Scripted("-k '*/scripted.plain/*' --quick -x '*_value*' -x '*after*'",
                                   "SCRIPTED_GPU_COSTS=" + ShellQuote(folder / "costs"));
  ASSERT_EQ(outcome.status, 0) << outcome.text;
  // To identify it, to learn what the kernel declines, and to check.
  EXPECT_EQ(TotalCost(folder / "costs", "start"), 3);
}

TEST(CudaDevice, TestsOfStateGetWorkersWithFewQueuesAndLeaveTheUsualOneAlive) {
  const TempFolder folder;
  const Outcome outcome = Scripted("-k 'relu/scripted.plain/f32/*' --quick",
                                   "SCRIPTED_GPU_COSTS=" + ShellQuote(folder / "costs"));
  ASSERT_EQ(outcome.status, 0) << outcome.text;
  const auto probes = static_cast<double>(outcome.Matching("*_value*").size() +
                                          outcome.Matching("*after=*").size());
  ASSERT_GT(probes, 1);
  EXPECT_EQ(TotalCost(folder / "costs", "start"), 3 + probes);
  EXPECT_EQ(TotalCost(folder / "costs", "queues"), 8 + 8 + 32 + 4 * probes);
}

TEST(CudaDevice, ARightKernelIsNotAccusedForTheWrongOneWhoseWorkerWasKept) {
  const Outcome outcome =
      Scripted("-j1 -k '*/odd.v*' --shape 2x3 --shape 2x5 --shape 2x13 --shape 2x8");
  for (const proto::Result& victim : outcome.Matching("*/odd.victim/*"))
    EXPECT_EQ(victim.verdict(), proto::PASS) << victim.message();
  EXPECT_EQ(outcome.Only("*/odd.vandal/*/2x13").verdict(), proto::FAIL);
  EXPECT_EQ(outcome.Only("*/odd.vandal/*/2x8").verdict(), proto::PASS);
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
  const Outcome outcome =
      Scripted("-j8 --performance --case-set 1 -k '*/scripted.plain/*' -k '*.joined/*'",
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
  EXPECT_THAT(
      Split(Trim(Contents(script + ".log")), '\n'),
      testing::AllOf(testing::SizeIs(2),  // The first asks whether it takes the GPU.
                     testing::Each(testing::MatchesRegex("--tool memcheck .*/assay-worker"))));
}

TEST(CudaDevice, ASanitizerThatRefusesTheGpuFailsNoKernel) {
  const TempFolder folder;
  const std::string script = folder.Write("compute-sanitizer",
                                          "#!/bin/sh\necho Device not supported\nshift $(($# - "
                                          "1))\nSCRIPTED_GPU_INIT=999 exec \"$1\"\n");
  std::filesystem::permissions(script, std::filesystem::perms::owner_all);
  const Outcome outcome = Scripted("-k '*/scripted.plain/*' --shape 4x8 --sanitize",
                                   "PATH=" + ShellQuote(folder.path().string()));
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.text, HasSubstr("compute-sanitizer cannot use this GPU"));
  EXPECT_THAT(outcome.text, HasSubstr("Device not supported"));
}

}  // namespace
}  // namespace assay::test
