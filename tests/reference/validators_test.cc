// The validators of top_k, moe_route and quantize: each kind of wrong answer, and each convention.
#include <gmock/gmock.h>

#include <cmath>

#include "assay/ops.h"
#include "tests/reference/driver.h"

namespace assay::test {
namespace {

constexpr const char* kAccepted = "accepted";

auto Says(const std::string& words) { return testing::HasSubstr(words); }

Array OneRow(const std::vector<double>& values) {
  return values.empty() ? Array() : Array{{1, std::ssize(values)}, values};
}

TEST(Validators, AcceptTheirOwnReferences) {
  struct Tried {
    Driver driver;
    std::vector<std::string> recipes;
  };
  const auto dynamic = [](const Quantize& op) {
    return Driver(op).Without({"given_scale", "zero_point"});
  };
  const std::vector<std::string> routes = {"", "tied", "sharp", "sunken", "low_bias"};
  const std::vector<std::string> blocks = {"", "tied", "far_apart"};
  const std::vector<Tried> cases = {
      {Driver(TopK{5, true, "first"}), {"", "tied", "close"}},
      {Driver(TopK{5, true, "last"}), {"", "tied", "close"}},
      {Driver(MoeRoute{4, true, true, 2.5F, 8, 3}), routes},
      {Driver(MoeRoute{4, false, false, 1, 8, 3}).Without({"bias"}), routes},
      {dynamic({.block = 16, .swizzled = true}).As<f4e2m1>("q").As<f8e4m3>("scale"), blocks},
      {dynamic({32, false, "ocp"}).As<f8e8m0>("scale"), blocks},
      {Driver(Quantize{16}).Without({"given_scale"}).As<int8_t>("q"), blocks},
      {Driver(Quantize{0, true}).Without({"zero_point"}), blocks}};
  Dice dice(0);
  for (const auto& [driver, recipes] : cases) {
    for (const std::string& recipe : recipes) {
      const Inputs inputs = driver.Draw(driver.InputShapes({9, 40}), dice, recipe, -2);
      const std::vector<Result> results = driver.Evaluate(inputs);
      EXPECT_EQ(driver.Verdict(inputs, {results.begin(), results.end()}), kAccepted) << recipe;
    }
  }
}

// The verdict on these columns of `x`, with their own values.
std::string TopVerdict(TopK op, const std::vector<double>& x, const std::vector<double>& columns) {
  op.k = std::ssize(columns);
  Array values = OneRow(columns);
  for (double& value : values.values) value = OneRow(x)({0, std::abs(std::lround(value))});
  return Driver(op).Verdict({OneRow(x)}, {values, OneRow(columns)});
}

TEST(TopKValidator, RejectsEachKindOfWrongAnswer) {
  const std::vector<double> x = {1, 4, 2, 3};
  EXPECT_EQ(TopVerdict({}, x, {1, 3}), kAccepted);
  EXPECT_EQ(TopVerdict({}, x, {1, 1}), "row 0 names 1 twice");
  EXPECT_EQ(TopVerdict({}, x, {1, 4}), "row 0 names 4, and there are 4 to choose from");
  EXPECT_THAT(TopVerdict({}, x, {1, -1}), Says("names -1"));
  EXPECT_EQ(TopVerdict({}, x, {1, 2}), "row 0 has column 2 (2) and lacks column 3 (3)");
  EXPECT_EQ(TopVerdict({}, x, {3, 1}), "row 0 puts column 3 (3) before column 1 (4)");
  EXPECT_THAT(TopVerdict({.sorted = false}, x, {2, 1}), Says("lacks column 3"));
  for (const double value : {3.0, std::nan("")})
    EXPECT_THAT(Driver(TopK()).Verdict({OneRow(x)}, {OneRow({value}), OneRow({1})}),
                Says("gives the value"));
  EXPECT_THAT(Driver(TopK()).Verdict({{{2, 2}, x}}, {{{2, 1}, {4, 2}}, {{2, 1}, {1, 0}}}),
              Says("row 1 has column 0"));
}

TEST(TopKValidator, AcceptsAnyOrderAndAnyTieUnlessTold) {
  EXPECT_EQ(TopVerdict({.sorted = false}, {1, 4, 2, 3}, {3, 1}), kAccepted);
  EXPECT_EQ(TopVerdict({}, {-HUGE_VAL, 1, -HUGE_VAL}, {1, 2}), kAccepted);
  const std::vector<double> tied = {-0.0, 0, -1, -0.0};
  const TopK first{.tie_order = "first"};
  const TopK last{.tie_order = "last"};
  EXPECT_EQ(TopVerdict({}, tied, {3, 0}), kAccepted);
  EXPECT_EQ(TopVerdict(first, tied, {0, 1}), kAccepted);
  EXPECT_THAT(TopVerdict(first, tied, {0, 3}), Says("lacks column 1"));
  EXPECT_THAT(TopVerdict(first, tied, {1, 0}), Says("puts column 1"));
  EXPECT_EQ(TopVerdict({1, false, "first"}, tied, {1, 0}), kAccepted);
  EXPECT_EQ(TopVerdict(last, tied, {3, 1}), kAccepted);
  EXPECT_THAT(TopVerdict(last, tied, {3, 0}), Says("lacks column 1"));
  EXPECT_THAT(TopVerdict(last, tied, {1, 3}), Says("puts column 1"));
}

// One token, whose logits are made to give these scores.
struct Token {
  std::string Verdict(const std::vector<double>& experts, const std::vector<double>& weights,
                      double looseness = 0) const {
    Array logits = OneRow(scores);
    for (double& value : logits.values) value = std::log(op.sigmoid ? value / (1 - value) : value);
    const Array biases = bias.empty() ? Array() : Array{{std::ssize(bias)}, bias};
    return Driver(op).Verdict({logits, biases}, {OneRow(weights), OneRow(experts)}, looseness);
  }

