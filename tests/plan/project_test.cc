#include "runner/base/files/npy.h"
#include "tests/plan/user_project.h"

namespace assay::test {
namespace {

using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

using ProjectFile = UserProject;

TEST_F(ProjectFile, IsFoundFromBelowAndNamesEverything) {
  Write("assay.txtpb", R"(plugins: ["moody.so"] goldens: "ci\\gold" skiplists: "ci/lists"
                          suites: "ci/suite.txtpb" case_set: 1 cpu_output_hashes: false)");
  Write("ci/suite.txtpb", "case { op: 'rms_norm' shape: '3x77' }");
  Write("ci/lists/a", "skip { test: '*/3x77' reason: 'r' }");
  where = root / "src";
  EXPECT_EQ(Assay("list"), 0) << text;
  EXPECT_THAT(text, HasSubstr("rms_norm/moody/f32/3x77  skip "));
  EXPECT_THAT(text, HasSubstr("rms_norm/moody/f32/128x768\n"));
  EXPECT_THAT(text, Not(HasSubstr("eigen")));
  EXPECT_EQ(Verdict("--update-goldens"), "0 PASS");
  EXPECT_TRUE(std::filesystem::exists(root / "ci/gold/cpu"));
  EXPECT_EQ(Verdict("--require-goldens --bitwise", "bits"), "0 PASS");

  // The setting is about the project's folder only.
  Verdict("--update-goldens --goldens other");
  EXPECT_EQ(Verdict("--goldens other --bitwise", "bits"), "1 REGRESSION BITS_CHANGED");
}

TEST_F(ProjectFile, MistakesHaveTheirLine) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"plugin: 'moody.so'", "unknown field `plugin`; did you mean `plugins`?"},
      {"plugins: 'mody.so'", "there is no plugin mody.so; did you mean `moody.so`?"},
      {"plugins: 'build\\a.so'", "the path \"build\\007.so\" has a control character"},
      {"skiplists: 'scr'", "there is no folder scr; did you mean `src`?"},
      {"goldens: 'moody.so'", "moody.so is no folder"},
      {"goldens: ''", "expected a path"},
      {"case_set: 99", "the newest case set of this assay is"},
      {"case_set: 0", "case sets start at 1"},
      {"version: 2", "this file has format version 2"},
  };
  for (const auto& [line, refusal] : cases) {
    Write("assay.txtpb", "\n" + line);
    EXPECT_EQ(Assay("list"), 2);
    EXPECT_THAT(text, HasSubstr("assay.txtpb:2: " + refusal));
  }
}

class Suite : public UserProject {
 public:
  Suite() {
    WriteNpy(root / "data/x é.npy", std::vector<int64_t>{2, 2}, std::vector<double>{3, 4, 0, 1});
    WriteNpy(root / "data/gain.npy", std::vector<int64_t>{2}, std::vector<double>{1, 2});
  }

  int Run(const std::string& suite, const std::string& arguments) {
    Write("data/suite.txtpb", suite);
    return Assay(arguments + " --suite data/suite.txtpb");
  }
};

TEST_F(Suite, ReplacesTheStandardCases) {
  EXPECT_EQ(
      Run("case { op: 'RMS_norm' shape: '(3, 8)' attributes: 'epsilon = 1e-3' recipe: 'offset' }\n"
          "case { op: 'rms_norm' input { name: 'gain' shape: '5' } input { name: 'x' shape: '2x5' "
          "} }\n"
          "case { op: 'gelu' shape: '4x4' }",
          "list"),
      0);
  EXPECT_THAT(text, StartsWith("rms_norm/moody/f32/3x8-epsilon=0.001-offset\n"
                               "rms_norm/moody/f32/2x5-x=2x5-gain=5\ncpu: "));
}

TEST_F(Suite, CapturedInputsReachTheKernel) {
  ASSERT_EQ(Run("case { op: 'rms_norm' attributes: 'epsilon=3.5' input { name: 'gain' file: "
                "'gain.npy' } input { name: 'x' file: 'x é.npy' } }",
                "--accuracy --json r.json"),
            0)
      << text;
  const std::string id = ReadResults(root / "r.json").results(0).id();
  EXPECT_THAT(id, StartsWith("rms_norm/moody/f32/2x2-epsilon=3.5-x=npy"));
  ASSERT_EQ(Assay("--accuracy --suite data/suite.txtpb --dump dump -k " + ShellQuote(id)), 0);
  std::vector<double> y(4);
  for (const auto& entry : std::filesystem::recursive_directory_iterator(root / "dump")) {
    if (entry.path().filename() == "y.npy") ReadNpy(entry.path(), y);
  }
  EXPECT_THAT(y, testing::ElementsAre(0.75, 2, 0, 1));
}

TEST_F(Suite, MistakesHaveTheirLine) {
  std::string bits = Contents(root / "data/gain.npy");
  bits.replace(bits.find("f8"), 2, "i2").resize(bits.size() - 12);
  Write("data/bits.npy", bits);
  const std::string rms = "op: 'rms_norm' shape: '2x2' ";
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"op: 'rmsnorm' shape: '2x2'", "did you mean `rms_norm`?"},
      {"op: 'rms_norm'", "has no shape"},
      {"op: 'rms_norm' shape: '1,024x768'", "found `1,024x768`"},
      {rms + "attributes: 'epsilom=1'", "did you mean `epsilon`?"},
      {rms + "attributes: 'epsilon=0,5'", "found `0,5`"},
      {rms + "input { name: 'gain' file: 'gian.npy' }", "did you mean `gain.npy`?"},
      {rms + "input { name: 'gian' file: 'gain.npy' }", "did you mean `gain`?"},
      {rms + "input { name: 'gain' file: 'suite.txtpb' }", "expected a .npy file"},
      {rms + "input { name: 'gain' file: 'bits.npy' }", "may be the bits of bf16"},
      {rms + "input { name: 'x' } input { name: 'x' }", "given twice"},
      {"op: 'rms_norm' input { name: 'x' file: 'x é.npy' }", "a file for the input `gain`"},
  };
  for (const auto& [fields, refusal] : cases) {
    EXPECT_EQ(Run("\ncase { " + fields + " }", "--accuracy"), 2) << fields;
    EXPECT_THAT(text, AllOf(StartsWith("assay: data/suite.txtpb:2: "), HasSubstr(refusal)));
  }
}

}  // namespace
}  // namespace assay::test
