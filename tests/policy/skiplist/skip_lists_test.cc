#include "runner/policy/skiplist/skip_lists.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <random>

#include "runner/base/text.h"
#include "runner/policy/skiplist/edit.h"
#include "tests/support/facts.h"
#include "tests/support/paths.h"
#include "tests/support/refusal.h"

namespace assay {
namespace {

using testing::HasSubstr;

std::string Skip(const std::string& test, const std::string& reason, const std::string& more = "") {
  return "skip { test: '" + test + "' reason: '" + reason + "' " + more + " }\n";
}

// The reason of the skip that applies.
std::string Winner(const std::vector<std::filesystem::path>& folders, const std::string& id) {
  const SkipLists lists(folders, "2027-01-01");
  const Entry* entry = lists.Find(id, test::H100())[Entry::kSkip];
  return entry == nullptr ? "" : entry->fields.reason();
}

TEST(SkipList, ReadsEachKindWithItsLine) {
  const std::vector<Entry> entries = ParseSkipList(R"(# A comment.
skip      { test: "conv/cudnn/*"     hardware: "sm_86" reason: "out of memory at batch 32" }
xfail     { test: "softmax/acme*"    cause: MISMATCH   reason: "..." expires: "2027-03-01" }
flaky     { test: "matmul/acme.splitk/*" reason: "atomics" }
tolerance { test: "gelu/acme/*"      scale: 4          reason: "..." }
skip { test: "*" reason: "déjà vu" expires: "2027/3/1" })",
                                                   "f");
  std::string names;
  for (const Entry& entry : entries) names += entry.Name() + ";";
  ASSERT_EQ(names, "skip f:2;xfail f:3;flaky f:4;tolerance f:5;skip f:6;");
  EXPECT_EQ(entries[3].fields.scale(), 4);
  EXPECT_EQ(entries[4].fields.reason(), "déjà vu");
  EXPECT_EQ(entries[4].fields.expires(), "2027-03-01");
}

// Shards hash these lines, and `skiplist check` prints those that it removes.
TEST(SkipList, AnEntryIsWrittenWithEveryField) {
  for (
      const std::string line :
      {R"(xfail { test: "*" hardware: "cpu" cause: CRASH strict: false reason: "r" expires: "2027-03-01" })",
       R"(tolerance { test: "*" scale: 2 atol: 0.5 rtol: 0.25 reason: "r" })",
       R"(threshold { test: "*" percent: 20 reason: "r" })",
       R"(threshold { test: "*" percent: 20 of: "mean" reason: "r" })",
       R"(speedup { test: "*" over: "cublas" at_least: 0.9 reason: "r" })",
       R"(time_limit { test: "*" ms: 0.25 reason: "r" })"}) {
    const Entry entry = ParseSkipList(line, "f").at(0);
    EXPECT_EQ(FormatEntry(entry.KindName(), entry.fields), line);
  }
  EXPECT_EQ(proto::SkipListEntry::descriptor()->field_count(), 14);
}

TEST(SkipList, RefusesEntriesThatWouldHideThingsOrDoNothing) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"\nskip { test: '*' reason: ' ' }", "f:2: this entry has no reason"},
      {"skip { reason: 'r' }", "names no tests"},
      {Skip("gelu/acme", "r"), "did you mean `gelu/acme/*`?"},
      {Skip("gelu/{a,b}/*", "r"), "no wildcards but * and ?"},
      {Skip("*", "r", "hardware: 'sm_9o'"), "f:1: unknown hardware tag `sm_9o`; did you mean"},
      {Skip("*", "r", "expires: '01/03/2027'"), "expected a date as YYYY-MM-DD"},
      {Skip("*", "r", "expires: '2027-02-29'"), "expected a date"},
      {Skip("*", "r", "expires: ''"), "expected a date"},
      {Skip("*", "r", "cause: CRASH"), "belong to xfail entries"},
      {Skip("*", "r", "atol: 1"), "belong to tolerance entries"},
      {"xfail { test: '*' reason: 'r' strict: false }", "must expire"},
      {"xfail { test: '*' reason: 'r' cause: INTERMITTENT }", "add `strict: false`"},
      {"xfail { test: '*' reason: 'r' cause: NONDETERMINISTIC }", "write a `flaky` entry"},
      {"xfail { test: '*' reason: 'r' cause: ERROR_GREW }", "--update-goldens"},
      {"xfail { test: '*' reason: 'r' cause: 999 }", "found 999"},
      {"tolerance { test: '*' reason: 'r' }", "changes nothing"},
      {"tolerance { test: '*' reason: 'r' scale: 0 }", "`scale` of 1 or more"},
      {"tolerance { test: '*' reason: 'r' scale: inf }", "finite `scale`"},
      {"tolerance { test: '*' reason: 'r' rtol: nan }", "finite `rtol`"},
  };
  for (const auto& item : cases) {
    EXPECT_THAT(test::Refusal([&] { ParseSkipList(item.first, "f"); }), HasSubstr(item.second));
  }
}