  MoeRoute op;
  std::vector<double> scores;
  std::vector<double> bias = {};
};

TEST(RouteValidator, RejectsWrongExpertsInAnyOrder) {
  const Token token = {{.k = 2}, {0.1, 0.4, 0.2, 0.3}};
  EXPECT_EQ(token.Verdict({1, 3}, {0.4, 0.3}), kAccepted);
  EXPECT_EQ(token.Verdict({3, 1}, {0.3, 0.4}), kAccepted);
  EXPECT_THAT(token.Verdict({1, 1}, {0.4, 0.4}), Says("names 1 twice"));
  EXPECT_THAT(token.Verdict({1, 4}, {0.4, 0.3}), Says("there are 4 to choose from"));
  EXPECT_EQ(token.Verdict({1, 2}, {0.4, 0.2}), "row 0 has expert 2 (0.2) and lacks expert 3 (0.3)");
}

TEST(RouteValidator, HoldsWeightsToTheScoresWithoutTheBias) {
  Token token = {{.k = 2, .sigmoid = true}, {0.1, 0.4, 0.2, 0.3}, {1, 0, 0, 0}};
  EXPECT_EQ(token.Verdict({0, 1}, {0.1, 0.4}), kAccepted);
  EXPECT_THAT(token.Verdict({1, 3}, {0.4, 0.3}), Says("lacks expert 0"));
  for (const double weight : {1.1, 0.4, 0.10001, std::nan("")})
    EXPECT_THAT(token.Verdict({0, 1}, {weight, 0.4}), Says("gives expert 0 the weight"));
  token.op.normalize = true;
  token.op.scale = 2.5F;
  EXPECT_EQ(token.Verdict({0, 1}, {0.5, 2}), kAccepted);
  EXPECT_THAT(token.Verdict({0, 1}, {0.2, 0.8}), Says("expected 0.5"));
  EXPECT_THAT(token.Verdict({0, 1}, {0.25, 1}), Says("expected 0.5"));
}

TEST(RouteValidator, RanksGroupsByTheirBestExpertOrWithABiasTheBestTwo) {
  Token token = {{.k = 2, .sigmoid = true, .groups = 2}, {0.9, 0.1, 0.6, 0.7}};
  EXPECT_EQ(token.Verdict({0, 1}, {0.9, 0.1}), kAccepted);
  EXPECT_THAT(token.Verdict({0, 3}, {0.9, 0.7}), Says("experts from more than 1 groups"));
  EXPECT_THAT(token.Verdict({2, 3}, {0.6, 0.7}), Says("leaves out group 0"));
  token.bias = {-3, -3, -3, -3};
  EXPECT_EQ(token.Verdict({2, 3}, {0.6, 0.7}), kAccepted);
  EXPECT_THAT(token.Verdict({0, 1}, {0.9, 0.1}), Says("leaves out group 1"));
}

TEST(RouteValidator, CountsAGroupFromWhichNoExpertIsChosen) {
  const Token token = {{2, true, false, 1, 3, 2}, {0.9, 0.5, 0.7, 0.1, 0.2, 0.1}};
  EXPECT_EQ(token.Verdict({0, 2}, {0.9, 0.7}), kAccepted);
  EXPECT_THAT(token.Verdict({0, 1}, {0.9, 0.5}), Says("leaves out group 1"));
}

TEST(RouteValidator, AcceptsEitherOfRanksWithinTheirErrors) {
  const Token close = {{.sigmoid = true}, {0.5, 0.5 + 1e-7}};
  EXPECT_EQ(close.Verdict({0}, {0.5}), kAccepted);
  EXPECT_EQ(close.Verdict({1}, {0.5}), kAccepted);
  const Token groups = {{.sigmoid = true, .groups = 2}, {0.5, 0.1, 0.5 + 1e-7, 0.2}};
  EXPECT_EQ(groups.Verdict({0}, {0.5}), kAccepted);
  const Token apart = {{.sigmoid = true}, {0.5, 0.501}};
  EXPECT_THAT(apart.Verdict({0}, {0.5}), Says("lacks expert 1"));
  EXPECT_EQ(apart.Verdict({0}, {0.5}, 0x1p-9), kAccepted);
}

// One row, which is one block.
struct QuantizedRow {
  std::string Verdict(const std::vector<double>& q, double scale,
                      const std::vector<double>& zero = {}) const {
    return driver.Verdict({OneRow(x)}, {OneRow(q), OneRow({scale}), OneRow(zero)});
  }

