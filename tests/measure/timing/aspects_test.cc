// The gate on costs other than the typical call's.
#include <ctime>
#include <thread>

#include "runner/base/machine.h"
#include "runner/measure/timing/stretch.h"
#include "runner/verdict/aspect_rules.h"
#include "runner/worker/timing/process_watch.h"
#include "tests/measure/timing/gate.h"

namespace assay::test {
namespace {

using testing::HasSubstr;

class Aspects : public Gate {
 protected:
  Outcome With(const std::string& habit, const std::string& flags = "--baseline old") {
    Build("old", "a 1000000");
    Build("new", "a 1000000");
    folder_.Write("new/habit", habit);
    return Run(flags);
  }

  static proto::Against::Aspect Of(const Outcome& run, const std::string& name) {
    for (const proto::Against::Aspect& aspect : run.Only().timing().against().aspects()) {
      if (aspect.name() == name) return aspect;
    }
    return {};
  }
};

TEST_F(Aspects, StallsFailWhateverTheirPeriod) {
  for (const char* period : {"3", "4", "100"}) {
    const Outcome run = With(std::string("stalls ") + period);
    EXPECT_EQ(run.Only().cause(), proto::SLOWER) << run.text;
    EXPECT_NEAR(run.Only().timing().ratio(), 1, 1e-3);
    EXPECT_NEAR(Of(run, "mean").ratio(), 2, 0.1);
    EXPECT_THAT(run.text, HasSubstr(R"(of: "mean" percent: )"));
  }
}

TEST_F(Aspects, StallsThatWereThereBeforePassAndCostOneStretch) {
  folder_.Write("old/habit", "stalls 3");
  const Outcome run = With("stalls 3");
  EXPECT_EQ(run.Only().verdict(), proto::PASS) << run.text;
  EXPECT_EQ(Of(run, "mean").pairs(), 1);
}

TEST_F(Aspects, AnEntryAcceptsStallsAndNothingElse) {
  folder_.Write("skiplists/s.txtpb",
                R"(threshold { test: "*" of: " Mean" percent: 300 reason: "r" })");
  EXPECT_EQ(With("stalls 3").status, 0);
  Build("new", "a 1100000");
  EXPECT_EQ(Run("--baseline old").status, 1);
}

TEST_F(Aspects, ASpeedupMustHoldForTheMeanToo) {
  Comparand other = {.name = "b", .min_speedups = {{1.5, "--min-speedup", ""}}};
  other.ratios.assign(20, 0.5);
  other.aspects[Aspect::kMean] = {std::vector(20, 900.0), std::vector(20, 1000.0)};
  proto::Result result;
  JudgeAspects(other, Bounds(1), result);
  EXPECT_EQ(result.cause(), proto::SLOWER);
  EXPECT_THAT(result.message(), HasSubstr("--min-speedup asks for at least 1.5×"));
}

TEST_F(Aspects, LateCallsNewAddressesAndSpinningThreadsFail) {
  for (const auto& [habit, name] : {std::pair{"tires 500", "late_calls"},
                                    {"settles 3", "new_addresses"},
                                    {"spins 1", "spinning_threads"}}) {
    const Outcome run = With(habit);
    EXPECT_EQ(run.status, 1) << run.text;
    EXPECT_TRUE(Of(run, name).slower()) << run.text;
    EXPECT_NEAR(run.Only().timing().ratio(), 1, 1e-3);
  }
}

TEST_F(Aspects, SpinningIsMentionedWithoutABaseline) {
  const Outcome run = With("spins 1", "--time-budget 0.01");
  EXPECT_EQ(run.status, 0);
  EXPECT_THAT(run.text, HasSubstr("it leaves 1 thread spinning"));
}

TEST_F(Aspects, MemoryIsReportedAndFailsOnlyUnderAnEntry) {
  const Outcome free = With("hoards 64", "--baseline old --markdown -");
  EXPECT_EQ(free.status, 0) << free.text;
  EXPECT_NEAR(free.Only().timing().peak_memory_bytes() / 0x1p20, 64, 4);
  EXPECT_THAT(free.text, testing::ContainsRegex("Other costs\n\n.*peak memory is 6"));
  folder_.Write("old.json", Contents(folder_ / "r.json"));

  folder_.Write("skiplists/s.txtpb",
                R"(threshold { test: "*" of: "peak_memory" percent: 10 reason: "r" }
                   threshold { test: "*/a/*" percent: 20 reason: "r" })");
  const Outcome gated = Run("--baseline old");
  EXPECT_EQ(gated.Only().cause(), proto::SLOWER) << gated.text;
  EXPECT_EQ(gated.Only().entries_size(), 2);
  EXPECT_EQ(gated.Only().timing().against().threshold_percent(), 20);
  EXPECT_THAT(Run("--baseline old.json").text, HasSubstr("an entry limits peak memory"));
  folder_.Write("old/habit", "hoards 64");
  EXPECT_EQ(Run("--baseline old").Only().verdict(), proto::PASS);
}

TEST_F(Aspects, ALeakIsReportedAndCountsAsPeakMemory) {
  const Outcome free = With("leaks 8");
  EXPECT_EQ(free.status, 0) << free.text;
  EXPECT_THAT(Of(free, "peak_memory").change(), HasSubstr("peak memory is"));
  folder_.Write("skiplists/s.txtpb",
                R"(threshold { test: "*" of: "peak_memory" percent: 10 reason: "r" })");
  EXPECT_TRUE(Of(Run("--baseline old"), "peak_memory").slower());
}

TEST_F(Aspects, AKernelThatTunesItselfIsTimedAfterwards) {
  const Outcome run = With("tunes 25");
  EXPECT_EQ(run.Only().verdict(), proto::PASS) << run.text;
  EXPECT_NEAR(run.Only().timing().ratio(), 1, 1e-3);
  EXPECT_THAT(run.Only().notes(), testing::Contains(HasSubstr("is slower at first")));
  EXPECT_EQ(With("warms 200").Only().verdict(), proto::PASS);
  // Nor does the old side's tuning hide a slowdown.
  folder_.Write("old/habit", "tunes 25");
  folder_.Write("new/habit", "");
  Build("new", "a 1200000");
  EXPECT_NEAR(Run("--baseline old").Only().timing().ratio(), 1.2, 1e-3);
}

TEST_F(Aspects, AShortStretchIsStated) {
  EXPECT_THAT(With("", "--baseline old --time-budget 3").text, HasSubstr("looked for in 0.1 s"));
}

TEST_F(Aspects, ASlowStarterPaysOnlyAFewTimes) {
  const Outcome run = With("dawdles 2100");
  EXPECT_EQ(run.Only().verdict(), proto::PASS) << run.text;
  EXPECT_TRUE(run.Only().timing().against().slow_start());
  EXPECT_EQ(run.Only().timing().against().pair_ratios_size(), 3);
  EXPECT_THAT(Of(run, "first_call").change(), HasSubstr("the first call is 2."));
}

TEST_F(Aspects, AMisspeltAspectIsRefused) {
  folder_.Write("skiplists/s.txtpb",
                R"(threshold { test: "*" of: "firstcall" percent: 9 reason: "r" })");
  const Outcome run = With("");
  EXPECT_EQ(run.status, 2);
  EXPECT_THAT(run.text, HasSubstr("did you mean `first_call`"));
}

Turns TurnsOf(double typical_ns, double mean_ns, double waited_ns) {
  proto::TimeFacts turn;
  turn.add_device_ns(typical_ns);
  turn.set_mean_ns(mean_ns);
  turn.set_waited_ns(waited_ns);
  return Turns(8, turn);
}

TEST(Stretch, OnlyWaitsForACoreAreExcused) {
  EXPECT_EQ(MeanOfStretch(TurnsOf(100, 400, 0)), 400);
  EXPECT_EQ(MeanOfStretch(TurnsOf(100, 400, 300)), 100);
  EXPECT_EQ(MeanOfStretch(TurnsOf(100, 400, 100)), 300);
  // Its own threads wait for each other in every call.
  EXPECT_EQ(MeanOfStretch(TurnsOf(100, 100, 50)), 100);
}

// Both threads always want the one core, so each waits for half of what the process gets.
TEST(Stretch, AWaitForAnOwnThreadIsNoExcuse) {
  const Pinned one_core(ChooseCores(1));
  const Stopwatch watch;
  const std::clock_t start = std::clock();
  const CoreWaits waits(1);
  const auto spin = [&] {
    while (std::clock() - start < CLOCKS_PER_SEC / 5) {
    }
  };
  const std::jthread other(spin);
  spin();
  const double excused_ns = waits.Read().by_others_ns;
  EXPECT_LT(excused_ns, watch.Nanoseconds() - 0.19e9);
}

}  // namespace
}  // namespace assay::test
