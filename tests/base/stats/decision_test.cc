// The gate's rule on seeded synthetic timings.
#include "runner/base/stats/decision.h"

#include <gmock/gmock.h>

#include <cmath>
#include <numbers>

#include "runner/base/random.h"
#include "runner/base/stats/median.h"
#include "runner/base/stats/replay.h"
#include "runner/measure/timing/rounds.h"

namespace assay::test {
namespace {

struct Noise {
  const char* name;
  double jitter = 0.005;
  double tail = 0;    // The scale of Cauchy noise, which only slows.
  double offset = 0;  // Of each process, for its life.
  double wild = 0;    // The share of processes that are 30% slower.
  double drift = 0;   // The machine's step from one turn to the next.
};

class Machine {
 public:
  Machine(const Noise& noise, uint64_t seed) : noise_(noise), random_(seed) {}

  double Pair(double true_ratio) {
    std::array<double, 2> pace = {true_ratio, 1};
    for (double& one : pace)
      one *= std::exp(noise_.offset * Bell()) * (Uniform() < noise_.wild ? 1.3 : 1);
    std::array<std::vector<proto::TimeFacts>, 2> turns;
    for (int round = 0; round < 5; ++round) {
      const size_t first = Uniform() < 0.5 ? 0 : 1;
      for (const size_t side : {first, 1 - first}) {
        level_ += noise_.drift * (Bell() + 0.5);
        const double stall = noise_.tail * std::tan(std::numbers::pi / 2 * Uniform());
        turns[side].emplace_back().add_device_ns(
            pace[side] * std::exp(level_ + noise_.jitter * Bell()) * (1 + stall));
      }
    }
    return RatioOfTurns(turns[0], turns[1]);
  }

  Reading Test(double true_ratio, const Bounds& bounds, size_t most_pairs = 150) {
    std::vector<double> ratios;
    Reading reading;
    level_ = 0;
    while (!reading.settled && ratios.size() < most_pairs) {
      ratios.push_back(Pair(true_ratio));
      reading = Read(ratios, Band::Threshold(5), bounds);
    }
    return reading;
  }

 private:
  double Uniform() { return ToUniform(random_.Bits(counter_++)); }
  double Bell() { return ToBell(random_.Bits(counter_++)); }

