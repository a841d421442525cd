// Green means checked: what a run owes, and which runs stay green.
#include <fmt/core.h>

#include <random>

#include "runner/base/glob.h"
#include "runner/results/result_file.h"
#include "tests/verdict/ci_job.h"

namespace assay::test {
namespace {

using testing::HasSubstr;

using Account = CiJob;

TEST_F(Account, AKernelThatComputesNothingFailsUnlessItIsUnavailableOrListed) {
  EXPECT_EQ(Check("NEW=declines"), 1);
  EXPECT_THAT(text, HasSubstr("DECLINED_ALL"));
  EXPECT_EQ(Check("NEW=unavailable"), 0) << text;
  EXPECT_THAT(text, HasSubstr("; unchecked: 1 untested kernel"));
  EXPECT_EQ(Check("NEW=unavailable", "--strict"), 1);
  EXPECT_EQ(Check("NEW=foreign", "--strict"), 0) << text;
  EXPECT_EQ(Run("", "--accuracy --plugin new.so --shape 0x8"), 1);
  EXPECT_EQ(Run("", "--accuracy -k 'relu/eigen/*' --shape 0x8"), 2);
  EXPECT_EQ(Check("", "-k relu/acme/f32/0x8"), 0) << text;
  folder.Write("skiplists/a.txtpb", "skip { test: '*/acme/*' reason: 'r' }");
  EXPECT_EQ(Check("NEW=declines", "--strict"), 0) << text;
}

TEST_F(Account, AKernelThatPassedHereAndIsUnavailableHasRegressed) {
  ASSERT_EQ(Run("", kCheck + std::string("--plugin old.so --json old.json")), 0);
  for (const char* mood : {"NEW=unavailable", "NEW=foreign"}) {
    EXPECT_EQ(Check(mood, "--baseline old.so"), 1);
    EXPECT_EQ(Check(mood, "--baseline old.json"), 1);
    EXPECT_EQ(Check(mood, "--json new.json"), 0);
    EXPECT_EQ(Run("", "compare old.json new.json"), 1);
  }
  // On a mixed fleet, the old run may be another machine's.
  folder.Write("far.json",
               ReplaceAll(Contents(folder / "old.json"), R"("model":")", R"("model":"2)"));
  EXPECT_EQ(Run("", "compare far.json new.json"), 0) << text;
  ASSERT_EQ(Check("", "--update-goldens"), 0);
  EXPECT_EQ(Check("NEW=unavailable", "--seed 3"), 1);
  EXPECT_THAT(text, HasSubstr("used to pass"));
}

TEST_F(Account, GoldensOfAKernelThatIsGoneStandInTheHeadline) {
  ASSERT_EQ(Check("", "--update-goldens"), 0);
  EXPECT_EQ(Check("", "--strict --require-goldens --bitwise"), 0) << text;
  EXPECT_EQ(Check("NEW=gone"), 0);
  EXPECT_THAT(text, HasSubstr("relu/acme/f32/* has goldens, and no plugin has that kernel"));
  EXPECT_EQ(Check("NEW=gone", "--strict"), 1);
  EXPECT_EQ(Check("NEW=gone", "--strict -x '*/acme/*'"), 0) << text;
  EXPECT_EQ(Run("", "--accuracy -k 'relu/*' --shape 4x8 --strict"), 1);
}

TEST_F(Account, StrictTakesADeclinedCaseOnlyOnceItIsRecorded) {
  EXPECT_EQ(Check("NEW=picky", "--json r.json"), 0);
  EXPECT_EQ(Check("NEW=picky", "--strict"), 1);
  EXPECT_THAT(text, HasSubstr("INCONCLUSIVE relu/acme/f32/5x8  DECLINED"));
  EXPECT_EQ(Run("", "report r.json --strict"), 1);
  EXPECT_EQ(Check("NEW=picky", "--strict --update-goldens"), 0) << text;
  EXPECT_EQ(Check("NEW=picky", "--strict --seed 2"), 0) << text;
  // An update that was left in a CI script accepts nothing worse without failing.
  EXPECT_EQ(Check("", "--strict --update-goldens"), 0) << text;
  EXPECT_EQ(Check("NEW=picky", "--strict --update-goldens"), 1);
  EXPECT_EQ(Check("NEW=unavailable", "--update-goldens"), 1);
}

TEST_F(Account, EachPluginAndPatternNeedsATest) {
  const std::string second = "--plugin " + ShellQuote(TestPlugin("moody"));
  EXPECT_EQ(Check("", "-k 'relu/eigen/*'"), 2);
  EXPECT_EQ(Check("", second + " -k 'relu/*'"), 2);
  EXPECT_THAT(text, HasSubstr("moody.so is selected"));
  EXPECT_EQ(Check("", second + " -k relu/acme/f32/4x8 --strict"), 0) << text;
  const std::string typo = "-k '*/good/*' -k '*/acne/*' ";
  EXPECT_EQ(Check("", typo + "--strict"), 1);
  EXPECT_EQ(
      Check("", typo + "--json r.json --markdown r.md --junit r.xml --csv r.csv --html r.html"), 0);
  for (const char* file : {"r.json", "r.md", "r.xml", "r.csv", "r.html"})
    EXPECT_THAT(Contents(folder / file), HasSubstr("acne")) << file;
  EXPECT_THAT(Contents(folder / "r.md"),
              testing::StartsWith("## PASS: 3 passed; unchecked: 1 unused pattern"));
}

TEST_F(Account, AJobMayTestOneOfAProjectsPlugins) {
  folder.Write("assay.txtpb", "plugins: 'new.so'\nplugins: '" + TestPlugin("moody") + "'");
  const std::string check = "--accuracy --strict --shape 4x8 ";
  ASSERT_EQ(Run("", check + "--update-goldens"), 0) << text;
  EXPECT_EQ(Run("", check + "-k '*/moody/*'"), 0) << text;
  EXPECT_EQ(Run("", check + "--plugin new.so"), 0) << text;
  EXPECT_EQ(Run("", check + "-k 'relu/eigen/*'"), 1);
}

TEST_F(Account, AnEmptyValueIsRefused) {
  for (const char* flag : {"--baseline ''", "--skiplists ' '", "--threshold=", "--min-speedup ''",
                           "--json --strict", "-x ''", "--device ''", "--baseline= --strict"}) {
    EXPECT_EQ(Check("", flag), 2) << flag;
    EXPECT_THAT(text, HasSubstr("expected a value")) << flag;
  }
}

TEST_F(Account, TheNewBuildExcusesNoFailureOfItsOwn) {
  std::filesystem::copy(folder / "new.so", folder / "copy.so");
  ASSERT_EQ(Check("NEW=wrong", "--json first.json"), 1);
  for (const std::string old : {"new.so", "copy.so", "first.json"}) {
    EXPECT_EQ(Check("NEW=wrong", "--json again.json --baseline " + old), 1) << old;
    EXPECT_THAT(text, HasSubstr("excuses no failure"));
  }
  EXPECT_EQ(Run("", "compare first.json again.json"), 1);
  EXPECT_EQ(Check("NEW=wrong OLD=wrong", "--baseline old.so --strict"), 0) << text;
  // A change that leaves the plugin's bytes alone is no mistake. Naming the new file is.
  EXPECT_EQ(Check("", "--baseline copy.so --strict"), 0) << text;
  EXPECT_EQ(Check("", "--baseline new.so --strict"), 1);
}

TEST_F(Account, AGateThatComparesNoTimeIsRefusedUnlessTheOldSideHasNone) {
  EXPECT_EQ(Time("NEW=renamed", "-x '*/good/*' --baseline old.so"), 2);
  EXPECT_THAT(text, HasSubstr("NOT COMPARABLE"));
  ASSERT_EQ(Run("", kCheck + std::string("--plugin old.so --json untimed.json")), 0);
  EXPECT_EQ(Time("", "--baseline untimed.json --json timed.json"), 2);
  EXPECT_EQ(Run("", "compare untimed.json timed.json"), 2);
  EXPECT_EQ(Run("", "compare timed.json untimed.json --fail-inconclusive"), 1);
  EXPECT_EQ(Run("", "compare timed.json untimed.json --accuracy"), 0) << text;
  EXPECT_EQ(Time("OLD=gone", "-k '*/acme/*' --baseline old.so"), 0) << text;
  EXPECT_THAT(text, testing::Not(HasSubstr("PASS")));
  EXPECT_EQ(Time("OLD=wrong", "-k '*/acme/*' --baseline old.so --strict"), 0) << text;
}

TEST_F(Account, LostTestsFailOnlyWhenAsked) {
  EXPECT_EQ(Check("NEW=gone", "--baseline old.so --fail-inconclusive"), 0);
  EXPECT_THAT(text, HasSubstr("; unchecked: 3 lost tests"));
  EXPECT_EQ(Check("NEW=gone", "--baseline old.so --strict"), 1);
  EXPECT_EQ(Time("NEW=gone", "--baseline old.so --fail-inconclusive"), 1);
  EXPECT_THAT(text, HasSubstr("1 timed test that this run lacks"));
}

TEST_F(Account, AGateEntryNeedsATimedTestUnlessItIsForAnotherRun) {
  const auto status = [&](const std::string& entry, const std::string& flags = "") {
    folder.Write("skiplists/a.txtpb", "threshold { percent: 5 reason: 'r' " + entry + " }");
    return Run("",
               "--performance --plugin new.so --shape 4x8 --time-budget 0.01 --strict " + flags);
  };
  for (const std::string dead :
       {"*/acme.old/*", "*acme.old*", "*/acme/bf16/*", "relu/acme/f32/9x9"}) {
    EXPECT_EQ(status("test: '" + dead + "'"), 1) << dead;
    EXPECT_THAT(text, HasSubstr("for " + dead + ", applies to no test"));
  }
  EXPECT_EQ(status("test: '*/acme/*'"), 0) << text;
  EXPECT_EQ(status("test: '*/acme/*'", "-k '*/good/*'"), 0) << text;
  EXPECT_EQ(status("test: '*/acme.old/*' hardware: 'h100'"), 0) << text;
  EXPECT_EQ(status("test: 't5_small/*'"), 0) << text;
  folder.Write("skiplists/a.txtpb",
               "time_limit { test: '*/acme/*' ms: 9 expires: '2020-01-01' reason: 'r' }");
  EXPECT_EQ(Time("", "--time-budget 0.01 --strict"), 1);
  EXPECT_THAT(text, HasSubstr("has expired"));
}

TEST_F(Account, ATestThatFailsAsListedIsNotTimedAndMeetsNoGate) {
  folder.Write("skiplists/a.txtpb",
               "xfail { test: '*/acme/*' reason: 'r' }\n"
               "time_limit { test: '*/acme/*' ms: 900 reason: 'r' }");
  EXPECT_EQ(Time("NEW=wrong", "--time-budget 0.01"), 0) << text;
  EXPECT_THAT(text, HasSubstr("applies to no test that was timed"));
  EXPECT_EQ(Time("NEW=wrong", "--time-budget 0.01 --strict"), 1) << text;
}

TEST_F(Account, WeakGeneratedCasesAloneAreNoEvidence) {
  folder.Write("skiplists/a.txtpb", "tolerance { test: '*/acme/*' atol: 1e30 reason: 'r' }");
  const std::string check = "--accuracy --plugin new.so --quick -k '*/good/*' ";
  ASSERT_EQ(Run("", check + "-k '*/acme/*' --json r.json"), 0) << text;
  const proto::Results run = ReadResults(folder / "r.json");
  const auto skipped = std::ranges::find_if(run.results(), [](const proto::Result& result) {
    return result.verdict() == proto::SKIP && result.cause() == proto::WEAK;
  });
  ASSERT_NE(skipped, run.results().end());
  EXPECT_EQ(Run("", check + "--strict -k " + ShellQuote(skipped->id())), 1) << text;
  EXPECT_THAT(text, HasSubstr("matches no test that computed anything"));
}

TEST_F(Account, CommandsThatReadNoGoldensRefuseTheirFlags) {
  ASSERT_EQ(Check("", "--json r.json"), 0);
  for (const char* command :
       {"compare r.json r.json --bitwise", "report r.json --require-goldens"}) {
    EXPECT_EQ(Run("", command), 2) << command;
    EXPECT_THAT(text, HasSubstr("reads no goldens"));
  }
}

TEST_F(Account, AGrossSlowdownIsSettledAfterTheBudgetIsSpent) {
  EXPECT_EQ(Time("NEW=slow", "-k '*/acme/*' --baseline old.so --time-budget 0.01"), 1) << text;
  EXPECT_THAT(text, HasSubstr("FAIL: 1 slower"));
}

TEST_F(Account, AShardIsCleanAloneAndNoWholeRun) {
  for (int shard = 0; shard < 5; ++shard) {
    EXPECT_EQ(Check("", fmt::format("--strict --shard {0}/5 --json s{0}.json", shard)), 0) << text;
  }
  EXPECT_EQ(Run("", "merge s?.json --strict --json all.json"), 0) << text;
  EXPECT_THAT(text, testing::Not(HasSubstr("unchecked")));
  EXPECT_EQ(Run("", "report s0.json --markdown -"), 0);
  EXPECT_THAT(text, HasSubstr("; unchecked: all but shard 0/5"));
  EXPECT_EQ(Run("", "report s0.json --strict"), 1);
  EXPECT_EQ(Run("", "compare all.json s0.json --strict"), 1);
  EXPECT_EQ(Run("", "compare s0.json all.json --strict"), 1);
}

// Draws a run's selection, skip list, baseline and shards.
class Mix {
 public:
  explicit Mix(unsigned seed) : chance_(seed) {
    for (const char* flag : {"-k", "-k", "-x"}) {
      if (chance_() % 3 == 0) selection += fmt::format(" {} '{}'", flag, Glob());
    }
    for (const std::string kind : {"skip", "xfail"}) {
      if (chance_() % 3 != 0) continue;
      listed.push_back(Glob());
      skip_list += fmt::format("{} {{ test: '{}' reason: 'r' {} }}\n", kind, listed.back(),
                               kind == "xfail" ? "strict: false" : "");
    }
    baseline = Pick({"", "", " --baseline old.so", " --baseline new.so", " --baseline copy.so",
                     " --baseline right.json", " --baseline wrong.json"});
    old_mood = Pick({"right", "gone", "declines", "unavailable", "renamed"});
    shards = 1 + static_cast<int>(chance_() % 4);
  }

