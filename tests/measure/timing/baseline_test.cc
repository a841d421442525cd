// The whole gate, on the scripted GPU, whose times are exact.
#include <gmock/gmock.h>

#include <filesystem>

#include "runner/base/text.h"
#include "tests/measure/timing/gate.h"

namespace assay::test {
namespace {

using testing::Contains;
using testing::HasSubstr;

TEST_F(Gate, SortsEachTestAgainstTheOldBuild) {
  Build("old", "same 100000 slower 100000 faster 100000 slightly 100000 gone 100000");
  Build("new", "same 100000 slower 105000 faster 80000 slightly 102000 added 100000");
  const Outcome run = Run("--baseline old/acme.so");
  EXPECT_EQ(run.status, 1) << run.text;
  const proto::Result& slower = run.Only("*/slower/*");
  EXPECT_EQ(slower.verdict(), proto::REGRESSION);
  EXPECT_EQ(slower.cause(), proto::SLOWER);
  EXPECT_NEAR(slower.timing().ratio_low(), 1.05, 1e-4);
  EXPECT_NEAR(slower.timing().ratio_high(), 1.05, 1e-4);
  EXPECT_EQ(slower.timing().against().pair_ratios_size(), 10);
  EXPECT_THAT(slower.repro(), HasSubstr("--baseline old/acme.so"));
  for (const char* kernel : {"*/same/*", "*/faster/*", "*/slightly/*", "*/added/*"}) {
    EXPECT_EQ(run.Only(kernel).verdict(), proto::PASS) << kernel;
  }
  EXPECT_TRUE(run.Only("*/faster/*").timing().against().faster());
  EXPECT_FALSE(run.Only("*/added/*").timing().has_ratio());
  EXPECT_EQ(run.results.baseline().results_size(), 5);
  EXPECT_THAT(run.text,
              testing::ContainsRegex("slower on cuda +100 µs +105 µs +\\+5.0% .* too slow"));
  EXPECT_THAT(run.text, HasSubstr("FAIL: 1 slower, 1 faster, 1 added, 1 removed, 2 unchanged"));
  EXPECT_THAT(run.text, testing::ContainsRegex("Removed: 1\n  [a-z]+/gone/"));
}

TEST_F(Gate, TheSuggestedEntryAcceptsOneSlowdownOnItsHardware) {
  Build("old", "a 100000 b 100000");
  Build("new", "a 120000 b 120000");
  EXPECT_EQ(Run("--baseline old --threshold 41").status, 0);
  folder_.Write("skiplists/speed.txtpb",
                R"(threshold { test: "*/a/*" percent: 41 hardware: "h100" reason: "safer" }
      threshold { test: "*/b/*" percent: 41 hardware: "sm_86" reason: "safer" })");
  const Outcome run = Run("--baseline old");
  EXPECT_EQ(run.Only("*/a/*").verdict(), proto::PASS);
  EXPECT_EQ(run.Only("*/b/*").verdict(), proto::REGRESSION);
  EXPECT_THAT(run.text,
              testing::ContainsRegex("threshold . test: \"relu/b/f32/2x8\" percent: 4[01] "));
}

TEST_F(Gate, GatesOnOtherKernelsAndOnMilliseconds) {
  Build("new", "fast 100000 slow 300000 slowest 400000");
  const Outcome free = Run("-k '*/fast/*' --relative-to slow");
  EXPECT_EQ(free.status, 0) << free.text;
  EXPECT_NEAR(free.Only().timing().speedup_low(), 3, 1e-3);
  EXPECT_EQ(Run("-k '*/fast/*' --relative-to slow --min-speedup 3.1").status, 1);
  EXPECT_THAT(Run("--relative-to slwo").text, HasSubstr("did you mean `slow`"));

  folder_.Write("skiplists/speed.txtpb",
                R"(speedup { test: "*/fast/*" over: "Slow" at_least: 2.9 reason: "r" }
      speedup { test: "*/fast/*" over: "slowest" at_least: 4.5 reason: "r" }
      time_limit { test: "*/slow*" ms: 0.35 reason: "r" })");
  const Outcome run = Run("");
  EXPECT_THAT(run.Only("*/fast/*").message(),
              testing::MatchesRegex(
                  "only 4.00× the speed of slowest .*speed.txtpb:2 asks for at least 4.5×"));
  EXPECT_EQ(run.Only("*/slow/*").verdict(), proto::PASS);
  EXPECT_EQ(run.Only("*/slowest/*").verdict(), proto::REGRESSION);
  EXPECT_THAT(run.Only("*/slowest/*").message(), HasSubstr("allows 350 µs"));
}

TEST_F(Gate, WhatCouldNotBeComparedIsNoPass) {
  Build("old", "other 100000");
  Build("new", "mine 100000 wrong -50000");
  EXPECT_EQ(Run("-k '*/mine/*' --baseline old").Only().cause(), proto::NOT_COMPARABLE);
  EXPECT_EQ(Run("-k '*/mine/*' --baseline old --fail-inconclusive").status, 1);
  const Outcome wrong = Run("-k '*/mine/*' --relative-to wrong --min-speedup 0.1");
  EXPECT_EQ(wrong.status, 0);
  EXPECT_EQ(wrong.Only().verdict(), proto::INCONCLUSIVE);
  EXPECT_THAT(wrong.text, HasSubstr("not compared with wrong"));
}

TEST_F(Gate, AnExclusiveGpuStillGetsPairs) {
  Build("old", "a 100000");
  Build("new", "a 110000");
  const Outcome run =
      Run("--baseline old", "SCRIPTED_GPU_LOCK=" + ShellQuote(folder_.Write("lock", "")));
  EXPECT_EQ(run.Only().cause(), proto::SLOWER) << run.text;
}

TEST_F(Gate, AStoredRunServesOnlyItsOwnMachine) {
  Build("new", "a 100000");
  ASSERT_EQ(Run("").status, 0);
  std::string stored = Contents(folder_ / "r.json");
  folder_.Write("old.json", stored);
  Build("new", "a 400000");
  const Outcome run = Run("--baseline old.json");
  EXPECT_EQ(run.Only().cause(), proto::SLOWER) << run.text;
  EXPECT_EQ(run.Only().timing().against().method(), proto::Against::STORED);
  folder_.Write("old.json", stored.replace(stored.find("H100"), 4, "A100"));
  const Outcome foreign = Run("--baseline old.json");
  EXPECT_EQ(foreign.status, 2);
  EXPECT_THAT(foreign.text, HasSubstr("another machine"));
}

TEST_F(Gate, CalibratesOnIdenticalCode) {
  Build("new", "a 100000");
  const Outcome run =
      InFolder(AssayProgram() + " calibrate --plugin new/acme.so --shape 2x8 --time-budget 0.5");
  EXPECT_EQ(run.status, 0) << run.text;
  EXPECT_THAT(run.text, HasSubstr("0.0% from separate processes, 0.0% side by side"));
  EXPECT_THAT(run.text, HasSubstr("False alarms at --threshold 5: 0 in"));
}

TEST_F(Gate, RefusesBadInput) {
  Build("new", "a 100000");
  folder_.Write("empty/notes.txt", "hello");
  for (const auto& [flags, error] : {std::pair{"--baseline nowhere", "nowhere does not exist"},
                                     {"--baseline empty", "expected a file named acme.so"},
                                     {"--baseline empty/notes.txt", "--baseline: "},
                                     {"--threshold 0", "--threshold: expected"},
                                     {"--min-speedup 2", "needs --relative-to"}}) {
    const Outcome run = Run(flags);
    EXPECT_EQ(run.status, 2) << flags;
    EXPECT_THAT(run.text, HasSubstr(error));
  }
  for (const auto& [entry, error] :
       {std::pair{"threshold { test: '*' reason: 'r' }", "such as `percent: 20`, found none"},
        {"time_limit { test: '*' reason: 'r' ms: -1 }", "found -1"},
        {"skip { test: '*' reason: 'r' at_least: 2 }", "belongs to speedup"}}) {
    folder_.Write("skiplists/a.txtpb", entry);
    EXPECT_THAT(Run("").text, HasSubstr(error));
  }
}

TEST(OldBuild, RunsWithItsOwnLibraries) {
  const std::filesystem::path built = BuildFolder() / "tests/measure/timing";
  const std::string mine = "--performance --threshold 10000 --shape 2x8 --plugin " +
                           ShellQuote((built / "new/linked.so").string());
  const TempFolder old;
  std::filesystem::copy(built / "new/linked.so", old.path());
  const Outcome shared = Assay(mine + " --baseline " + ShellQuote(old / ""));
  EXPECT_TRUE(shared.Only().timing().against().identical_code());
  EXPECT_THAT(shared.results.notes(), Contains(HasSubstr("so no change in it is measured")));

  std::filesystem::copy(built / "old/libkernels.so", old.path());
  const Outcome run = Assay(mine + " --baseline " + ShellQuote(old / ""));
  EXPECT_EQ(run.Only().config(), "new");
  EXPECT_EQ(run.results.baseline().results(0).config(), "old");
  EXPECT_FALSE(run.Only().timing().against().identical_code());
  EXPECT_THAT(run.results.baseline().loaded(),
              Contains(testing::Property(&proto::LoadedFile::path, old / "libkernels.so")));
}

TEST(OldBuild, MayBeOneOfAssayItself) {
  const Outcome run =
      Assay("--performance --threshold 10000 -k 'relu/eigen/f32/*' --shape 2x8 --baseline " +
            ShellQuote(BuildFolder().string()));
  EXPECT_TRUE(run.Only().timing().has_ratio_high()) << run.text;
  EXPECT_THAT(run.text, HasSubstr("loaded identical files"));
}

}  // namespace

}  // namespace assay::test
