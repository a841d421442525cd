#include "runner/policy/skiplist/check.h"

#include <gmock/gmock.h>

#include "runner/policy/skiplist/add.h"
#include "tests/support/facts.h"
#include "tests/support/paths.h"
#include "tests/support/refusal.h"

namespace assay {
namespace {

using test::Measured;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::MatchesRegex;
using testing::StartsWith;

constexpr const char* kFirst = "gelu/acme/f32/8";
constexpr const char* kSecond = "gelu/acme/f32/9";

std::string Line(const std::string& kind, const std::string& test, const std::string& more = "") {
  return kind + " { test: '" + test + "' reason: 'r' " + more + " }\n";
}

proto::Result Needing(const char* id, double derived_ratio, double ratio = 0.9) {
  proto::Result result = Measured(id);
  result.mutable_accuracy()->mutable_outputs(0)->set_derived_ratio(derived_ratio);
  result.mutable_accuracy()->mutable_outputs(0)->set_error(ratio);
  return result;
}

proto::Result Failed(const char* id, proto::Verdict verdict, proto::Cause cause) {
  proto::Result result = Measured(id, verdict, cause);
  result.set_verdict(verdict);
  result.set_cause(cause);
  result.set_fails_run(true);
  return result;
}

std::vector<proto::Results> OnH100(const std::vector<proto::Result>& results) {
  proto::Results run;
  *run.add_environments() = test::H100();
  for (const proto::Result& result : results) *run.add_results() = result;
  return {run};
}

class SkipListCheck : public testing::Test {
 public:
  // "line: why", and sets `fixed`.
  std::vector<std::string> Check(const std::string& text,
                                 const std::vector<proto::Result>& results = {}) {
    folder.Write("list", text);
    const SkipLists lists({folder.path()}, "2027-01-01");
    std::vector<std::string> found;
    std::vector<Edit> edits;
    for (const StaleEntry& stale : CheckSkipLists(lists, 0, known, OnH100(results))) {
      found.push_back(std::to_string(stale.entry->place.line) + ": " + stale.why);
      if (stale.fix) edits.push_back(*stale.fix);
    }
    fixed = ApplyEdits(text, edits);
    return found;
  }