  Driver driver;
  std::vector<double> x;
};

Driver Int8(const Quantize& op = {}) { return Driver(op).As<int8_t>("q"); }

TEST(QuantizeValidator, RejectsWrongScalesAndCodes) {
  const QuantizedRow row = {Int8(), {-381, 10, 11}};
  EXPECT_EQ(row.Verdict({-127, 3, 4}, 3), kAccepted);
  EXPECT_EQ(row.Verdict({-127, 3, 4}, 3 + 0x1p-22), kAccepted);
  for (const double scale : {381.0 / 128, 3.001, 1.0 / 3, 0.0, -3.0, std::nan("")})
    EXPECT_THAT(row.Verdict({-127, 3, 4}, scale), Says("row 0, block 0 has the scale")) << scale;
  EXPECT_THAT(row.Verdict({-127, 3, 3}, 3), Says("q[0, 2] is 3, expected 4"));
  EXPECT_THAT(row.Verdict({-128, 3, 4}, 3), Says("q[0, 0] is -128, expected -127"));
  EXPECT_THAT(row.Verdict({-127, NAN, 4}, 3), Says("q[0, 1] is"));
}

TEST(QuantizeValidator, WantsEvenTiesOnlyWhereTheQuotientIsExact) {
  const QuantizedRow exact = {Int8(), {127, 2.5}};
  EXPECT_EQ(exact.Verdict({127, 2}, 1), kAccepted);
  EXPECT_THAT(exact.Verdict({127, 3}, 1), Says("a tie goes to the even code"));
  const QuantizedRow any_tie = {Int8({.even_ties = false}), exact.x};
  EXPECT_EQ(any_tie.Verdict({127, 3}, 1), kAccepted);
  EXPECT_THAT(any_tie.Verdict({127, 4}, 1), Says("q[0, 1] is 4"));
  const QuantizedRow inexact = {Int8(), {381, 7.5}};
  for (const double code : {2, 3}) EXPECT_EQ(inexact.Verdict({127, code}, 3), kAccepted);
}

TEST(QuantizeValidator, FollowsEachScaleRule) {
  // The largest code of f4e2m1 is 6. A size of 5 tells `down` from `ocp`, and 7 `ocp` from `up`.
  const std::vector<std::tuple<std::string, double, double, double>> rules = {
      {"down", 5, 0.5, 6}, {"ocp", 5, 1, 4}, {"up", 5, 1, 4}, {"ratio", 5, 1, 4},
      {"down", 7, 1, 6},   {"ocp", 7, 1, 6}, {"up", 7, 2, 4}, {"ratio", 7, 2, 4}};
  for (const auto& [rule, size, scale, code] : rules) {
    const Driver driver = Driver(Quantize{0, false, rule}).As<f4e2m1>("q").As<f8e8m0>("scale");
    const QuantizedRow row = {driver, {size}};
    EXPECT_EQ(row.Verdict({code}, scale), kAccepted) << rule << size;
    for (const double wrong : {scale / 2, scale * 2})
      EXPECT_THAT(row.Verdict({code}, wrong), Says("has the scale")) << rule << size;
  }
  const QuantizedRow small = {Int8({0, false, "up"}), {127 * 0x1p-30}};
  EXPECT_THAT(small.Verdict({42}, 3 * 0x1p-30), Says("has the scale"));
}

TEST(QuantizeValidator, AcceptsFloorsAndAnyScaleForZeros) {
  const QuantizedRow small = {Int8(), {0x1p-11}};
  EXPECT_EQ(small.Verdict({32}, 0x1p-9 / 127), kAccepted);
  EXPECT_THAT(small.Verdict({16}, 0x1p-8 / 127), Says("has the scale"));
  const QuantizedRow narrow = {Int8().As<f8e4m3>("scale"), {0x1p-5}};
  EXPECT_EQ(narrow.Verdict({2}, 0x1p-6), kAccepted);
  EXPECT_THAT(narrow.Verdict({1}, 0x1p-5), Says("has the scale"));
  EXPECT_EQ(narrow.Verdict({0}, 0), kAccepted);
  EXPECT_THAT(narrow.Verdict({127}, 0), Says("q[0, 0] is 127, expected 0"));
  const QuantizedRow zeros = {Int8(), {0, 0}};
  for (const double scale : {0, 1, 1000}) EXPECT_EQ(zeros.Verdict({0, 0}, scale), kAccepted);
  EXPECT_THAT(zeros.Verdict({0, 0}, HUGE_VAL), Says("has the scale"));
  EXPECT_THAT(zeros.Verdict({0, 1}, 1), Says("q[0, 1] is 1"));
}

TEST(QuantizeValidator, AcceptsCodesMadeBeforeASixteenBitScaleWasRounded) {
  // The exact scale is 1.003, which bf16 rounds to 1.
  const QuantizedRow row = {Int8().As<bf16>("scale"), {127 * 1.003, 100.6}};
  for (const double code : {100, 101}) EXPECT_EQ(row.Verdict({127, code}, 1), kAccepted);
  EXPECT_THAT(row.Verdict({127, 99}, 1), Says("q[0, 1] is 99"));
  const QuantizedRow eight_bits = {Int8().As<f8e4m3>("scale"), row.x};
  EXPECT_THAT(eight_bits.Verdict({127, 100}, 1), Says("q[0, 1] is 100"));
}

TEST(QuantizeValidator, AScaleBeyondItsTypeMaySaturateOrOverflow) {
  const QuantizedRow beyond = {Int8().As<f16>("scale"), {1e7}};
  for (const double scale : {65504.0, HUGE_VAL}) EXPECT_EQ(beyond.Verdict({127}, scale), kAccepted);
  const QuantizedRow within = {beyond.driver, {8e6}};
  EXPECT_THAT(within.Verdict({127}, HUGE_VAL), Says("has the scale inf"));
}

TEST(QuantizeValidator, JudgesZeroPoints) {
  const QuantizedRow row = {Int8(), {-55, 0, 200}};
  EXPECT_EQ(row.Verdict({-128, -73, 127}, 1, {-73}), kAccepted);
  EXPECT_THAT(row.Verdict({-127, -72, 127}, 1, {-72}), Says("has the zero point -72"));
  EXPECT_THAT(row.Verdict({-55, 0, 127}, 1, {-73}), Says("q[0, 0] is -55"));
  EXPECT_THAT(row.Verdict({-128, -73, 127}, 200.0 / 127, {-73}), Says("for a range of 255"));
  const QuantizedRow equal = {Int8(), {3, 3}};
  EXPECT_EQ(equal.Verdict({5, -9}, 1, {0}), kAccepted);
}

TEST(QuantizeValidator, AppliesGivenAndGlobalScalesAndWantsSaturation) {
  const Inputs inputs = {OneRow({3, -1000}), OneRow({0.5}), {{1}, {4}}};
  const auto verdict = [&](const std::vector<double>& q) {
    return Driver(Quantize()).Verdict(inputs, {OneRow(q), Array::Of({0})});
  };
  EXPECT_EQ(verdict({24, -448}), kAccepted);
  EXPECT_THAT(verdict({6, -448}), Says("q[0, 0] is 6, expected 24"));
  EXPECT_THAT(verdict({24, NAN}), Says("expected -448"));
}

TEST(QuantizeValidator, WantsSwizzledScalesInPlaceAndPaddedWithZeroBits) {
  const Driver driver(Quantize{.block = 1, .swizzled = true});
  Array x = Array::Of({34, 2});
  Array q = x;
  x({33, 1}) = 896;
  q({33, 1}) = 448;
  Array scale = Array::Of({128, 4});
  EXPECT_THAT(driver.Verdict({x}, {q, scale}), Says("row 33, block 1 has the scale 0"));
  scale.values[16 * 1 + 4 * 1 + 1] = 2;
  EXPECT_EQ(driver.Verdict({x}, {q, scale}), kAccepted);
  scale.values[2] = 1;
  EXPECT_THAT(driver.Verdict({x}, {q, scale}), Says("the padding of the swizzled scales holds 1"));
}

}  // namespace
}  // namespace assay::test
