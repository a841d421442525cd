#include "runner/worker/accuracy/compare.h"

#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <functional>

namespace assay::test {
namespace {

// An answer of 64x64 sums of `terms` terms, against which outputs are compared.
class OneOutput {
 public:
  OneOutput(const char* dtype, uint64_t seed, int64_t terms = 1, const char* recipe = "")
      : solution_(op_, Problem(dtype, recipe), 0), answer_(solution_.packing().operands()[0]) {
    answer_.rows = {{0, 64}};
    answer_.terms = terms;
    for (int64_t i = 0; i < kSize; ++i) {
      answer_.values[i] = 4 + ToBell(Random(seed).Bits(i));
      answer_.magnitude[i] = answer_.values[i];
    }
    traits_.set_accumulator_bits(24);
    traits_.set_input_bits(24);
  }

  Answer& answer() { return answer_; }
  proto::Traits& traits() { return traits_; }

  // Compares the answer, changed by `change` and rounded.
  proto::OutputAccuracy Compare(const std::function<void(std::vector<double>&)>& change,
                                const proto::Tolerance& tolerance = {}) const {
    std::vector<double> values(answer_.values.span().begin(), answer_.values.span().end());
    change(values);
    std::vector<std::byte> packed(answer_.operand.bytes);
    Encode(*answer_.operand.dtype, values, 0, packed.data());
    return Comparator(DerivedLimits(solution_, answer_, traits_), tolerance).Compare(packed.data());
  }

  bool Accepts(double expected, double got) {
    answer_.values[7] = expected;
    answer_.magnitude[7] = std::abs(expected);
    return WorstRatio(Compare([&](auto& values) { values[7] = got; })) <= 1;
  }

  static constexpr int64_t kSize = 4096;

 private:
  static proto::Problem Problem(const char* dtype, const char* recipe) {
    proto::Problem problem;
    problem.mutable_op()->add_operands()->set_output(true);
    problem.mutable_instance()->set_recipe(recipe);
    proto::Tensor& tensor = *problem.mutable_instance()->add_operands();
    tensor.set_present(true);
    tensor.add_dims(64);
    tensor.add_dims(64);
    problem.add_dtypes(dtype);
    return problem;
  }