  Noise noise_;
  Random random_;
  uint64_t counter_ = 0;
  double level_ = 0;
};

class Synthetic : public testing::TestWithParam<Noise> {
 protected:
  // Of `tests` in runs of 100.
  int Count(double true_ratio, int tests, Decision decision) const {
    const Bounds bounds(100);
    Machine machine(GetParam(), 1);
    int count = 0;
    for (int i = 0; i < tests; ++i)
      count += machine.Test(true_ratio, bounds).decision == decision ? 1 : 0;
    return count;
  }
};

TEST_P(Synthetic, SameCodePasses) { EXPECT_EQ(Count(1, 500, Decision::kPass), 500); }

TEST_P(Synthetic, ASlowdownOfTheThresholdIsCaught) {
  EXPECT_GE(Count(1.05, 200, Decision::kAlarm), 196);
}

TEST_P(Synthetic, HalfTheThresholdRaisesNoAlarm) {
  EXPECT_EQ(Count(1.025, 100, Decision::kAlarm), 0);
}

INSTANTIATE_TEST_SUITE_P(
    Gate, Synthetic,
    testing::Values(
        Noise{.name = "Quiet"}, Noise{.name = "Drift", .drift = 0.01},
        Noise{.name = "HeavyTails", .tail = 0.01},
        Noise{.name = "ProcessOffsets", .offset = 0.012, .wild = 0.05},
        Noise{.name = "All", .tail = 0.005, .offset = 0.008, .wild = 0.03, .drift = 0.005}),
    [](const auto& test) { return test.param.name; });

TEST(SlowStart, AFewPairsKeepTheBoundAndCatchTheThreshold) {
  const Bounds bounds = Bounds(1).ForStart(true);
  constexpr int kTests = 1000;
  const auto alarms = [&](double true_ratio, double offset) {
    Machine machine({.name = "", .offset = offset, .wild = 0.01}, 4);
    int count = 0;
    for (int i = 0; i < kTests; ++i)
      count += machine.Test(true_ratio, bounds, 12).decision == Decision::kAlarm ? 1 : 0;
    return count;
  };
  EXPECT_EQ(bounds.run.least(), 3);
  for (const double offset : {0.005, 0.02, 0.04})
    EXPECT_LE(alarms(1, offset), kFalseAlarmChance * kTests) << offset;
  EXPECT_GE(alarms(1.05, 0.005), 0.9 * kTests);
}

TEST(MedianBounds, AreRarelyEverWrongHoweverOftenTheyAreRead) {
  constexpr int kSequences = 4000;
  const MedianBounds bounds(0.05);
  const Random random(2);
  int wrong = 0;
  for (uint64_t sequence = 0; sequence < kSequences; ++sequence) {
    std::vector<double> seen;
    bool ever = false;
    while (seen.size() < 60 && !ever) {
      // Skewed, with the median 1.
      seen.push_back(-std::log2(ToUniform(random.Bits(100 * sequence + seen.size()))));
      ever = bounds.Of(seen).value_or(Interval{0, 2}).low > 1;
    }
    wrong += ever ? 1 : 0;
  }
  EXPECT_LE(wrong, 0.05 * kSequences * 1.1);
  // The allowance is used, not wasted.
  EXPECT_GE(wrong, 0.05 * kSequences * 0.7);
}

TEST(MedianBounds, NeedMorePairsForMoreTests) {
  EXPECT_EQ(MedianBounds(0.01).least(), 8);
  EXPECT_EQ(MedianBounds(0.01 / 100).least(), 15);
  EXPECT_FALSE(MedianBounds(0.01).Of(std::vector<double>(7, 2)));
  const Interval first = MedianBounds(0.01).Of({3, 1, 4, 8, 5, 2, 7, 6}).value_or(Interval{});
  EXPECT_EQ(first.low, 1);
  EXPECT_EQ(first.high, 8);
}

TEST(Decision, FollowsTheThreshold) {
  const Band band = Band::Threshold(10);
  EXPECT_EQ(Decide({1.051, 1.06}, band), Decision::kAlarm);
  EXPECT_EQ(Decide({1.049, 1.099}, band), Decision::kPass);
  EXPECT_EQ(Decide({1.049, 1.101}, band), Decision::kUndecided);
  EXPECT_TRUE(IsImprovement({0.5, 0.95}, band));
  EXPECT_FALSE(IsImprovement({0.5, 0.96}, band));
}

TEST(Decision, APassComesSoonerThanAnyClaimOfChange) {
  const auto read = [](size_t pairs, double ratio) {
    return Read(std::vector(pairs, ratio), Band::Threshold(5), Bounds(100));
  };
  EXPECT_FALSE(read(7, 1).settled);
  EXPECT_TRUE(read(8, 1).settled);
  for (const double changed : {0.5, 1.04, 2.0}) {
    EXPECT_FALSE(read(14, changed).settled);
    EXPECT_FALSE(read(14, changed).improved);
    EXPECT_TRUE(read(15, changed).settled);
  }
}

TEST(Replay, FindsSmallerSlowdownsOnAQuieterMachine) {
  const Bounds bounds(1);
  const auto record = [](double offset) {
    Machine machine({.name = "", .jitter = 0, .offset = offset}, 3);
    std::vector<double> ratios(80);
    for (double& ratio : ratios) ratio = machine.Pair(1);
    return ratios;
  };
  EXPECT_EQ(SmallestCaught(record(0.0002), bounds), 0.5);
  EXPECT_THAT(SmallestCaught(record(0.03), bounds), testing::Optional(testing::Ge(10)));
  EXPECT_NEAR(Scatter(record(0.03)), 0.03 * std::sqrt(2), 0.012);
  EXPECT_EQ(ReplayInTurn(record(0.001), Band::Threshold(5), bounds).verdicts, 10);
  EXPECT_EQ(ReplayInTurn(std::vector<double>(16, 1.1), Band::Threshold(5), bounds).alarms, 2);
}

}  // namespace

}  // namespace assay::test
