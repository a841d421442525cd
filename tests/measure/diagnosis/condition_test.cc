#include "runner/measure/diagnosis/condition.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gtest/gtest.h>

namespace assay {
namespace {

std::string RuleOf(int64_t failing, const FailsAt& fails_at) {
  const Condition found = FindCondition("S", failing, fails_at);
  return fmt::format("{}{}", fmt::join(found.clauses, ", "), found.examples);
}

TEST(Condition, NamesBoundsAndRests) {
  EXPECT_EQ(RuleOf(1, [](int64_t) { return true; }), "");
  EXPECT_EQ(RuleOf(101, [](int64_t s) { return s > 100; }), "S > 100");
  EXPECT_EQ(RuleOf(1, [](int64_t s) { return s < 40; }), "S ≤ 39");
  EXPECT_EQ(RuleOf(1, [](int64_t s) { return s == 1; }), "S = 1");
  EXPECT_EQ(RuleOf(0, [](int64_t s) { return s == 0; }), "S = 0");
  EXPECT_EQ(RuleOf(1, [](int64_t s) { return s % 8 != 0; }), "S is no multiple of 8");
  EXPECT_EQ(RuleOf(16, [](int64_t s) { return s % 16 == 0; }), "S is a multiple of 16");
  EXPECT_EQ(RuleOf(33, [](int64_t s) { return s > 1 && s % 32 == 1; }),
            "S > 32, S is 1 more than a multiple of 32");
  EXPECT_EQ(RuleOf(513, [](int64_t s) { return s > 512 && s < 1024 && s % 2 == 1; }),
            "S > 512, S ≤ 1023, S is odd");
}

TEST(Condition, FindsEveryTileOfATail) {
  for (int64_t tile = 4; tile <= 256; tile *= 2) {
    EXPECT_EQ(RuleOf(tile + 1, [=](int64_t s) { return s > tile && s % tile != 0; }),
              fmt::format("S > {0}, S is no multiple of {0}", tile));
  }
}

TEST(Condition, SaysNothingOfValuesThatCannotBeTried) {
  EXPECT_EQ(RuleOf(64, [](int64_t s) { return s % 64 == 0 ? std::optional(true) : std::nullopt; }),
            "");
}

TEST(Condition, GivesExamplesWhereNoRuleFits) {
  EXPECT_EQ(RuleOf(5, [](int64_t s) { return s % 5 == 0 || s == 7; })
                .rfind("S is for example 5, 7, 10", 0),
            0);
}

}  // namespace
}  // namespace assay
