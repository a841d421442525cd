// What the ops promise besides their values: refusals, row ranges and accepted conventions.
#include <gmock/gmock.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "assay/folding.h"
#include "assay/ops.h"
#include "tests/reference/driver.h"

namespace assay::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsNan;
using testing::Pair;
using testing::StartsWith;

constexpr double kInfinity = HUGE_VAL;

TEST(Refusals, NameWhatWasExpectedAndFound) {
  EXPECT_EQ(Refusal(RmsNorm(), {{3, 8}, {7}}), "expected gain to be [8], found [7]");
  EXPECT_EQ(Refusal(RmsNorm{-1}, {{3, 8}, {8}}), "expected an epsilon of 0 or more, found -1");
  EXPECT_THAT(Refusal(LayerNorm{NAN}, {{3, 8}, {8}, {8}}), HasSubstr("finite epsilon"));
  EXPECT_THAT(Refusal(Softmax(), {{3, 0}}), HasSubstr("last axis of 1 or more, found [3,0]"));
  EXPECT_EQ(Refusal(MatMul(), {{2, 3, 4}, {1, 4, 5}}), "expected b to be [2,4,5], found [1,4,5]");
  EXPECT_EQ(Refusal(Gemm(), {{3, 4}, {4, 5}, {3}}),
            "expected bias to broadcast to [3,5], found [3]");
  EXPECT_THAT(Refusal(Add(), {{3, 4}, {3}}), HasSubstr("a[3,4] and b[3]"));
  EXPECT_THAT(Refusal(Rope(), {{1, 2, 3, 8}, {2, 5}, {2, 5}}), HasSubstr("R from 2 to D"));
  EXPECT_THAT(Refusal(Attention(), {{1, 3, 4, 8}, {1, 2, 4, 8}, {1, 2, 4, 8}}),
              HasSubstr("H = 3 and G = 2"));
}

TEST(Refusals, CoverWindowAttributes) {
  const Shapes in = {{1, 4, 5, 5}, {4, 4, 3, 3}};
  EXPECT_THAT(Refusal(Conv{.strides = {0, 1}}, in), HasSubstr("strides to be 2 numbers from 1"));
  EXPECT_THAT(Refusal(Conv{.pads = {1, 1}}, in), HasSubstr("pads to be 4 numbers"));
  EXPECT_THAT(Refusal(Conv{.dilations = {INT64_MAX, 1}}, in), HasSubstr("dilations to be 2"));
  EXPECT_THAT(Refusal(Conv{.dilations = {3, 1}}, in), HasSubstr("to fit in x[1,4,5,5]"));
  EXPECT_THAT(Refusal(Conv{.groups = 0}, in), HasSubstr("groups = 0"));
  MaxPool pool;
  pool.pads = {2, 0, 0, 0};
  EXPECT_THAT(Refusal(pool, {{1, 1, 4, 4}}), HasSubstr("wholly in the pads"));
  pool.pads = {1, 0, 1, 0};
  pool.dilations = {2, 1};
  EXPECT_THAT(Refusal(pool, {{1, 1, 1, 4}}), HasSubstr("wholly in the pads"));
}

TEST(Refusals, CoverIndicesOutsideTheTable) {
  for (const double index : {-1, 3}) {
    // Only the first row is wanted.
    const auto look_up = [&] {
      Driver(Embedding()).Evaluate({Array::Of({3, 2}), {{2}, {0, index}}}, {{{0, 2}}});
    };
    EXPECT_THAT(look_up, testing::ThrowsMessage<std::invalid_argument>(
                             HasSubstr("expected indices from 0 to 2")));
  }
}

// Lacks each optional operand by chance.
Driver WithSomeOperands(const std::string& id, Dice& dice) {
  const Driver whole(id, {});
  std::vector<std::string> absent;
  for (const std::vector<OperandInfo>& operands : {whole.inputs(), whole.outputs()}) {
    for (const OperandInfo& operand : operands) {
      if ((operand.flags & kAssayOptional) != 0 && dice.Flip()) absent.push_back(operand.name);
    }
  }
  return whole.Without(absent);
}

