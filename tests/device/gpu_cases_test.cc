// The cases that only GPUs get.
#include <gmock/gmock.h>

#include "tests/device/scripted_run.h"

namespace assay::test {
namespace {

using testing::HasSubstr;
using testing::Not;

TEST(GpuCases, AreForGpusAndCaseSetTwo) {
  const std::string list =
      AssayProgram() + " list --plugin " + ShellQuote(TestPlugin("scripted")) + " --device ";
  EXPECT_THAT(Shell(list + "cuda").text, HasSubstr("relu/scripted.plain/f32/8192x3136"));
  EXPECT_THAT(Shell(list + "cuda --case-set 1").text, Not(HasSubstr("8192x3136")));
  for (const std::string device : {"cpu", "cuda-sim"}) {
    const std::string text = Shell(AssayProgram() + " list -k 'relu/*' --device " + device).text;
    EXPECT_THAT(text, HasSubstr("/f32/64x3136"));
    EXPECT_THAT(text, Not(HasSubstr("8192x3136")));
  }
}

TEST(GpuCases, DoNotHideTheSameShapeInAProjectsSuite) {
  const TempFolder folder;
  folder.Write("mine.txtpb", R"(case { op: "relu" shape: "8192x3136" })");
  folder.Write("assay.txtpb", R"(suites: "mine.txtpb")");
  const Outcome outcome = Shell("cd " + ShellQuote(folder.path().string()) + " && " +
                                AssayProgram() + " list -k 'relu/eigen/f32/*'");
  EXPECT_THAT(outcome.text, HasSubstr("relu/eigen/f32/8192x3136"));
}

TEST(GpuCases, NeedNoGoldenFromAKernelWhoseGoldensAreOlder) {
  const TempFolder folder;
  const std::string flags = "--goldens " + ShellQuote(folder.path().string()) + " -k '*.plain/f32/";
  const std::string large = flags + "8192x3136' --require-goldens";
  EXPECT_EQ(Scripted(large).Only().cause(), proto::NO_GOLDEN);

  ASSERT_EQ(Scripted(flags + "4x128' --update-goldens").status, 0);
  const std::string file = "cuda/sm_90/scripted.plain/relu.txtpb";
  const std::string older = Contents(folder / file);
  const proto::Result excused = Scripted(large).Only();
  EXPECT_EQ(excused.verdict(), proto::PASS);
  EXPECT_THAT(excused.notes(), testing::Contains(HasSubstr("older than case set 2")));
  EXPECT_EQ(Scripted(flags + "4x256' --require-goldens").Only().cause(), proto::NO_GOLDEN);

  ASSERT_EQ(Scripted(flags + "8192x3136' --update-goldens").status, 0);
  EXPECT_THAT(Contents(folder / file), HasSubstr("case_set: 2\n"));
  folder.Write(file, older + "case_set: 2\n");
  EXPECT_EQ(Scripted(large).Only().cause(), proto::NO_GOLDEN);
}

}  // namespace
}  // namespace assay::test