  std::string selection;
  std::vector<std::string> listed;
  std::string skip_list;
  std::string baseline;
  std::string old_mood;
  int shards;

 private:
  std::string Pick(const std::vector<std::string>& choices) {
    return choices[chance_() % choices.size()];
  }
  std::string Glob() {
    return Pick({"*/acme/*", "*/acme/*", "*/acme/*", "*/good/*", "*/good/*", "*/4x8", "*/0x8",
                 "relu/*/f32/5x8", "*/acne/*", "relu/acme/f32/4x8", "*/eigen/f32/*", "relu/*"});
  }

  std::mt19937 chance_;
};

TEST_F(Account, NoMixOfFlagsPassesASelectedWrongKernel) {
  std::filesystem::copy(folder / "new.so", folder / "copy.so");
  ASSERT_EQ(Run("", kCheck + std::string("--plugin old.so --json right.json")), 0);
  ASSERT_EQ(Check("NEW=wrong", "--json wrong.json"), 1);
  int owed = 0;
  int clean = 0;
  for (unsigned seed = 0; seed < 60; ++seed) {
    const Mix mix(seed);
    SCOPED_TRACE(fmt::format("seed {}:{}{}\n{}", seed, mix.selection, mix.baseline, mix.skip_list));
    folder.Write("skiplists/a.txtpb", mix.skip_list);
    Check("", "list" + mix.selection);
    const bool must_fail = std::ranges::any_of(Split(text, '\n'), [&](const std::string& line) {
      const std::string id = line.substr(0, line.find(' '));
      return GlobMatch("relu/acme/f32/?x8", id) && !id.ends_with("0x8") &&
             std::ranges::none_of(mix.listed,
                                  [&](const auto& glob) { return GlobMatch(glob, id); });
    });
    const std::string moods = "NEW=wrong OLD=" + mix.old_mood;
    const int whole = Check(moods, mix.selection + mix.baseline);
    int worst = 0;
    std::string files;
    for (int shard = 0; shard < mix.shards; ++shard) {
      files += fmt::format(" s{}.json", shard);
      worst = std::max(worst,
                       Check(moods, fmt::format("{}{} --shard {}/{} --json 's{{shard}}.json'",
                                                mix.selection, mix.baseline, shard, mix.shards)));
    }
    EXPECT_EQ(worst == 0, whole == 0) << text;
    EXPECT_EQ(Run("", "merge" + files), whole) << text;
    EXPECT_FALSE(must_fail && whole == 0);
    owed += must_fail ? 1 : 0;
    clean += whole == 0 ? 1 : 0;
  }
  EXPECT_GT(owed, 20);
  EXPECT_GT(clean, 5);
}

}  // namespace
}  // namespace assay::test