// Small shapes of any rank, with zeros and ones, and sometimes one operand of another shape.
TEST(AnyShape, IsRefusedClearlyOrComputed) {
  for (const std::string& id : Driver::Ids()) {
    SCOPED_TRACE(id);
    Dice dice(0);
    int computed = 0;
    for (int trial = 0; trial < 1200; ++trial) {
      const Driver driver = WithSomeOperands(id, dice);
      try {
        Shapes shapes = driver.InputShapes(dice.Dims(trial % 8, trial % 3 == 0 ? 0 : 1, 3));
        if (trial % 5 == 0) {
          shapes[dice.Between(0, std::ssize(shapes) - 1)] = dice.Dims(dice.Between(0, 4), 0, 3);
        }
        double flops = 0;
        driver.OutputShapes(shapes, &flops);
        EXPECT_GE(flops, 0);
        for (const Result& result : driver.Evaluate(driver.Draw(shapes, dice))) {
          for (const double value : result.values) ASSERT_TRUE(std::isfinite(value));
          ASSERT_TRUE(result.values.empty() || (result.flags & kAssayBounded) != 0);
        }
        ++computed;
      } catch (const std::invalid_argument& error) {
        ASSERT_THAT(error.what(), StartsWith("expected "));
      }
    }
    EXPECT_GE(computed, 5);
  }
}

constexpr std::array<std::vector<double> Result::*, 4> kArrays = {
    &Result::values, &Result::magnitude, &Result::sensitivity, &Result::staged};

// An op that reads Wanted takes `count` ranges at once.
void ExpectRangesAgree(const Driver& driver, const Shape& dims, int count) {
  ASSERT_TRUE(driver.row_ranges());
  Dice dice(0);
  const Inputs inputs = driver.Draw(driver.InputShapes(dims), dice);
  const std::vector<Result> outputs = driver.Evaluate(inputs);
  const Result& whole = outputs.front();
  const int64_t width = whole.shape.back();
  for (int trial = 0; trial < 20; ++trial) {
    Shape ends = dice.Dims(2 * count, 0, std::ssize(whole.values) / width);
    std::ranges::sort(ends);
    std::vector<std::vector<AssayRange>> wanted(outputs.size());
    for (int i = 0; i < count; ++i)
      wanted[0].push_back({ends[2 * i] * width, ends[2 * i + 1] * width});
    const Result part = driver.Evaluate(inputs, wanted).front();
    for (const auto array : kArrays) {
      Array expected = Array::Of(whole.shape);
      for (const auto [begin, end] : wanted[0]) {
        std::copy((whole.*array).begin() + begin, (whole.*array).begin() + end,
                  expected.values.begin() + begin);
      }
      ASSERT_TRUE(Near({whole.shape, part.*array}, expected)) << testing::PrintToString(ends);
    }
  }
}

TEST(RowRanges, GiveThoseRowsAndNoOthers) {
  ExpectRangesAgree(Driver(MatMul()), {3, 5, 4, 6}, 3);
  ExpectRangesAgree(Driver(Gemm{true, true, 2, 3}), {9, 4, 6}, 3);
  ExpectRangesAgree(Driver(Conv{.groups = 2}), {2, 4, 5, 4, 6, 2, 3}, 3);
  ExpectRangesAgree(Driver(Attention{.causal = true}), {2, 4, 2, 5, 6, 3}, 3);
  ExpectRangesAgree(Driver(Attention{.heads_inside = true}), {2, 4, 2, 5, 6, 3}, 3);
  ExpectRangesAgree(Driver(AddRmsNorm()), {3, 4, 5}, 3);
  ExpectRangesAgree(Driver(Embedding()), {3, 4, 7, 5}, 3);
  ExpectRangesAgree(Driver(ExtendedAttention{{.causal = true}, 2, -1, 3}), {2, 4, 2, 5, 6, 3}, 3);
  ExpectRangesAgree(Driver(PagedAttention()), {3, 4, 2, 3, 9, 5, 4}, 3);
  ExpectRangesAgree(Driver(PagedAttention{.heads_outside = true, .latent = 3, .window_left = 2}),
                    {3, 4, 2, 3, 9, 5, 4}, 3);
  ExpectRangesAgree(Driver(GroupedMatMul{false}), {4, 19, 5, 6}, 3);
  ExpectRangesAgree(Driver(GroupedMatMul{true}), {4, 19, 5, 6}, 3);
  ExpectRangesAgree(Driver(ScaledMatMul{{2, 4}, {3, 4}}), {9, 5, 7}, 3);
  ExpectRangesAgree(Driver(ScaledMatMul()).Without({"a_zero"}), {9, 5, 7}, 3);
  ExpectRangesAgree(Driver(BatchNorm()), {9, 5}, 1);
  for (const char* id : {"rms_norm", "layer_norm", "batch_norm", "softmax", "log_softmax", "gelu",
                         "swiglu", "div", "max_pool", "average_pool", "rope", "softmax_backward"}) {
    SCOPED_TRACE(id);
    ExpectRangesAgree(Driver(id, {}), {2, 3, 4, 5}, 1);
  }
}

TEST(RowRanges, OfASumNeedNotBeThoseOfItsNorm) {
  const Array x = {{2, 1}, {1, 2}};
  const std::vector<Result> part =
      Driver(AddRmsNorm{0}).Evaluate({x, x, {{1}, {3}}}, {{{0, 1}}, {{1, 2}}});
  EXPECT_THAT(part[0].values, ElementsAre(3, 0));
  EXPECT_THAT(part[1].values, ElementsAre(0, 4));
}

