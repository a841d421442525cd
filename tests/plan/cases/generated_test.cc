// Which cases are generated, and the flags that add to them or cut them down.
#include <gmock/gmock.h>

#include <algorithm>
#include <regex>
#include <set>

#include "runner/base/case_name.h"
#include "runner/base/text.h"
#include "tests/support/cli.h"

namespace assay::test {
namespace {

using testing::HasSubstr;

// The names of the cases that `assay list` prints.
std::vector<std::string> Listed(const std::string& arguments) {
  std::vector<std::string> names;
  for (const std::string& id :
       Split(Shell(AssayProgram() + " list " + arguments + " 2>/dev/null").text, '\n')) {
    if (!id.empty()) names.push_back(id.substr(id.rfind('/') + 1));
  }
  return names;
}

std::vector<int64_t> DimsIn(const std::string& name) {
  return ParseDims(name.substr(0, name.find('-')), "dimensions");
}

TEST(Generated, EachOptionOfAttentionMeetsEachRecipe) {
  const std::vector<std::string> names = Listed("--device cpu -k 'attention/eigen/f32/*'");
  for (const char* option : {"-causal", "-align_end", "-heads_inside", "-lse", "-scale=0.3"}) {
    for (const char* other : {"-sunken", "-flat", "-one_key", "-bias=lowest", "-bias=masked"}) {
      EXPECT_TRUE(std::ranges::any_of(names,
                                      [&](const std::string& name) {
                                        return name.find(option) != std::string::npos &&
                                               name.ends_with(other);
                                      }))
          << option << other;
    }
  }
}

TEST(Generated, EachSizeOfAProductPassesEachLimit) {
  const std::vector<std::string> names = Listed("--device cpu --huge -k 'gemm/eigen/f32/*'");
  for (size_t axis = 0; axis < 3; ++axis) {
    for (const int bits : {8, 15, 16, 23}) {
      EXPECT_TRUE(std::ranges::any_of(names,
                                      [&](const std::string& name) {
                                        return DimsIn(name)[axis] >> bits == 1 &&
                                               DimsIn(name)[axis] != 1 << bits;
                                      }))
          << axis << " " << bits;
    }
  }
}

TEST(Generated, EachTwoSizesOfAProductHaveManyTilesAtOnce) {
  const std::vector<std::string> names = Listed("--device cpu --huge -k 'gemm/eigen/f32/*'");
  for (size_t axis = 0; axis < 3; ++axis) {
    EXPECT_TRUE(std::ranges::any_of(names, [&](const std::string& name) {
      return DimsIn(name)[axis] > 1024 && DimsIn(name)[(axis + 1) % 3] > 1024;
    })) << axis;
  }
}

TEST(Generated, ARealLayerComesInManySizes) {
  std::set<int64_t> widths;
  for (const std::string& name :
       Listed("--device cpu -k 'conv/eigen/f32/*x7x7-strides=2x2-pads=3x3x3x3*'"))
    widths.insert(DimsIn(name)[3]);
  EXPECT_GE(std::ranges::count_if(widths, [](int64_t width) { return width % 2 == 1; }), 3);
  EXPECT_GE(std::ranges::count_if(widths, [](int64_t width) { return width % 2 == 0; }), 3);
  EXPECT_GT(Listed("--device cpu -k 'attention/eigen/f32/*x192x128*'").size(), 30);
}

TEST(Generated, EachFormOfABiasIsDecodedWithSeveralBatchesAndHeads) {
  const std::vector<std::string> names =
      Listed("--device cpu --huge -k 'attention/eigen/f32/3x6x2x1x*'");
  for (const char* bias : {"-bias", "-bias=3x1x1x128", "-bias=1x6x1x128"})
    EXPECT_THAT(names, testing::Contains(testing::EndsWith(bias)));
}

TEST(Generated, LongSumsMeetHardValuesAndUsualSizes) {
  EXPECT_THAT(Listed("--device cpu -k 'reduce_max/eigen/f32/*'"),
              testing::Contains("3x73739-negative"));
  EXPECT_THAT(Listed("--device cpu --huge -k 'gemm/eigen/f32/*'"),
              testing::Contains("16x64x4099-bias=16x64"));
}

TEST(Generated, RowsHaveWidthsOnBothSidesOfEachPowerOfTwoAndBetween) {
  std::set<int64_t> widths;
  for (const std::string& name : Listed("--device cpu -k 'softmax/eigen/f32/*'"))
    widths.insert(DimsIn(name).back());
  for (int64_t power = 128; power < 32768; power *= 2) {
    std::set<int64_t> rests;
    for (auto width = widths.upper_bound(power); *width < 2 * power; ++width)
      rests.insert(*width % 32 == 1 || *width % 32 == 31 || *width % 32 == 0 ? *width % 32
                                                                             : 2 + *width % 2);
    EXPECT_THAT(rests, testing::ElementsAre(0, 1, 2, 3, 31)) << power;
  }
}

TEST(Generated, TheSetIgnoresTheSeedAndAPinLeavesItOut) {
  const std::string tests = "--device cpu -k 'rope/eigen/f32/*'";
  const std::vector<std::string> names = Listed(tests);
  EXPECT_EQ(Listed(tests + " --seed 5"), names);
  EXPECT_EQ(std::set(names.begin(), names.end()).size(), names.size());
  EXPECT_LT(4 * Listed(tests + " --case-set 1").size(), names.size());
}

TEST(Generated, GoldensOfTheFirstSetStillSatisfyARunThatRequiresThem) {
  const std::string run =
      AssayProgram() + " " + Checking("hiding") + "-k '*/steady/*' -x '*-batch=*' ";
  const Outcome outcome = Shell(run + "--case-set 1 --update-goldens && " + run +
                                "--require-goldens --json results.json");
  EXPECT_EQ(outcome.status, 0) << outcome.text;
  EXPECT_THAT(outcome.text, HasSubstr("of a newer case set than the goldens"));
  EXPECT_EQ(outcome.Only("*/4x256-one_value=x").verdict(), proto::PASS);
}

TEST(Explore, AddsThatManyCasesFromTheSeed) {
  const std::string tests =
      "--plugin " + ShellQuote(TestPlugin("hiding")) + " -k '*/lanes_by_rows/*'";
  const std::vector<std::string> first = Listed(tests + " --explore 40 --seed 1");
  EXPECT_EQ(first.size(), Listed(tests).size() + 40);
  EXPECT_EQ(Listed(tests + " --explore 40 --seed 1"), first);
  EXPECT_NE(Listed(tests + " --explore 40 --seed 2"), first);
}

TEST(Explore, AFindsSuiteLineAndCommandBringItBack) {
  const std::string tests = Checking("hiding") + "-k '*/always_wrong/*' --no-diagnosis ";
  const Outcome run = Assay(tests + "--quick --explore 8 --seed 3");
  std::smatch line;
  const std::regex suite_line(R"re(case \{ op: .* shape: "(.*)" \})re");
  ASSERT_TRUE(std::regex_search(run.text, line, suite_line));
  const proto::Result& find = run.Only("*/" + line[1].str());
  EXPECT_EQ(find.origin(), proto::EXPLORED);
  EXPECT_THAT(Shell(find.repro()).text, HasSubstr("FAIL " + find.id()));
  const Outcome kept = Shell("echo " + ShellQuote(line.str()) + " >suite && " + AssayProgram() +
                             " " + tests + "--suite suite --seed 3 --json results.json");
  EXPECT_EQ(kept.Only().message(), find.message());
}

TEST(Explore, ItsCasesNeedNoGoldensAndGetNone) {
  const std::string run =
      AssayProgram() + " " + Checking("hiding") + "-k '*/lanes_by_rows/*' --quick ";
  const Outcome outcome = Shell(run + "--update-goldens && cp -r goldens plain && " + run +
                                "--explore 8 --update-goldens && diff -r goldens plain && " + run +
                                "--explore 8 --require-goldens --strict");
  EXPECT_EQ(outcome.status, 0) << outcome.text;
}

TEST(Quick, IsAFewSmallStandardCasesWithEachRecipe) {
  const std::string tests =
      "--plugin " + ShellQuote(TestPlugin("hiding")) + " -k '*/lanes_by_rows/*'";
  const std::vector<std::string> quick = Listed(tests + " --quick");
  EXPECT_LE(quick.size(), 48);
  EXPECT_THAT(quick, testing::IsSubsetOf(Listed(tests)));
  for (const char* end : {"-tiny", "-large", "-nan", "-outliers", "-new_values"})
    EXPECT_THAT(quick, testing::Contains(testing::EndsWith(end)));
  for (const std::string& name : quick) EXPECT_LE(DimsIn(name).end()[-2], 80) << name;
}

TEST(MaxFailures, StopsAfterThatManyAndFailsTheRun) {
  const Outcome run = Assay(Checking("hiding") + "-k '*/always_wrong/*' --max-failures 3");
  EXPECT_EQ(run.status, 1);
  EXPECT_TRUE(run.results.incomplete());
  EXPECT_EQ(std::ranges::count(run.results.results(), proto::FAIL, &proto::Result::verdict), 3);
  EXPECT_THAT(run.text, HasSubstr("--max-failures stopped the run after 3 failing tests"));
}

TEST(MaxFailures, ARunWithFewerIsWhole) {
  const Outcome run =
      Assay(Checking("hiding") + "-k '*/always_wrong/*' --shape 2x8 --max-failures 1");
  EXPECT_EQ(run.status, 1);
  EXPECT_FALSE(run.results.incomplete());
}

TEST(CaseFlags, ThoseThatWouldDoNothingAreRefused) {
  for (const char* flags : {"--accuracy --explore 5 --shape 2x8", "--performance --batch-invariant",
                            "--accuracy --max-failures 0", "--accuracy --explore -1",
                            "--accuracy --max-failures 1 --baseline old.so"})
    EXPECT_EQ(Assay(flags).status, 2) << flags;
}

}  // namespace
}  // namespace assay::test
