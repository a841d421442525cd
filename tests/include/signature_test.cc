// A wrong signature is one short compile error that says what was expected.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <regex>

#include "runner/base/text.h"
#include "tests/support/cli.h"

namespace assay::test {
namespace {

constexpr size_t kLinesOfAScreen = 24;

struct Mistake {
  std::string code;
  std::string expected;
};

// Each kind of mistake, as a statement within ASSAY_PLUGIN.
std::vector<Mistake> Mistakes() {
  const auto kernel = [](const std::string& parameters) {
    return "registry.Add(\"k\", [](" + parameters + ") { return Ok(); });";
  };
  return {
      {"registry.Add(\"k\", [](Cpu&, const Gelu&, In<float>, Out<float>) {});",
       "to return assay::Status"},
      {kernel("const Gelu&, In<float>, Out<float>"), "as the first parameter"},
      {kernel("Cpu&, In<float>, Out<float>"), "as the second parameter"},
      {kernel("Cpu&, const Gelu&, const float*, float*"), "assay::Out<T> for each operand"},
      {kernel("Cpu&, const Gelu&, In<double>, Out<double>"), "elements of float"},
      {kernel("Cpu&, const Gelu&, Out<float>, In<float>"), "before the first assay::Out<T>"},
      {kernel("Cpu&, const RmsNorm&, In<float>, Out<float>"), "for each of the op's inputs"},
      {kernel("Cuda&, const Gelu&, In<f16>, Out<f16>, Out<f16>"), "for each of the op's inputs"},
      {kernel("Cpu&, const Gelu&, auto, auto"), "a kernel like"},
      {"registry.Add<Unprepared>(\"k\");", "Prepare(assay::Planner&, ...)"},
      {"registry.Add<Misprepared>(\"k\");", "Prepare(assay::Planner&, ...)"},
      {"registry.AddOp<Unreferenced>();", "void Reference(assay::RefIn"},
      {"registry.AddOp<Misattributed>();", "an attribute must be"},
  };
}

constexpr const char* kPreamble = R"(
#include <assay/plugin.h>
using namespace assay;
struct Unprepared { Status Run(Cpu&, const Gelu&, In<float>, Out<float>); };
struct Misprepared : Unprepared { Status Prepare(Cpu&, const Gelu&, In<float>, Out<float>); };
struct Unreferenced : Relu { void Reference(RefIn) const; };
struct Misattributed : Relu {
  void Reference(RefIn, RefOut) const;
  const char* mode = "";
  template <class Visit> void Attributes(Visit& visit) { visit("mode", mode); }
};
)";

struct Toolchain {
  std::string program;
  std::string flags;
};

void PrintTo(const Toolchain& toolchain, std::ostream* out) { *out << toolchain.program; }

class Compilers : public testing::TestWithParam<Toolchain> {
 protected:
  // nvcc is often not on the PATH.
  static Outcome Run(const std::string& command) {
    return Shell("PATH=$PATH:/usr/local/cuda/bin LC_ALL=C; export LC_ALL; " + command);
  }
  static Outcome Compile(const std::string& file) {
    return Run(GetParam().program + " -std=c++17 " + GetParam().flags + " -I " +
               ShellQuote((SourceFolder() / "include").string()) + " " + ShellQuote(file));
  }
  void SetUp() override {
    if (Run("command -v " + GetParam().program).status != 0) {
      GTEST_SKIP() << GetParam().program << " is not installed";
    }
  }
};

// All the mistakes share one file, since nearly all of the time goes to the standard headers.
TEST_P(Compilers, GiveOneShortErrorForEachMistake) {
  const std::vector<Mistake> mistakes = Mistakes();
  std::string source = std::string(kPreamble) + "ASSAY_PLUGIN(registry) {\n";
  std::vector<testing::Matcher<std::string>> expected;
  for (const Mistake& mistake : mistakes) {
    source += mistake.code + "\n";
    expected.emplace_back(testing::HasSubstr(mistake.expected));
  }
  const TempFolder folder;
  const Outcome outcome = Compile(folder.Write("mistakes.cc", source + "}\n"));
  EXPECT_NE(outcome.status, 0);

  const std::vector<std::string> lines = Split(outcome.text, '\n');
  const std::regex error(": error( #[0-9]+)?: ");
  std::vector<std::string> errors;
  for (const std::string& line : lines) {
    if (std::regex_search(line, error)) errors.push_back(line);
  }
  EXPECT_THAT(errors, testing::UnorderedElementsAreArray(expected)) << outcome.text;
  EXPECT_LE(lines.size(), kLinesOfAScreen * mistakes.size()) << outcome.text;
}

TEST_P(Compilers, AcceptAnExampleWithoutAWord) {
  const Outcome outcome = Compile(SourceFolder() / "examples" / "int4_matmul.cc");
  EXPECT_EQ(outcome.status, 0);
  EXPECT_EQ(outcome.text, "");
}

INSTANTIATE_TEST_SUITE_P(Installed, Compilers,
                         testing::Values(Toolchain{"g++", "-fsyntax-only -Wall -Wextra"},
                                         Toolchain{"clang++", "-fsyntax-only -Wall -Wextra"},
                                         Toolchain{"nvcc", "-x cu -c"}),
                         [](const auto& run) {
                           return std::regex_replace(run.param.program, std::regex("\\+"), "x");
                         });

TEST(Abi, IsPlainC) {
  const Outcome outcome =
      Shell(ShellQuote(Compiler()) + " -x c -std=c99 -Wpedantic -fsyntax-only " +
            ShellQuote((SourceFolder() / "include/assay/abi.h").string()));
  EXPECT_EQ(outcome.status, 0);
  EXPECT_EQ(outcome.text, "");
}

}  // namespace
}  // namespace assay::test