// The output has 9 columns.
void ExpectFoldsAgree(const Driver& driver, const Shapes& shapes) {
  Dice dice(0);
  Inputs inputs;
  for (const Shape& shape : shapes) inputs.push_back(dice.Fill(shape));
  const std::array<int64_t, 5> starts = {0, 1, 4, 8, 9};
  const std::array<double, 9> weights = {1, 0.5, -1.25, 0.75, -1.5, 1.125, 0.625, -0.875, 1};
  const AssayFolding folding = {sizeof folding, 4, starts.data(), weights.data()};
  const Result whole = driver(inputs);
  const Result folded = driver.Evaluate(inputs, {}, 2, &folding).front();
  ASSERT_EQ(whole.shape.back(), 9);
  EXPECT_EQ(folded.terms, whole.terms);
  EXPECT_EQ(folded.flags, whole.flags);
  Array expected = Array::Of(folded.shape);
  for (size_t row = 0; row < whole.values.size() / 9; ++row) {
    Folding(folding).Apply(&whole.values[9 * row], 1, &expected.values[4 * row]);
    for (const auto array : kArrays) {
      EXPECT_EQ((folded.*array)[4 * row], (whole.*array)[9 * row]);
      EXPECT_EQ((folded.*array)[4 * row + 3], (whole.*array)[9 * row + 8]);
    }
  }
  EXPECT_TRUE(Near(folded, expected));
}

TEST(Fold, GivesTheFoldedOutputAndTheErrorTermsOfItsEdges) {
  ExpectFoldsAgree(Driver(MatMul()), {{3, 5, 6}, {3, 6, 9}});
  ExpectFoldsAgree(Driver(Gemm()), {{5, 6}, {6, 9}});
  for (const Shape& bias : {Shape{9}, {5, 9}, {5, 1}, {1}})
    ExpectFoldsAgree(Driver(Gemm{true, true, 2, -3}), {{6, 5}, {9, 6}, bias});
  ExpectFoldsAgree(Driver(Conv{.strides = {1, 2}, .pads = {1, 2, 0, 1}, .groups = 2}),
                   {{2, 4, 5, 16}, {6, 2, 2, 3}, {6}});
}

TEST(RowRanges, OfLseAreComputedWhereverThoseRowsOfYLie) {
  const Driver driver(Attention{.heads_inside = true});
  Dice dice(0);
  const Inputs inputs = driver.Draw(driver.InputShapes({2, 4, 2, 5, 6, 3}), dice);
  const Result whole = driver.Evaluate(inputs)[1];
  const Result part = driver.Evaluate(inputs, {{}, {{7, 8}, {31, 32}}})[1];
  for (int64_t i = 0; i < 40; ++i)
    EXPECT_EQ(part.values[i], i == 7 || i == 31 ? whole.values[i] : 0);
}

TEST(RowRanges, OfAPagedLseNeedNotBeThoseOfY) {
  const Driver driver{PagedAttention()};
  Dice dice(0);
  const Inputs inputs = driver.Draw(driver.InputShapes({3, 4, 2, 3, 9, 5, 4}), dice);
  const Result whole = driver.Evaluate(inputs)[1];
  const Result part = driver.Evaluate(inputs, {{}, {{7, 8}, {31, 32}}})[1];
  for (int64_t i = 0; i < 36; ++i)
    EXPECT_NEAR(part.values[i], i == 7 || i == 31 ? whole.values[i] : 0, 1e-12);
}

TEST(Threads, ChangeNoBit) {
  const std::vector<std::pair<Driver, Shape>> cases = {
      {Driver(MatMul()), {3, 13, 530, 270}},
      {Driver(Conv{.pads = {1, 1, 1, 1}}), {2, 31, 23, 19, 7, 3, 3}},
      {Driver(Attention{.causal = true}), {1, 4, 2, 400, 61, 9}},
      {Driver(PagedAttention()), {5, 4, 2, 30, 61, 9, 4}},
      {Driver(GroupedMatMul()), {5, 300, 70, 33}}};
  for (const auto& [driver, dims] : cases) {
    Dice dice(0);
    const Inputs inputs = driver.Draw(driver.InputShapes(dims), dice);
    const Result one = driver(inputs);
    for (const int threads : {2, 5}) {
      const Result several = driver.Evaluate(inputs, {}, threads).front();
      for (const auto array : kArrays) EXPECT_TRUE(one.*array == several.*array) << threads;
    }
  }
}

