#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "runner/base/text.h"
#include "tests/support/cli.h"

namespace assay::test {
namespace {

using testing::HasSubstr;
using testing::Not;

constexpr const char* kOneTest = "--accuracy -k 'gelu/eigen/f32/*' --shape 2x8 ";

TEST(Usage, EachMistakeEndsWithStatusTwoAndItsCause) {
  for (const auto& [arguments, message] : {
           std::pair{"", "expected --accuracy, --performance or both"},
           {"--acuracy", "did you mean `--accuracy`?"},
           {"--accuracy acme.so", "put --plugin before it"},
           {"--accuracy -j 0", "-j: expected 1 to 256, found 0"},
           {"--accuracy --repeat 1", "--repeat: expected 2 to 1000000, found 1"},
           {"skiplist", "expected `check` or `add`"},
           {"skiplist add r.json", "--reason is required"},
           {"skiplist check --json r.json", "writes no report"},
           {"init new --json r.json", "writes no report"},
           {"--accuracy --seed=-1", "--seed"},
           {"--accuracy --device gpu", "expected cpu, cuda or cuda-sim"},
           {"--accuracy --dtype f17", "found `f17`"},
           {"--accuracy -k softmax", "try -k 'softmax/*'"},
           {"--accuracy -k 'sofmax/*'", "did you mean `softmax`?"},
           {"--accuracy -x '*'", "no test is selected"},
           {"--accuracy -k 'matmul/*' --shape 8x8", "MxNxK"},
           {"--accuracy -k 'gelu/*' --shape 8x-8", "negative"},
           {"--accuracy -k 'gelu/*' --shape 8x8-ofset", "did you mean `offset`?"},
           {"--accuracy -k 'gelu/*' --shape 4000000000x4000000000", "the limit is 2^36 elements"},
           {"--accuracy -k 'gelu/*' --shape 260000x260000", "of memory with its reference"},
           {"--accuracy --json /proc/no/results.json", "/proc/no"},
           {"--accuracy --skiplists absent", "absent"},
       }) {
    const Outcome run = Shell(AssayProgram() + " " + arguments);
    EXPECT_EQ(run.status, 2) << arguments;
    EXPECT_THAT(run.text, HasSubstr(message)) << arguments;
    EXPECT_THAT(run.text, Not(HasSubstr("Checking"))) << arguments;
  }
}

TEST(Usage, ResultsNeverOverwriteAPlugin) {
  const Outcome run = Shell("cp " + ShellQuote(TestPlugin("erratic")) + " a.so; " + AssayProgram() +
                            " --accuracy --plugin a.so --json ./a.so");
  EXPECT_EQ(run.status, 2);
  EXPECT_THAT(run.text, HasSubstr("--json would overwrite a.so"));
}

TEST(Usage, AMisspeltGoldensFolderIsPointedOut) {
  EXPECT_THAT(Assay(std::string(kOneTest) + "--goldens goldnes").text,
              HasSubstr("--goldens goldnes does not exist"));
}

TEST(Usage, ANamedDeviceMustBeThere) {
  const Outcome run =
      Shell("CUDA_VISIBLE_DEVICES= " + AssayProgram() + " --accuracy --device cuda");
  EXPECT_EQ(run.status, 2);
  EXPECT_THAT(run.text, HasSubstr("--device cuda: "));
}

TEST(Usage, HelpHasExamples) {
  const Outcome run = Assay("--help");
  EXPECT_EQ(run.status, 0);
  EXPECT_THAT(run.text, HasSubstr("assay --accuracy --plugin acme.so"));
}

TEST(Usage, ListPrintsTheIdsThatARunWouldHave) {
  const std::string selection = "--device cpu -k 'gelu/eigen/*' -x '*-nan' --dtype Float16";
  std::vector<std::string> ids;
  for (const proto::Result& result : Assay("--accuracy " + selection).Matching("gelu/eigen/f16/*"))
    ids.push_back(result.id());
  const std::string listed = Shell(AssayProgram() + " list " + selection + " 2>/dev/null").text;
  EXPECT_GT(ids.size(), 10);
  EXPECT_EQ(Split(Trim(listed), '\n'), ids);
  EXPECT_THAT(Shell(AssayProgram() + " list --ops").text,
              HasSubstr("gemm(a, b, [bias]) -> y\n  shape       MxNxK"));
}

TEST(Usage, PatternsTakeTheSpellingsThatSkipListsTake) {
  const auto list = [](const std::string& flags) {
    return Shell(AssayProgram() + " list --device cpu --shape 2x8 " + flags).text;
  };
  const std::string kept = list("-k 'GELU/eigen/Float16/*'");
  EXPECT_THAT(kept, HasSubstr("gelu/eigen/f16/2x8"));
  EXPECT_THAT(kept, Not(HasSubstr("/bf16/")));
  const std::string rest = list("-k 'gelu/eigen/*' -x '*/fp16/*'");
  EXPECT_THAT(rest, HasSubstr("gelu/eigen/bf16/2x8"));
  EXPECT_THAT(rest, Not(HasSubstr("/f16/")));
}

TEST(Output, TheResultFileHasTheContractsFields) {
  const Outcome run = Shell(AssayProgram() + " --performance --json - " + kOneTest + "2>/dev/null");
  for (const char* field : {"schema_version\":1",
                            "environments",
                            "results",
                            "id",
                            "op",
                            "kernel",
                            "dtype",
                            "device",
                            "verdict\":\"PASS",
                            "fails_run\":false",
                            "cause",
                            "message",
                            "repro",
                            "config",
                            "accuracy",
                            "output_hash",
                            "outputs",
                            "error",
                            "timing",
                            "median_ns"}) {
    EXPECT_THAT(run.text, HasSubstr(std::string("\"") + field));
  }
  EXPECT_TRUE(run.text.starts_with("{") && run.text.ends_with("}\n"));
}

TEST(Output, ColourNeedsATerminalAndRespectsNoColor) {
  const std::string command = AssayProgram() + " " + kOneTest;
  const std::string on_terminal =
      " TERM=xterm script -qec " + ShellQuote(command) + " /dev/null </dev/null";
  EXPECT_THAT(Shell(command).text, Not(HasSubstr("\033")));
  EXPECT_THAT(Shell("NO_COLOR=" + on_terminal).text, HasSubstr("\033[32m1 passed"));
  EXPECT_THAT(Shell("NO_COLOR=1" + on_terminal).text, HasSubstr("\n1 passed"));
}

// Builds the README's plugin with its one compiler line, after replacing `from` with `to`.
Outcome CheckExample(const std::string& from, const std::string& to) {
  const TempFolder folder;
  std::string source = Contents(SourceFolder() / "examples" / "rms_norm.cc");
  source.replace(source.find(from), from.size(), to);
  const std::string plugin = ShellQuote(folder / "my acmé.so");
  const Outcome built =
      Shell(Compiler() + " -std=c++17 -O2 -falign-functions=64 -falign-loops=64 -shared -fPIC -I " +
            ShellQuote((SourceFolder() / "include").string()) + " " +
            folder.Write("acme.cc", source) + " -o " + plugin);
  EXPECT_EQ(built.status, 0) << built.text;
  Outcome run = Assay("--accuracy --plugin " + plugin);
  for (const proto::Result& result : run.Matching("*/4x128"))
    EXPECT_EQ(Shell(result.repro()).status, run.status);
  return run;
}

TEST(FirstPlugin, Passes) {
  const Outcome run = CheckExample("epsilon", "epsilon");
  EXPECT_EQ(run.status, 0) << run.text;
  EXPECT_EQ(run.Matching("rms_norm/acme.fast/f32/*").size(), run.results.results_size());
  EXPECT_THAT(run.text, testing::ContainsRegex("acme.fast  [0-9]+ passed, [0-9]+ declined"));
}

TEST(FirstPlugin, WithAFaultShowsTheWorstElement) {
  const Outcome run = CheckExample("i < width; ++i) squares", "i < width - 1; ++i) squares");
  EXPECT_EQ(run.status, 1);
  EXPECT_THAT(run.text,
              testing::ContainsRegex(
                  "worst at \\[[0-9]+, [0-9]+\\]: got [-0-9.]+, expected [-0-9.]+, limit [0-9]"));
}

}  // namespace

}  // namespace assay::test
