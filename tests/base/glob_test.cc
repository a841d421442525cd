#include "runner/base/glob.h"

#include <gtest/gtest.h>

#include <random>

namespace assay {
namespace {

TEST(Glob, HasNoWildcardsButStarAndQuestionMark) {
  EXPECT_TRUE(GlobMatch("a*/?", "a/b/c"));
  EXPECT_FALSE(GlobMatch("a/?", "a/bc"));
  EXPECT_TRUE(GlobMatch("*[8]", "test_add[8]"));
  EXPECT_FALSE(GlobMatch("*[8]", "test_add8"));
  EXPECT_TRUE(GlobMatch("[!a]\\*", "[!a]\\b"));
}

TEST(PatternIndex, FindsWhatTryingEachGlobFinds) {
  std::mt19937 engine(1);
  const auto word = [&](std::string_view letters) {
    std::string text(engine() % 7, ' ');
    for (char& letter : text) letter = letters[engine() % letters.size()];
    return text;
  };
  PatternIndex index;
  std::vector<std::string> globs(300);
  for (size_t i = 0; i < globs.size(); ++i) index.Add(TestPattern(globs[i] = word("ab/*?")), i);
  for (int trial = 0; trial < 300; ++trial) {
    const std::string text = word("ab/");
    std::vector<size_t> expected;
    for (size_t i = 0; i < globs.size(); ++i) {
      if (GlobMatch(globs[i], text)) expected.push_back(i);
    }
    ASSERT_EQ(index.Find(text), expected) << text;
  }
}

bool Matches(const char* glob, const char* id) {
  PatternIndex index;
  index.Add(TestPattern(glob), 0);
  const bool matches = TestPattern(glob).Matches(id);
  EXPECT_EQ(index.Find(id).size(), matches ? 1 : 0) << glob;
  return matches;
}

TEST(TestPattern, TakesAnySpellingOfADType) {
  for (const char* glob :
       {"gelu/acme/fp16/*", "*/Float16/*", "GELU/*/half/8", "*fp16*", " *f16/? "}) {
    EXPECT_TRUE(Matches(glob, "gelu/acme/f16/8")) << glob;
  }
  EXPECT_TRUE(Matches("*/bfloat16+int4/*", "mm/acme/bf16+i4/8"));
  EXPECT_TRUE(Matches("*fp16*", "gelu/acme.fp16/f32/8"));
  EXPECT_FALSE(Matches("*/fp16/*", "gelu/acme/bf16/8"));
  EXPECT_FALSE(Matches("*fp16*", "gelu/acme/bf16/8"));
  EXPECT_FALSE(Matches("gelu/half/*", "gelu/f16/f32/8"));
}

TEST(TestPattern, AFlagTakesAnyCaseAndSpellingOfAWholePart) {
  for (const char* glob : {"*/fp16/*", "*/Float16/*", "GELU/ac*/half/8", "*/acme.fast/*"}) {
    EXPECT_TRUE(TestPattern(glob).Selects("gelu/acme.Fast/f16/8")) << glob;
    EXPECT_TRUE(TestPattern(glob).MayMatchCaseOf("gelu/acme.Fast/f16/")) << glob;
  }
  EXPECT_FALSE(TestPattern("*/fp16/*").Selects("gelu/acme/bf16/8"));
  EXPECT_FALSE(TestPattern("gelu/*/fp16/*").MayMatchCaseOf("gelu/acme/bf16/"));
}

TEST(TestPattern, AFlagTakesAPartWithAWildcardAsItWasTyped) {
  EXPECT_TRUE(TestPattern("*RMS*").Selects("rms_norm/acme.RMS/f32/8"));
  EXPECT_FALSE(TestPattern("*RMS*").Selects("rms_norm/eigen/f32/8"));
  EXPECT_TRUE(TestPattern("*fp16*").Selects("gelu/acme.fp16/f32/8"));
  EXPECT_FALSE(TestPattern("*fp16*").Selects("gelu/acme/f16/8"));
}

TEST(TestPattern, AFlagSelectsEveryIdThatItsPlainGlobMatches) {
  std::mt19937 engine(1);
  const auto join = [&](const std::vector<std::string>& pieces) {
    std::string text;
    for (size_t count = engine() % 6; count > 0; --count) text += pieces[engine() % pieces.size()];
    return text;
  };
  int matches = 0;
  for (int trial = 0; trial < 20000; ++trial) {
    const std::string glob = join({"a", "A", "/", "fp16", "*", "*", "?"});
    const std::string id = join({"a", "A", "/", "fp16"});
    if (!GlobMatch(glob, id)) continue;
    ++matches;
    ASSERT_TRUE(TestPattern(glob).Selects(id)) << glob << " on " << id;
  }
  EXPECT_GT(matches, 1000);
}

}  // namespace
}  // namespace assay