// Some CPUs sum the first 64 columns with wider vectors than the rest.
TEST(Products, GiveEqualColumnsEqualBits) {
  const Driver driver((MatMul()));
  Dice dice(0);
  Inputs inputs = driver.Draw(driver.InputShapes({13, 85, 700}), dice);
  std::vector<double>& b = inputs[1].values;
  for (size_t i = 0; i < b.size(); ++i) b[i] = b[i - i % 85];
  const Result c = driver(inputs);
  for (size_t i = 0; i < c.values.size(); ++i) {
    ASSERT_EQ(c.values[i], c.values[i - i % 85]) << i;
    ASSERT_EQ(c.magnitude[i], c.magnitude[i - i % 85]) << i;
  }
}

TEST(Magnitudes, OutlastTheRangeOfF32) {
  const Result c =
      Driver(MatMul())({{{2, 1}, {-0x1p100, 0x1p-100}}, {{1, 2}, {0x1p100, -0x1p-100}}});
  EXPECT_THAT(c.magnitude, ElementsAre(0x1p200, 1, 1, 0x1p-200));
}

TEST(StagedValues, AreRoundedCoarselyWhenSubnormalAndThenScaled) {
  const Array x = {{1, 2}, {1, 0x1p-140}};
  const Array factors = {{2}, {1, -64}};
  EXPECT_EQ(Driver(RmsNorm())({x, factors}).staged[1], 64 * 0x1p-126);
  EXPECT_EQ(Driver(AddRmsNorm())({x, x, factors}).staged[1], 64 * 0x1p-126);
  EXPECT_EQ(Driver(SwiGlu())({x, {x.shape, factors.values}}).staged[1], 64 * 0x1p-126);
}

TEST(Conventions, AWhollyMaskedRowIsNanOrZero) {
  const Result y = Driver(Softmax())({{{2, 2}, {-kInfinity, 5, -kInfinity, -kInfinity}}});
  EXPECT_THAT(y.values, ElementsAre(0, 1, IsNan(), IsNan()));
  EXPECT_THAT(y.accepted, ElementsAre(Pair(2, 0), Pair(3, 0)));

  const Array one = {{1, 1, 1, 1}, {3}};
  const Attention late{.causal = true, .align_end = true};
  const Result attended = Driver(late)({{{1, 1, 2, 1}, {1, 1}}, one, one});
  EXPECT_THAT(attended.values, ElementsAre(0, 3));
  EXPECT_THAT(attended.accepted, ElementsAre(Pair(0, IsNan()), Pair(0, 3)));  // The mean of V.
}

TEST(Conventions, NanMayBePassedOverOnlyByComparisons) {
  const Array x = {{1, 3}, {-1, NAN, -2}};
  EXPECT_THAT(Driver(Relu())({x}).accepted, ElementsAre(Pair(1, 0)));
  EXPECT_THAT(Driver(ReduceMax())({x}).accepted, ElementsAre(Pair(0, -1)));
  EXPECT_THAT(Driver(ReduceMin())({x}).accepted, ElementsAre(Pair(0, -2)));
  for (const char* id : {"softmax", "log_softmax", "reduce_sum"}) {
    const Result y = Driver(id, {})({x});
    EXPECT_THAT(y.values, testing::Each(IsNan())) << id;
    EXPECT_THAT(y.accepted, testing::IsEmpty()) << id;
  }
}

TEST(Conventions, OnlySumsOfWholeNumbersMustBeExact) {
  const Array whole = {{1, 1}, {2}};
  const Array half = {{1, 1}, {0.5}};
  EXPECT_NE(Driver(MatMul())({whole, whole}).flags & kAssayIntegerSum, 0U);
  EXPECT_EQ(Driver(MatMul())({whole, half}).flags & kAssayIntegerSum, 0U);
  EXPECT_EQ(Driver(Gemm{.alpha = 0.1F})({whole, whole}).flags & kAssayIntegerSum, 0U);
  EXPECT_EQ(Driver(ReduceMean())({whole}).flags & kAssayIntegerSum, 0U);
}

TEST(MadeInputs, RopeAnglesLieOnTheUnitCircle) {
  const Driver rope{Rope()};
  Dice dice(0);
  const Inputs inputs = rope.Draw(rope.InputShapes({1, 9, 1, 16}), dice);
  for (const Shape& i : Indices({9, 8}))
    EXPECT_NEAR(std::hypot(inputs[1](i), inputs[2](i)), 1, 1e-15);
}

TEST(MadeInputs, IndicesReachBothEndsOfTheTable) {
  const Driver embedding{Embedding()};
  Dice dice(0);
  const Inputs inputs = embedding.Draw(embedding.InputShapes({9, 2052, 1}), dice);
  EXPECT_THAT(inputs[1].values, testing::IsSupersetOf({0, 2051}));
}

}  // namespace
}  // namespace assay::test
