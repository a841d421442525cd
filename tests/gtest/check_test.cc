#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <set>

#include "assay/gtest.h"
#include "runner/base/text.h"
#include "tests/support/cli.h"
#include "tests/support/relu.h"

namespace assay::test {
namespace {

using testing::HasSubstr;

TEST(Check, PassesARightKernelInOneLine) { EXPECT_TRUE(Check("acme", PlainRelu)); }

TEST(Check, TellsTheCallsOfOneTestApart) {
  for (const float shift : {0.0F, 1.0F, 0.0F}) {
    const auto fill = [&](Registry& registry) {
      AddRelu(registry, "acme", [&](In<float> /*x*/, Out<float> y) {
        y.data()[0] += shift;
        return Ok();
      });
    };
    EXPECT_EQ(static_cast<bool>(Check(fill, {"--shape", "2x8"})), shift == 0);
  }
}

TEST(Check, SurvivesACrash) {
  const auto crash = [](Cpu& /*cpu*/, const Relu& /*op*/, In<float> /*x*/,
                        Out<float> /*y*/) -> Status { std::abort(); };
  const testing::AssertionResult result = Check("acme", crash, {}, {"--shape", "2x8"});
  EXPECT_FALSE(result);
  EXPECT_THAT(result.message(), HasSubstr("SIGABRT"));
}

TEST(Check, FailsWhenNothingIsSelected) {
  EXPECT_FALSE(Check("acme", PlainRelu, {}, {"-k", "gelu/*"}));
}

Outcome Suite(const std::string& arguments) {
  return Shell(ShellQuote((BuildFolder() / "tests" / "assay_suite").string()) + " " + arguments);
}

TEST(RegisterTests, GivesEachTestTheCommandLinesVerdict) {
  const std::string flags =
      Checking("unruly") + "--shape 2x8-tiny --shape 2x13 -k '*/aborts/*' -k '*/throws/*' ";
  const Outcome all = Suite(flags);
  EXPECT_EQ(all.status, 1);
  EXPECT_THAT(all.text, HasSubstr("[       OK ] relu.aborts/f32/2x8~tiny"));
  EXPECT_THAT(all.text, HasSubstr("[  FAILED  ] relu.aborts/f32/2x13"));
  EXPECT_THAT(all.text, HasSubstr("out of luck"));
  EXPECT_EQ(Suite(flags + "--gtest_filter='*2x8*' --gtest_repeat=2").status, 0);
}

TEST(RegisterTests, NamesEachTestOfTheCatalogueOnceAndRunsAnyOfThem) {
  std::set<std::string> names;
  std::string suite;
  for (const std::string& line : Split(Suite("--device cpu --gtest_list_tests").text, '\n')) {
    if (line.starts_with("  ")) names.insert(suite + line.substr(2));
    if (line.ends_with('.')) suite = line;
  }
  const Outcome listed = Shell(AssayProgram() + " list --device cpu 2>/dev/null");
  EXPECT_EQ(std::ssize(names), std::ranges::count(listed.text, '\n'));
  const Outcome some = Suite("--device cpu --gtest_filter='softmax.*/f32/3*:relu.*/bf16/1*'");
  EXPECT_EQ(some.status, 0) << some.text;
  EXPECT_THAT(some.text, HasSubstr("[       OK ] softmax.fused/f32/3"));
  EXPECT_THAT(some.text, HasSubstr("[       OK ] relu.eigen/bf16/1"));
}

TEST(RegisterTests, BadFlagsAndRunsOfSkipsAloneFail) {
  EXPECT_THAT(Suite("-k 'absent/*'").text, HasSubstr("[  FAILED  ] assay.plan"));
  EXPECT_EQ(Suite(Checking("erratic") + "-k '*/lacks_library/*'").status, 1);
}

TEST(Check, OwesEachKernelAndEachPattern) {
  const auto fill = [](Registry& registry) {
    registry.Add("acme", PlainRelu);
    AddRelu(registry, "picky", [](In<float> /*x*/, Out<float> /*y*/) { return Unsupported("no"); });
  };
  EXPECT_THAT(Check(fill, {"--shape", "2x8"}).message(), HasSubstr("DECLINED_ALL"));
  std::vector<std::string> flags = {"--shape", "2x8", "-k", "*/acme/*", "-k", "*/acne/*"};
  EXPECT_TRUE(Check(fill, flags));
  flags.emplace_back("--strict");
  EXPECT_FALSE(Check(fill, flags));
}

TEST(RegisterTests, FailsOnAGapAsTheCommandLineDoes) {
  const std::string flags = "--shape 2x8 -k 'relu/eigen/*' -k '*/acne/*' ";
  EXPECT_EQ(Suite(flags).status, 0);
  const Outcome strict = Suite(flags + "--strict");
  EXPECT_EQ(strict.status, 1);
  EXPECT_THAT(strict.text, HasSubstr("unchecked: -k '*/acne/*'"));
  EXPECT_EQ(Suite(flags + "--plugin " + ShellQuote(TestPlugin("erratic"))).status, 1);
}

}  // namespace

}  // namespace assay::test
