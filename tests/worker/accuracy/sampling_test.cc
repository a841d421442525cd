#include "runner/worker/accuracy/sampling.h"

#include <gmock/gmock.h>

#include "tests/support/cli.h"

namespace assay::test {
namespace {

using testing::HasSubstr;

Outcome Sampled(const std::string& flags) {
  return Assay(Checking("sampled") + "--shape 2x3x500x16 " + flags);
}

TEST(Sampling, FindsAWrongElementAtEveryEdge) {
  const Outcome run = Sampled("-k '*/edge.*'");
  ASSERT_EQ(run.results.results_size(), 5);
  for (const proto::Result& result : run.results.results())
    EXPECT_EQ(result.cause(), proto::MISMATCH) << result.id();
}

TEST(Sampling, FindsNanInfinityAndEitherPoisonOutsideTheSample) {
  const Outcome run = Sampled(
      "--shape 2x3x500x16-large --shape 2x3x500x16-masked --shape 2x3x500x16-nan -k '*/odd.*' "
      "-k '*/unseen/*' -k '*/right/*' -x 'plain/*'");
  ASSERT_EQ(run.Matching("*/odd.*").size(), 4 * 5) << run.text;
  for (const proto::Result& result : run.results.results()) {
    // Under `masked` the right value there is an infinity.
    if (result.id().ends_with("masked") && result.kernel() != "right" &&
        result.kernel() != "odd.unwritten")
      continue;
    EXPECT_EQ(result.verdict() == proto::FAIL, result.kernel().starts_with("odd.")) << result.id();
  }
  EXPECT_THAT(run.Only("costly/odd.unwritten/*x16").message(), HasSubstr("never written"));
}

TEST(Sampling, SaysWhatShareItCheckedAndCanCheckAll) {
  const std::string kernels = "-k '*/right/*' -k '*/unseen/*'";
  const Outcome sampled = Sampled(kernels);
  const Outcome all = Sampled(kernels + " --check-all");
  EXPECT_THAT(sampled.text,
              HasSubstr("checked on a sample of rows, such as costly/right/f32/2x3x500x16 (4."));
  for (const std::string op : {"costly", "heads"}) {
    const proto::Accuracy& some = sampled.Only(op + "/right/*").accuracy();
    for (const proto::OutputAccuracy& output : some.outputs())
      EXPECT_NEAR(output.checked() / output.elements(), 0.045, 0.003);
    EXPECT_EQ(sampled.Only(op + "/unseen/*").verdict(), proto::INCONCLUSIVE);
    EXPECT_EQ(sampled.Only(op + "/unseen/*").cause(), proto::SAMPLED);
    EXPECT_EQ(all.Only(op + "/right/*").verdict(), proto::PASS);
    EXPECT_EQ(all.Only(op + "/unseen/*").verdict(), proto::FAIL);
    // Or a golden recorded one way would fail the other.
    EXPECT_THAT(all.Only(op + "/right/*").accuracy().reference().values(),
                testing::ElementsAreArray(some.reference().values()));
  }
  const proto::Result& unsampled = sampled.Only("all_heads/right/*");
  EXPECT_EQ(unsampled.verdict(), proto::PASS);
  EXPECT_EQ(unsampled.accuracy().outputs(1).checked(), 3000);
}

TEST(Sampling, IsNoEvidenceUnderStrict) {
  EXPECT_EQ(Sampled("-k 'costly/right/*'").status, 0);
  const Outcome strict = Sampled("-k 'costly/right/*' --strict");
  EXPECT_EQ(strict.status, 1);
  EXPECT_THAT(strict.text, HasSubstr("a wrong number elsewhere in y would not be seen"));
  EXPECT_EQ(Sampled("-k 'costly/right/*' --strict --check-all").status, 0);
}

TEST(Sampling, FindsAWrongNumberInAnyRowUnlessTheWorkIsTooMuch) {
  const Outcome run =
      Assay(Checking("sampled") + "--shape 2x3x500x4 -k '*/right/*' -k '*/unseen/*'");
  for (const std::string op : {"costly", "heads", "plain"}) {
    EXPECT_EQ(run.Only(op + "/right/*").verdict(), proto::PASS) << op;
    EXPECT_EQ(run.Only(op + "/unseen/*").cause(), proto::MISMATCH) << op;
  }
}

// One flag for each row of an output of 32,000 tokens.
std::vector<bool> Chosen(const std::vector<int64_t>& dims, uint64_t seed) {
  proto::Problem problem;
  problem.mutable_op()->set_row_ranges(true);
  problem.mutable_op()->add_operands()->set_output(true);
  problem.mutable_instance()->set_flops(2e13);
  proto::Tensor& tensor = *problem.mutable_instance()->add_operands();
  tensor.set_present(true);
  tensor.mutable_dims()->Add(dims.begin(), dims.end());
  std::vector<bool> chosen(Elements(tensor) / dims.back());
  const Sample sample = SampleRows(problem, Random(seed));
  for (const RowRange range : sample.at(0))
    std::fill(chosen.begin() + range.begin, chosen.begin() + range.end, true);
  return chosen;
}

TEST(Sampling, TakesTheFirstAndLastTokenOfEveryHeadInBothLayouts) {
  const std::vector<bool> outside = Chosen({2, 4, 32000, 128}, 0);
  const std::vector<bool> inside = Chosen({2, 32000, 4, 128}, 0);
  for (int head = 0; head < 8; ++head) {
    for (const int token : {0, 31999}) {
      EXPECT_TRUE(outside[head * 32000 + token]);
      EXPECT_TRUE(inside[(head / 4 * 32000 + token) * 4 + head % 4]);
    }
  }
  EXPECT_NEAR(std::ranges::count(inside, true), 256, 16);
  EXPECT_NE(outside, Chosen({2, 4, 32000, 128}, 1));
}

// Its first queries have no key, so their rows may be NaN, and their lse is an infinity.
TEST(Sampling, PassesARealAttentionWithLse) {
  const Outcome run = Assay(
      "--accuracy -k 'attention/fused/f32/*' "
      "--shape 1x4x1x5000x4600x128-causal-align_end-heads_inside-lse");
  EXPECT_EQ(run.status, 0) << run.text;
  for (const proto::OutputAccuracy& output : run.Only().accuracy().outputs())
    EXPECT_EQ(output.checked(), output.elements());
}

}  // namespace

}  // namespace assay::test