  test::TempFolder folder;
  KnownTests known = {{{kFirst, "cuda"}, {kSecond, "cuda"}}, true, {"cudnn"}, {}};
  std::string fixed;
};

TEST_F(SkipListCheck, RemovesUnmatchedAndExpiredEntriesAndKeepsComments) {
  const std::string live = Line("skip", "gelu/*", "hardware: 'sm_86'");
  EXPECT_THAT(Check("# Above.\n  " + Line("skip", "gleu/*") + live +
                    "xfail {  # Inside.\n test: '*' reason: '#1' expires: '2026-12-31'\n}\n" +
                    "flaky { test: '*/acne/*' reason: 'r' }  # Beside."),
              ElementsAre("2: matches no test; did you mean `gelu`?", "4: expired on 2026-12-31",
                          "7: matches no test; did you mean `acme`?"));
  EXPECT_EQ(fixed, "# Above.\n" + live + "# Inside.\n# Beside.");
}

TEST_F(SkipListCheck, KeepsEntriesForKernelsThatAreNotLoaded) {
  const std::string text = Line("skip", "conv/cudnn/*") + Line("skip", "gelu/mine*");
  known.plugins_loaded = false;
  EXPECT_THAT(Check(text), ElementsAre(MatchesRegex("2: matches no test.*--plugin.*")));
  EXPECT_EQ(fixed, text);
}

TEST_F(SkipListCheck, FindsEntriesWhoseRemovalChangesNothing) {
  const std::string broad = Line("skip", "gelu/*");
  EXPECT_THAT(Check(broad + broad), ElementsAre(MatchesRegex("1: is shadowed by skip .*list:2")));
  EXPECT_EQ(fixed, broad);
  EXPECT_EQ(Check(broad + Line("skip", kFirst) + Line("xfail", kFirst)).size(), 2);
  EXPECT_EQ(fixed, broad);
  EXPECT_THAT(Check(Line("xfail", "*", "cause: CRASH") + Line("xfail", "gelu/*")),
              ElementsAre(StartsWith("1: is shadowed")));
}

TEST_F(SkipListCheck, KeepsEntriesThatMatterElsewhereOrLater) {
  EXPECT_THAT(Check(Line("skip", "*", "hardware: 'sm_90'") + Line("xfail", kFirst)), IsEmpty());
  EXPECT_THAT(Check(Line("skip", "*", "expires: '2027-02-01'") + Line("skip", kFirst)), IsEmpty());
  EXPECT_THAT(Check(Line("xfail", "*") + Line("xfail", kFirst, "cause: CRASH")), IsEmpty());
}

TEST_F(SkipListCheck, RemovesAnEntryOnlyWhenAllItsTestsPass) {
  for (const char* kind : {"skip", "xfail", "flaky"}) {
    const std::string line = Line(kind, "gelu/*");
    EXPECT_THAT(Check(line, {Measured(kFirst), Measured(kSecond)}),
                ElementsAre("1: now passes in 2 results"));
    EXPECT_EQ(fixed, "");
    EXPECT_THAT(Check(line, {Measured(kFirst)}), ElementsAre(HasSubstr("did not run")));
    EXPECT_EQ(fixed, line);
    Check(line, {Measured(kFirst), Measured(kSecond, proto::SKIP, proto::LISTED)});
    EXPECT_EQ(fixed, line);
    Check(line, {Measured(kFirst), Failed(kSecond, proto::FAIL, proto::MISMATCH)});
    EXPECT_EQ(fixed, line);
    EXPECT_THAT(Check(Line(kind, "gelu/*", "hardware: 'sm_86'"), {Measured(kFirst)}), IsEmpty());
  }
  EXPECT_THAT(Check(Line("flaky", kFirst), {Measured(kFirst, proto::FLAKY)}), IsEmpty());
  EXPECT_THAT(
      Check(Line("xfail", kFirst, "strict: false expires: '2027-02-01'"), {Measured(kFirst)}),
      IsEmpty());
}

TEST_F(SkipListCheck, TightensATolerance) {
  const std::string line = Line("tolerance", kFirst, "scale: 1e2");
  EXPECT_THAT(Check(line, {Needing(kFirst, 0.9)}), ElementsAre(StartsWith("1: is not needed")));
  EXPECT_THAT(Check(line, {Needing(kFirst, 60)}), IsEmpty());
  EXPECT_THAT(Check(line, {Needing(kFirst, 2.5)}), ElementsAre(HasSubstr("looser than needed")));
  EXPECT_EQ(fixed, Line("tolerance", kFirst, "scale: 4"));
  EXPECT_THAT(Check(Line("tolerance", kFirst, "scale: 4"), {Needing(kFirst, 2.5)}), IsEmpty());
  EXPECT_THAT(Check(Line("tolerance", kFirst, "atol: 1"), {Needing(kFirst, 2.5, 0.01)}),
              ElementsAre(HasSubstr("errors reach 0.01 of what it allows")));
}

TEST_F(SkipListCheck, AddsEntriesThatExcuseExactlyTheFailures) {
  const std::vector<proto::Results> runs =
      OnH100({Failed(kFirst, proto::FAIL, proto::CRASH),
              Failed(kSecond, proto::FLAKY, proto::NONDETERMINISTIC),
              Failed("gelu/acme/f32/1", proto::FAIL, proto::INTERMITTENT),
              Failed("gelu/acme/f32/2", proto::REGRESSION, proto::ERROR_GREW),
              Measured("gelu/acme/f32/3")});
  const SkipLists none({}, "2027-01-01");
  const NewEntries entries = EntriesFor(runs, none, "bug \"7\"", "2027-02-01");
  EXPECT_EQ(entries.unlistable, 1);
  std::string text;
  for (const std::string& line : entries.lines.at("cuda-sm_90.txtpb")) text += line + "\n";
  EXPECT_THAT(text, HasSubstr(R"(xfail { test: "gelu/acme/f32/8" hardware: "sm_90" cause: CRASH )"
                              R"(reason: "bug \"7\"" expires: "2027-02-01" })"));
  folder.Write("list", text);
  const SkipLists lists({folder.path()}, "2027-01-01");
  EXPECT_EQ(lists.entries().size(), 3);
  EXPECT_THAT(EntriesFor(runs, lists, "again", "").lines, IsEmpty());
  EXPECT_EQ(lists.Find(kFirst, test::Avx2Cpu())[Entry::kXfail], nullptr);
  EXPECT_THAT(test::Refusal([&] { EntriesFor(runs, none, " ", ""); }), HasSubstr("--reason"));
}

TEST_F(SkipListCheck, KeepsOneOfTenThousandEntriesForTheSameTests) {
  for (int i = 0; i < 5000; ++i)
    known.tests.push_back({"gelu/acme/f16/" + std::to_string(i), "cuda"});
  const std::string line = Line("tolerance", "gelu/*", "scale: 2");
  std::string text;
  for (int i = 0; i < 10000; ++i) text += line;
  EXPECT_EQ(Check(text).size(), 9999);
  EXPECT_EQ(fixed, line);
}

}  // namespace
}  // namespace assay