  Plugin::Op op_ = {};
  Solution solution_;
  Answer answer_;
  proto::Traits traits_;
};

auto Times(double factor) {
  return [factor](std::vector<double>& values) {
    for (double& value : values) value *= factor;
  };
}

TEST(Comparator, OnSeededAnswersPassesRoundingAndFindsOneWrongElement) {
  for (const char* dtype : {"f32", "f16", "bf16", "f8e4m3"}) {
    for (uint64_t seed = 0; seed < 40; ++seed) {
      const OneOutput output(dtype, seed);
      ASSERT_LE(WorstRatio(output.Compare(Times(1))), 1) << dtype << " " << seed;
      const int64_t at = Random(seed).Below(0, OneOutput::kSize);
      const double nudge = 1 + 0x1p-18 + std::ldexp(4, -GetDType(dtype).precision);
      const proto::OutputAccuracy facts =
          output.Compare([&](auto& values) { values[at] *= nudge; });
      ASSERT_EQ(facts.wrong(), 1) << dtype << " " << seed;
      ASSERT_EQ(64 * facts.worst().position(0) + facts.worst().position(1), at);
    }
  }
}

TEST(Comparator, HoldsEachElementOfALongSumToItsDeviation) {
  // The terms cancel to a hundredth of their size, so the worst case is a fifth of each value.
  OneOutput output("f32", 0, 32768);
  for (double& magnitude : output.answer().magnitude.span()) magnitude *= 100;
  output.answer().width = 16;
  output.answer().rows = {{0, 256}};
  proto::Tolerance tolerance;
  const auto off_by = [&](double share) {
    return output.Compare([&](auto& values) { values[7] *= 1 + share; }, tolerance);
  };
  EXPECT_LE(WorstRatio(off_by(0.002)), 1);
  EXPECT_EQ(off_by(0.05).wrong(), 1);
  tolerance.set_rtol(0.01);
  EXPECT_EQ(off_by(0.05).wrong(), 0);
}

// An atol, however small, has every element judged in doubles.
TEST(Comparator, GivesTheSameFactsInFloatsAsInDoubles) {
  proto::Tolerance in_doubles;
  in_doubles.set_atol(1e-300);
  for (uint64_t seed = 0; seed < 600; ++seed) {
    const Random dice = Random(seed).Fork(1);
    const char* dtype = std::array{"f32", "f16", "bf16", "f8e4m3", "i32"}[seed % 5];
    OneOutput output(dtype, seed, 1 + dice.Below(0, 3000), dice.Below(1, 3) == 0 ? "large" : "");
    output.traits().set_approximate_math(dice.Below(2, 4) == 0);
    output.traits().set_transform(dice.Below(3, 8) == 0);
    output.traits().set_truncated_sums(dice.Below(4, 4) == 0);
    Answer& answer = output.answer();
    answer.flags = dice.Below(5, 2) == 0 ? kAssayDirectSum : 0;
    const int64_t binades = std::array{1, 12, 120}[dice.Below(6, 3)];
    for (int64_t i = 0; i < OneOutput::kSize; ++i) {
      const Random own = dice.Fork(i);
      const double scale = std::ldexp(1, own.Below(0, 2 * binades) - binades);
      answer.values[i] = own.Below(1, 16) == 0 ? 0 : scale * ToBell(own.Bits(2));
      answer.magnitude[i] = std::abs(answer.values[i]) * own.Below(3, 9);
      answer.sensitivity[i] = scale * own.Below(4, 2);
      answer.staged[i] = scale * own.Below(5, 2);
    }
    const double noise = std::ldexp(1, -8 - dice.Below(7, 20));
    const auto spoil = [&](std::vector<double>& values) {
      for (size_t i = 0; i < values.size(); ++i) values[i] *= 1 + noise * ToBell(dice.Bits(8 + i));
    };
    const proto::OutputAccuracy quick = output.Compare(spoil);
    const proto::OutputAccuracy exact = output.Compare(spoil, in_doubles);
    SCOPED_TRACE(seed);
    ASSERT_EQ(quick.wrong(), exact.wrong());
    ASSERT_EQ(quick.weak(), exact.weak());
    using Facts = proto::OutputAccuracy;
    for (const auto fact : {&Facts::error, &Facts::max_abs_error, &Facts::rms_ratio,
                            &Facts::row_rms_ratio, &Facts::bias_ratio, &Facts::error_level}) {
      const double expected = (exact.*fact)();
      if ((quick.*fact)() == expected) continue;
      ASSERT_NEAR((quick.*fact)(), expected, 1e-4 * expected + 1e-7);
    }
  }
}

TEST(Comparator, ValuesThatAreNotFiniteMatchOnlyThemselves) {
  OneOutput output("f32", 0);
  const std::vector<double> values = {1, NAN, INFINITY, -INFINITY, 0};
  for (size_t expected = 0; expected < values.size(); ++expected) {
    for (size_t got = 0; got < values.size(); ++got) {
      EXPECT_EQ(output.Accepts(values[expected], values[got]), expected == got)
          << values[expected] << " " << values[got];
    }
  }
}

TEST(Comparator, NoToleranceExcusesNan) {
  proto::Tolerance tolerance;
  tolerance.set_scale(1e30);
  tolerance.set_atol(1e30);
  EXPECT_EQ(OneOutput("f32", 0).Compare([](auto& values) { values[3] = NAN; }, tolerance).wrong(),
            1);
}

TEST(Comparator, AcceptsFlushingAndOverflowOnlyAtTheEndsOfTheRange) {
  OneOutput output("f16", 0);
  EXPECT_TRUE(output.Accepts(3e-5, 0));
  EXPECT_FALSE(output.Accepts(3e-5, 1e-5));
  EXPECT_FALSE(output.Accepts(1e-3, 0));
  EXPECT_TRUE(output.Accepts(7e4, INFINITY));
  EXPECT_TRUE(output.Accepts(7e4, 65504));
  EXPECT_FALSE(output.Accepts(7e4, -INFINITY));
  EXPECT_FALSE(output.Accepts(6e4, INFINITY));
}

TEST(Comparator, TakesTheOpsOtherAnswersForTheirElementAlone) {
  OneOutput output("f32", 0);
  output.answer().alternatives.emplace(8, 0);
  EXPECT_FALSE(output.Accepts(NAN, 0));
  output.answer().alternatives.emplace(7, 0);
  EXPECT_TRUE(output.Accepts(NAN, 0));
  EXPECT_FALSE(output.Accepts(NAN, 1));
  output.answer().ignored.insert(7);
  EXPECT_TRUE(output.Accepts(NAN, 1));
}

TEST(Comparator, StatisticsCatchWhatTheWorstCaseLetsThrough) {
  const proto::OutputAccuracy facts = OneOutput("f32", 0, 10000).Compare(Times(1.0001));
  EXPECT_EQ(facts.wrong(), 0);
  EXPECT_GT(facts.rms_ratio(), 1);
  const proto::OutputAccuracy one_row = OneOutput("f32", 0, 10000).Compare([](auto& values) {
    for (int i = 64; i < 128; ++i) values[i] *= 1.00005;
  });
  EXPECT_LT(one_row.rms_ratio(), 1);
  EXPECT_GT(one_row.row_rms_ratio(), 1);
}

TEST(Comparator, BiasCatchesTruncationWhereRoundingTwiceIsAllowed) {
  OneOutput output("bf16", 0);
  std::ranges::copy(output.answer().values.span(), output.answer().staged.data());
  const proto::OutputAccuracy facts = output.Compare([](auto& values) {
    for (double& value : values)
      value =
          std::bit_cast<float>(std::bit_cast<uint32_t>(static_cast<float>(value)) & 0xFFFF0000U);
  });
  EXPECT_EQ(facts.wrong(), 0);
  EXPECT_GT(facts.bias_ratio(), 1);
}

TEST(Comparator, ZerosCountInTheStatisticsAndInTheReportedError) {
  OneOutput loose("f32", 0);
  std::ranges::fill(loose.answer().sensitivity.span(), 1e7);
  const proto::OutputAccuracy within_limits = loose.Compare(Times(0));
  EXPECT_EQ(within_limits.wrong(), 0);
  EXPECT_GT(within_limits.error(), 0.5);
  EXPECT_GT(within_limits.max_abs_error(), 4);
  EXPECT_GT(within_limits.rms_ratio(), 1);

  OneOutput small("f16", 0);
  for (double& value : small.answer().values.span()) value *= 0x1p-18;
  for (double& value : small.answer().magnitude.span()) value *= 0x1p-18;
  const proto::OutputAccuracy flushed = small.Compare(Times(0));
  EXPECT_EQ(flushed.wrong(), 0);
  EXPECT_GT(flushed.max_abs_error(), 0x1p-16);
  EXPECT_GT(flushed.rms_ratio(), 1);
}

TEST(Comparator, CallsACaseWeakWhenAllOfItMayBeFlushed) {
  OneOutput output("f16", 0, 1, "tiny");
  std::ranges::fill(output.answer().values.span(), 0x1p-13);
  EXPECT_FALSE(output.Compare(Times(1)).weak());
  EXPECT_EQ(output.Compare(Times(0)).wrong(), OneOutput::kSize);
  std::ranges::fill(output.answer().staged.span(), 0x1p-13);
  EXPECT_TRUE(output.Compare(Times(1)).weak());
  EXPECT_EQ(output.Compare(Times(0)).wrong(), 0);
}

TEST(Comparator, CallsACaseWeakWhenItsLimitPassesTheSignal) {
  EXPECT_FALSE(OneOutput("f32", 0, 1000, "large").Compare(Times(1)).weak());
  // However long a sum of one sign is, its limit stays below 10%.
  OneOutput cancels("f32", 0, 1 << 24, "large");
  EXPECT_FALSE(cancels.Compare(Times(1)).weak());
  for (double& magnitude : cancels.answer().magnitude.span()) magnitude *= 2;
  EXPECT_TRUE(cancels.Compare(Times(1)).weak());
  OneOutput exact("f32", 0, 1 << 24, "integers");
  exact.answer().flags = kAssayDirectSum | kAssayIntegerSum;
  EXPECT_FALSE(exact.Compare(Times(1)).weak());
}

// Compares one row of `dtype` within limits other than the derived ones.
template <class T>
proto::OutputAccuracy CompareRow(const char* dtype, const std::vector<T>& expected,
                                 const std::vector<T>& got, const Limits& limits,
                                 const proto::Tolerance& tolerance = {}) {
  const std::array<int64_t, 2> dims = {1, std::ssize(expected)};
  const std::vector<double> values(expected.begin(), expected.end());
  return Comparator({"y", &GetDType(dtype), dims, values}, limits, tolerance)
      .Compare(std::as_bytes(std::span(got)).data());
}

template <class T>
proto::OutputAccuracy CompareWithStored(const char* dtype, const std::vector<T>& stored,
                                        const std::vector<T>& got) {
  return CompareRow(dtype, stored, got, StoredLimits{std::as_bytes(std::span(stored)).data()});
}

TEST(Comparator, HoldsStoredFloatsToOnnxsLimitAndStoredIntegersToTheirBits) {
  const proto::OutputAccuracy facts =
      CompareWithStored<float>("f32", {1, 1, NAN, 0}, {1.0009F, 1.002F, -NAN, -0.0F});
  EXPECT_EQ(facts.wrong(), 1);
  EXPECT_EQ(facts.worst().position(1), 1);
  EXPECT_NEAR(facts.error(), 2, 0.01);
  // These two are the same double.
  constexpr int64_t kHuge = int64_t{1} << 60;
  EXPECT_EQ(CompareWithStored<int64_t>("i64", {kHuge, 3}, {kHuge + 1, 3}).wrong(), 1);
}

TEST(Comparator, AnRmsLimitLeavesOutWhatIsNotExpectedToBeFinite) {
  const std::vector<float> expected = {1, INFINITY, 1, 1, 1};
  const RmsLimit limit = {.error = 0.25, .signal = 1};
  const proto::OutputAccuracy facts = CompareRow<float>("f32", expected, {1, 0, 1, 2, 1}, limit);
  EXPECT_EQ(WorstRatio(facts), 2);
  EXPECT_EQ(facts.wrong(), 0);
  EXPECT_EQ(facts.worst().position(1), 3);

  proto::Tolerance tolerance;
  tolerance.set_rtol(1);
  const proto::OutputAccuracy widened =
      CompareRow<float>("f32", expected, {1, 0, 1, 2, 1}, limit, tolerance);
  EXPECT_EQ(WorstRatio(widened), 0.5);
  EXPECT_EQ(widened.derived_ratio(), 2);
  EXPECT_EQ(WorstRatio(CompareRow<float>("f32", expected, {NAN, 0, 1, 1, 1}, limit, tolerance)),
            HUGE_VAL);
}

TEST(Comparator, TimedSamplesMayDifferByTwiceTheLimitOrByAShareOfTheSignal) {
  const auto sampled = [](double first) {
    proto::ModelFacts facts;
    proto::OutputSample& sample = *facts.add_samples();
    sample.set_name("logits");
    sample.set_limit(0.25);
    for (const double value : {first, 0.0, 0.0, -HUGE_VAL}) sample.add_values(value);
    return facts;
  };
  EXPECT_EQ(CompareTimedSamples(sampled(20), sampled(21), 0), "");
  EXPECT_EQ(CompareTimedSamples(sampled(20), sampled(22), 0),
            "logits differs from the output that was checked by an RMS of 1, and the limit is 0.5");
  EXPECT_EQ(CompareTimedSamples(sampled(20), sampled(22), 0.125), "");
  EXPECT_NE(CompareTimedSamples(sampled(20), sampled(NAN), 0.125), "");
}

}  // namespace

}  // namespace assay::test