TEST(SkipList, OneRuleDecidesBetweenEntries) {
  const test::TempFolder folder;
  const std::vector<std::filesystem::path> folders = {folder / "low", folder / "high"};
  const std::string id = "gelu/acme/f32/8";
  folder.Write("low/b", Skip("gelu/*", "first") + Skip("gelu/*", "later"));
  EXPECT_EQ(Winner(folders, id), "later");
  folder.Write("low/a1", Skip("gelu/*", "hardware", "hardware: 'sm_90'"));
  EXPECT_EQ(Winner(folders, id), "hardware");
  folder.Write("low/a0", Skip("gelu/acme/*", "specific") + Skip(id, "x", "hardware: 'cpu'") +
                             Skip(id, "x", "expires: '2026-12-31'"));
  EXPECT_EQ(Winner(folders, id), "specific");
  folder.Write("high/deep/é a.txt", Skip("*", "higher"));
  EXPECT_EQ(Winner(folders, id), "higher");
}

TEST(SkipList, LeavesOutBackupsAndReadsAFolderOnce) {
  const test::TempFolder folder;
  for (const char* name : {"a.txtpb", "a.txtpb~", "a.txtpb.orig", ".git/a", "README.md"}) {
    folder.Write(std::string("lists/") + name, Skip("*", "r"));
  }
  std::filesystem::create_symlink("lists", folder / "link");
  EXPECT_EQ(SkipLists({folder / "link", folder / "lists", folder / "absent"}, "").entries().size(),
            1);
}

// What a glob means, written to be obviously right.
bool SlowMatch(std::string_view glob, std::string_view id) {
  if (glob.empty()) return id.empty();
  if (glob[0] == '*') {
    return SlowMatch(glob.substr(1), id) || (!id.empty() && SlowMatch(glob, id.substr(1)));
  }
  return !id.empty() && (glob[0] == '?' || glob[0] == id[0]) &&
         SlowMatch(glob.substr(1), id.substr(1));
}

TEST(SkipList, TheMostSpecificMatchWinsInAnyOrder) {
  std::mt19937 random(1);
  const auto word = [&](std::string_view letters, size_t size) {
    std::string text;
    while (text.size() < size) text += letters[random() % letters.size()];
    return text;
  };
  const auto literals = [](const std::string& glob) {
    return std::ranges::count_if(glob, [](char c) { return c != '*' && c != '?'; });
  };
  const test::TempFolder folder;
  int matched = 0;
  for (int round = 0; round < 100; ++round) {
    std::vector<std::string> globs;
    std::string text;
    for (int i = 0; i < 8; ++i) {
      globs.push_back(word("ab/*?", random() % 4) + "*" + word("ab/*?", random() % 4));
      text += Skip(globs.back(), globs.back());
    }
    folder.Write("list", text);
    const SkipLists lists({folder.path()}, "");
    for (int i = 0; i < 50; ++i) {
      const std::string id = word("ab/", random() % 8);
      std::string best;
      for (const std::string& glob : globs) {
        if (SlowMatch(glob, id) && literals(glob) >= literals(best)) best = glob;
      }
      const Entry* entry = lists.Find(id, {})[Entry::kSkip];
      ASSERT_EQ(entry == nullptr ? "" : entry->fields.reason(), best) << id << "\n" << text;
      matched += best.empty() ? 0 : 1;
    }
  }
  EXPECT_GT(matched, 1000);
}

}  // namespace
}  // namespace assay
