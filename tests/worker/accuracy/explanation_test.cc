#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "runner/base/files/npy.h"
#include "tests/support/cli.h"

namespace assay::test {
namespace {

using testing::HasSubstr;

TEST(Explanation, NamesThePattern) {
  const Outcome run = Assay(Checking("patterns") + "--shape 32x64 -x 'cosine/*'");
  EXPECT_THAT(run.Only("*/tail/*").message(), HasSubstr("96 of 2048 elements are wrong"));
  EXPECT_THAT(run.Only("*/tail/*").message(),
              HasSubstr("only in the last 3 columns; never written"));
  EXPECT_THAT(run.Only("*/last_row/*").message(), HasSubstr("only in the last row; all zero"));
  EXPECT_THAT(run.Only("*/factor/*").message(), HasSubstr("constant factor of 1.5"));
  EXPECT_THAT(run.Only("*/narrow/*").message(),
              HasSubstr("declared f32, behaves like 10 mantissa bits"));
  EXPECT_THAT(run.Only("*/specks/*").message(), HasSubstr("4 of 2048 elements are wrong"));
  EXPECT_EQ(run.Only("*/specks/*").accuracy().outputs(0).pattern(), "");
}

TEST(Explanation, MapsWhereTheErrorsAre) {
  const Outcome run = Assay(Checking("patterns") + "--shape 100x128 -x 'cosine/*'");
  const auto map = [&](const char* id) { return run.Only(id).accuracy().outputs(0).error_map(); };
  EXPECT_EQ(map("*/tail/*").rows(), 100);
  EXPECT_EQ(map("*/tail/*").columns(), 128);
  EXPECT_THAT(map("*/tail/*").lines(), testing::Each(testing::MatchesRegex("[0-2]{62}99")));
  const proto::ErrorMap last_row = map("*/last_row/*");
  ASSERT_EQ(last_row.lines_size(), 32);
  EXPECT_THAT(last_row.lines(30), testing::MatchesRegex("[0-2]{64}"));
  EXPECT_THAT(last_row.lines(31), testing::MatchesRegex("[3-8]{64}"));
  EXPECT_FALSE(Assay("--accuracy -k 'mul/eigen/f32/*' --shape 4x8")
                   .Only()
                   .accuracy()
                   .outputs(0)
                   .has_error_map());
}

TEST(Explanation, FoldsAKernelsFailuresUnderTheSmallest) {
  const Outcome run =
      Assay(Checking("patterns") + "--shape 32x64 --shape 2x8 --shape 9x9 -k '*/factor/*'");
  EXPECT_THAT(run.text, HasSubstr("FAIL mul/factor/f32/2x8  MISMATCH"));
  EXPECT_THAT(run.text, HasSubstr("also 9x9, 32x64"));
  EXPECT_EQ(run.text.find("MISMATCH"), run.text.rfind("MISMATCH"));
}

TEST(Explanation, DumpsInputsOutputAndReference) {
  const TempFolder folder;
  const Outcome run =
      Assay(Checking("patterns") + "--shape 2x8 -k '*/factor/*' --dump " + folder / "dump");
  const auto read = [&](const std::string& name) {
    std::vector<double> values(16);
    ReadNpy(folder / ("dump/mul/factor/f32/2x8/" + name + ".npy"), values);
    return values;
  };
  const proto::Element& worst = run.Only().accuracy().outputs(0).worst();
  const size_t at = 8 * worst.position(0) + worst.position(1);
  EXPECT_EQ(read("y")[at], worst.got());
  EXPECT_EQ(read("y.reference")[at], worst.expected());
  EXPECT_EQ(read("a")[at] * read("b")[at], worst.expected());
}

TEST(ListedMismatch, IsNotDisprovedByAnEmptyCase) {
  const TempFolder folder;
  folder.Write("acme.txtpb", "xfail { test: 'mul/factor/*' cause: MISMATCH reason: 'known' }");
  const Outcome run =
      Assay(Checking("patterns") + "--shape 2x8 --shape 0x8 -k '*/factor/*' --skiplists " +
            folder.path().string());
  EXPECT_EQ(run.Only("*/2x8").verdict(), proto::XFAIL);
  EXPECT_EQ(run.status, 0) << run.text;
}

TEST(NewOp, GetsDefaultCasesAndASoundLimit) {
  for (const char* seed : {"0", "1", "2"}) {
    const Outcome run = Assay(Checking("patterns") + "-k 'cosine/*' --seed " + seed);
    const std::vector<proto::Result> right = run.Matching("*/right/*");
    EXPECT_GT(right.size(), 80);
    for (const proto::Result& result : right)
      EXPECT_EQ(result.verdict(), proto::PASS) << result.id() << ": " << result.message();
    EXPECT_EQ(run.Only("*/drops_tail/*/3x1023").verdict(), proto::FAIL);
    EXPECT_EQ(run.Only("*/scaled/*/67x320").verdict(), proto::FAIL);
  }
}

TEST(NewOp, AReferenceThatCrashesCostsItsCase) {
  const Outcome run =
      Assay(Checking("patterns") + "-k 'cosine/right/*' -j 1 --shape 2x666 --shape 2x8");
  EXPECT_EQ(run.Only("*/2x666").cause(), proto::REFERENCE_ERROR);
  EXPECT_EQ(run.Only("*/2x8").verdict(), proto::PASS);
}

}  // namespace

}  // namespace assay::test
