#include <gmock/gmock.h>

#include <filesystem>

#include "runner/base/text.h"
#include "tests/support/cli.h"

namespace assay::test {
namespace {

using testing::HasSubstr;
using testing::Not;

TEST(Bundle, RunsFromAnotherFolderOnItsOwnLibraries) {
  const TempFolder folder;
  const std::string here = "cd " + ShellQuote(folder.path().string()) + " && ";
  const Outcome packed = Shell(here + ShellQuote((SourceFolder() / "tools/bundle").string()) +
                               " --from " + ShellQuote(BuildFolder().string()) + " b.tar.gz");
  if (packed.text.find("has no CUDA kernels") != std::string::npos ||
      packed.text.find("expected a build for") != std::string::npos) {
    GTEST_SKIP() << "this build is not one to bundle: " << packed.text;
  }
  ASSERT_EQ(packed.status, 0) << packed.text;
  ASSERT_EQ(Shell(here + "tar xf b.tar.gz && mv assay 'moved away'").status, 0);
  EXPECT_FALSE(std::filesystem::exists(folder / "moved away/lib/assay/plugins/onednn.so"));
  EXPECT_EQ(Shell(here + "find . -type l").text, "");
  for (const std::string file : {"tests/gpu/checks.py", "share/assay/python/assay/_send/stream.py"})
    EXPECT_TRUE(std::filesystem::exists(folder / ("moved away/" + file))) << file;

  const Outcome run = Shell(here +
                            "LD_DEBUG=libs LD_DEBUG_OUTPUT=loaded 'moved away/bin/assay' "
                            "--accuracy --device cuda-sim -k 'gelu/*/4x128'");
  EXPECT_EQ(run.status, 0) << run.text;
  const std::string loaded = Shell(here + "grep -h 'calling init' loaded.*").text;
  EXPECT_THAT(loaded, HasSubstr("libprotobuf"));
  EXPECT_THAT(loaded, Not(HasSubstr(BuildFolder().string())));
  for (const std::string& line : Split(Trim(loaded), '\n')) {
    if (line.find("moved away/") != std::string::npos) continue;
    EXPECT_THAT(line,
                testing::ContainsRegex("/(ld-linux|lib(c|m|dl|rt|pthread|stdc..|gcc_s)\\.so)"));
  }

  // Both sides of a comparison load the bundle's libraries, which is no reason for doubt.
  const Outcome compared =
      Shell(here +
            "cp 'moved away/examples/rms_norm_cuda-sim.so' old.so && 'moved away/bin/assay' "
            "--accuracy --device cuda-sim --shape 4x128 "
            "--plugin 'moved away/examples/rms_norm_cuda-sim.so' --baseline old.so");
  EXPECT_EQ(compared.status, 0) << compared.text;
  EXPECT_THAT(compared.text, Not(HasSubstr("doubtful")));

  // With the GPUs hidden, these hold on any machine.
  const Outcome tests = Shell(here +
                              "CUDA_VISIBLE_DEVICES= 'moved away/tests/gpu_test' "
                              "--gtest_filter='OnGpu.FloatAtomicsAreFlaky'");
  EXPECT_EQ(tests.status, 0) << tests.text;
  EXPECT_THAT(tests.text, HasSubstr("--device cuda: "));
  const Outcome check = Shell(here + "CUDA_VISIBLE_DEVICES= 'moved away/tools/gpu-check' out.tgz");
  EXPECT_EQ(check.status, 2) << check.text;
  EXPECT_THAT(Shell(here + "tar xOf out.tgz gpu-check/summary.txt").text,
              HasSubstr("--device cuda: "));
}

}  // namespace
}  // namespace assay::test
