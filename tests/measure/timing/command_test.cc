// `assay time`, mostly on numbers that the commands print.
#include <gmock/gmock.h>

#include "runner/base/text.h"
#include "runner/results/result_file.h"
#include "tests/support/cli.h"

namespace assay::test {
namespace {

using testing::HasSubstr;

Outcome Time(const std::string& words) {
  const TempFolder folder;
  Outcome outcome =
      Shell(AssayProgram() + " time --json " + ShellQuote(folder / "r.json") + " " + words);
  if (outcome.status < 2) outcome.results = ReadResults(folder / "r.json");
  return outcome;
}

TEST(TimeCommand, ComparesTheLastPrintedNumber) {
  const std::string words =
      R"(--metric 'step: (\S+) ms' --against 'echo step: 9 ms; echo step: 100 ms' )";
  const Outcome slower = Time(words + "-- echo step: 1.1e2 ms");
  EXPECT_EQ(slower.status, 1) << slower.text;
  EXPECT_NEAR(slower.Only().timing().ratio_low(), 1.1, 1e-9);
  EXPECT_EQ(Time(words + "--threshold 21 -- 'echo step: 110 ms >&2'").status, 0);
  const Outcome better = Time(words + "--higher-is-better -- echo step: 110 ms");
  EXPECT_EQ(better.status, 0);
  EXPECT_TRUE(better.Only().timing().against().faster());
}

TEST(TimeCommand, TimesByTheWallAndPassesWordsUnchanged) {
  const Outcome run =
      Time(R"(--threshold 10000 --against true -- test 'a $b --json' = 'a $b --json')");
  EXPECT_EQ(run.status, 0) << run.text;
  EXPECT_GE(run.Only().timing().against().pair_ratios_size(), 8);
  EXPECT_GT(run.Only().timing().median_ns(), 0);
}

TEST(TimeCommand, ACommandThatFailsIsNeverFast) {
  const Outcome broken = Time("--against true -- 'echo oops; exit 3'");
  EXPECT_EQ(broken.status, 1);
  EXPECT_EQ(broken.Only().output(), "oops\n");
  EXPECT_EQ(Time("--timeout 2 --against true -- sleep 1000").Only().cause(), proto::TIMEOUT);
  for (const auto& [words, error] :
       {std::pair{"--against false -- true", "the old command exited with status 1"},
        {"--against true", "expected two commands"},
        {"--metric '(' --against true -- true", "expected a regular expression"},
        {"--metric 'x(.*)' --against 'echo x1' -- true",
         "the new command printed nothing that matches"},
        {"--metric 'x(.*)' --against 'echo x1,024' -- true", "printed `1,024`"}}) {
    const Outcome run = Time(words);
    EXPECT_EQ(run.status, 2) << words;
    EXPECT_THAT(run.text, HasSubstr(error));
  }
}

TEST(TimeCommand, ReadsAWholeNumberInOneUnitOrNone) {
  const std::string words = "--metric '([0-9.]+) ?[a-z]*$' --against 'echo 900 ms' -- echo ";
  const std::string leading =
      "--metric 'step: ([0-9.]+)' --against 'echo step: 900 ms' -- echo step: ";
  for (const std::string printed : {"1,800 ms", "1.8e+03 ms", "1 800 ms", "1:30 ms", "1m30s"}) {
    const Outcome run = Time(leading + printed);
    EXPECT_EQ(run.status, 2) << printed;
    EXPECT_THAT(run.text, HasSubstr("finds only the")) << printed;
  }
  EXPECT_THAT(Time(words + "1,800 ms").text, HasSubstr("finds only the `800`"));
  EXPECT_THAT(Time(words + "1.8 s").text, HasSubstr("print one unit"));
  EXPECT_EQ(Time(leading + "900ms, 12 left").status, 0);
  const std::string any = "--metric '[:=,] ?([0-9.]+)' --against ";
  EXPECT_THAT(Time(any + "'echo time_ms: 900' -- echo time_s: 9").text,
              HasSubstr("print one unit"));
  EXPECT_THAT(Time(any + "'echo =9 it/s' -- echo =1 it/s").text, HasSubstr("--higher-is-better"));
  const std::string first = "--metric '^t.([0-9.]+)' --against ";
  for (const std::string commands :
       {"'echo t=41.5 loss=2' -- echo t=41.5 lr=1", "'echo t,41.5,128' -- echo t,41.5,129",
        "'echo t 41.5.' -- echo t 41.5"}) {
    EXPECT_EQ(Time(first + commands + " ").status, 0) << commands;
  }
  EXPECT_EQ(Time("--strict " + first + "'echo t=1' -- echo t=1").status, 1);
  EXPECT_EQ(Time("--metric 'a,([0-9]+),' --against 'echo a,5,1' -- echo a,5,2").status, 0);
}

TEST(TimeCommand, APipelineFailsWithAnyOfItsCommands) {
  EXPECT_EQ(Time("--against true -- 'false | cat'").status, 1);
  EXPECT_EQ(Time("--against 'false | cat' -- true").status, 2);
  EXPECT_EQ(Time("--metric '[0-9]+' --against 'echo 5' -- 'yes 5 | head -1'").status, 0);
}

}  // namespace

}  // namespace assay::test
