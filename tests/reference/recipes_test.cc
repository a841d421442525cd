// What the manual promises of the indices that ops make, for several seeds.
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "assay/ops.h"
#include "tests/reference/driver.h"

namespace assay::test {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::Each;
using testing::Ge;
using testing::IsSupersetOf;
using testing::Le;
using testing::Not;

using Numbers = std::vector<double>;

std::vector<Inputs> SeededInputs(const Driver& driver, const Shape& dims,
                                 const std::string& recipe) {
  std::vector<Inputs> all;
  for (int seed = 0; seed < 8; ++seed) {
    Dice dice(seed);
    all.push_back(driver.Draw(driver.InputShapes(dims), dice, recipe, -2));
  }
  return all;
}

// The values of one input, for each seed.
std::vector<Numbers> SeededValues(const Driver& driver, const Shape& dims,
                                  const std::string& recipe, size_t input) {
  std::vector<Numbers> all;
  for (const Inputs& inputs : SeededInputs(driver, dims, recipe))
    all.push_back(inputs.at(input).values);
  return all;
}

Numbers Gaps(const Numbers& values) {
  Numbers gaps(values.size());
  std::adjacent_difference(values.begin(), values.end(), gaps.begin());
  return {gaps.begin() + 1, gaps.end()};
}

size_t Distinct(const Numbers& values) { return std::set(values.begin(), values.end()).size(); }

constexpr int64_t kPage = 4;

// A case of paged attention with seven sequences.
struct PagedCase {
  static std::vector<PagedCase> All(const std::string& recipe, int64_t queries) {
    std::vector<PagedCase> all;
    for (const Inputs& inputs :
         SeededInputs(Driver(PagedAttention()), {7, 2, 1, queries, 30, 2, kPage}, recipe))
      all.emplace_back(inputs);
    return all;
  }

  explicit PagedCase(const Inputs& given)
      : inputs(given), keys(given[4].values), queries(Gaps(given[5].values)) {
    for (const Shape& i : Indices(given[3].shape)) {
      const int64_t filled = std::min(static_cast<int64_t>(keys[i[0]]) - i[1] * kPage, kPage);
      (filled > 0 ? pages : unused_entries).push_back(given[3](i));
      for (int64_t slot = 0; slot < filled; ++slot)
        slots.insert(static_cast<int64_t>(given[3](i)) * kPage + slot);
    }
  }
  double room() const { return static_cast<double>(inputs[3].shape[1] * kPage); }

  Inputs inputs;
  Numbers keys;
  Numbers queries;
  Numbers pages;
  Numbers unused_entries;
  std::set<int64_t> slots;
};

TEST(PagedRecipes, PlainCasesAreShuffledAndUnevenAndReachTheLastColumn) {
  for (const PagedCase& made : PagedCase::All("", 5)) {
    EXPECT_FALSE(std::ranges::is_sorted(made.pages));
    EXPECT_EQ(Distinct(made.pages), made.pages.size());
    EXPECT_THAT(made.pages, Contains(made.inputs[1].shape[0] - 1));
    EXPECT_GT(Distinct(made.keys), 1U);
    EXPECT_GT(Distinct(made.queries), 1U);
    EXPECT_GT(std::ranges::max(made.keys), made.room() - kPage);
    for (size_t b = 0; b < made.keys.size(); ++b)
      EXPECT_THAT(made.queries[b], AllOf(Ge(1), Le(made.keys[b])));
  }
  for (const PagedCase& made : PagedCase::All("", 1)) EXPECT_THAT(made.queries, Each(1));
}

TEST(PagedRecipes, PoisonedSpoilsAllThatIsUnusedAndNoResult) {
  for (const PagedCase& made : PagedCase::All("poisoned", 5)) {
    EXPECT_THAT(made.unused_entries, AllOf(Contains(-1), Each(-1)));
    for (const int cache : {1, 2}) {
      for (const Shape& i : Indices(made.inputs[cache].shape))
        ASSERT_NE(std::isnan(made.inputs[cache](i)), made.slots.contains(i[0] * kPage + i[1]));
    }
    for (const Result& result : Driver(PagedAttention()).Evaluate(made.inputs))
      EXPECT_THAT(result.values, Each(Not(testing::IsNan())));
  }
}

TEST(PagedRecipes, EmptyHasSequencesWithoutKeysOrQueries) {
  for (const PagedCase& made : PagedCase::All("empty", 5)) {
    EXPECT_THAT(made.keys, AllOf(Contains(0), Contains(Ge(1))));
    EXPECT_THAT(made.queries, Contains(0));
  }
  for (const PagedCase& made : PagedCase::All("empty", 1)) {
    EXPECT_THAT(made.keys, Contains(0));
    EXPECT_THAT(made.queries, Each(1));
  }
}

TEST(PagedRecipes, SharedRepeatsFirstPages) {
  for (const PagedCase& made : PagedCase::All("shared", 5)) {
    Numbers first_pages;
    for (const Shape& i : Indices({7, 1})) first_pages.push_back(made.inputs[3](i));
    EXPECT_LT(Distinct(first_pages), first_pages.size());
  }
}

TEST(PagedRecipes, InOrderAndFullAreRegular) {
  for (const PagedCase& made : PagedCase::All("in_order", 5))
    EXPECT_THAT(Gaps(made.pages), Each(1));
  for (const PagedCase& made : PagedCase::All("full", 5)) {
    EXPECT_THAT(made.keys, Each(made.room()));
    EXPECT_THAT(made.queries, Each(5));
  }
}

TEST(MergeRecipes, EmptyPartsAreMarkedAndHoldZeros) {
  for (const bool plus : {false, true}) {
    const Driver driver(MergeAttention{.plus_inf_empty = plus});
    for (const Inputs& inputs : SeededInputs(driver, {3, 4, 2, 1}, "empty")) {
      Numbers empty_parts(8);
      for (size_t i = 0; i < inputs[1].values.size(); ++i) {
        if (std::isfinite(inputs[1].values[i])) continue;
        EXPECT_EQ(inputs[1].values[i], plus ? HUGE_VAL : -HUGE_VAL);
        EXPECT_EQ(inputs[0].values[i], 0);
        ++empty_parts[i % 8];
      }
      EXPECT_THAT(empty_parts, IsSupersetOf({1, 3}));
    }
  }
}

TEST(SlotRecipes, OnlyPaddedLeavesBothEndsFree) {
  const Driver driver{CacheWrite()};
  const Shape dims = {20, 1, 2, 4};  // The cache has 48 slots.
  for (const Numbers& slots : SeededValues(driver, dims, "", 2)) {
    EXPECT_THAT(slots, AllOf(IsSupersetOf({0, 47}), Each(Ge(0))));
    EXPECT_EQ(Distinct(slots), slots.size());
  }
  for (const Numbers& slots : SeededValues(driver, dims, "padded", 2))
    EXPECT_THAT(slots, AllOf(Contains(-1), Contains(Ge(1)), Not(Contains(0)), Not(Contains(47))));
  for (const Numbers& slots : SeededValues(driver, dims, "in_order", 2))
    EXPECT_THAT(Gaps(slots), Each(1));
}

TEST(GroupRecipes, ShareOutAllRowsAsTheirNamesSay) {
  const auto groups = [](const std::string& recipe) {
    std::vector<Numbers> all;
    for (const Numbers& offsets :
         SeededValues(Driver(GroupedMatMul()), {16, 320, 1, 1}, recipe, 2)) {
      EXPECT_EQ(offsets.front(), 0);
      EXPECT_EQ(offsets.back(), 320);
      all.push_back(Gaps(offsets));
    }
    EXPECT_THAT(all, Each(Each(Ge(0))));
    return all;
  };
  EXPECT_THAT(groups(""), Each(testing::ResultOf(Distinct, Ge(4U))));
  EXPECT_THAT(groups("balanced"), Each(Each(20)));
  EXPECT_THAT(groups("one_expert"), Each(Contains(320)));
  int64_t idle = 0;
  for (const Numbers& rows : groups("empty")) {
    EXPECT_EQ(rows.front(), 0);
    EXPECT_EQ(rows.back(), 0);
    idle += std::ranges::count(rows, 0);
  }
  EXPECT_GT(idle, 8 * 16 / 2);
}

TEST(TargetRecipes, IgnoreTheirShareOfRows) {
  const auto share = [](const std::string& recipe) {
    double ignored = 0;
    for (const Numbers& targets : SeededValues(Driver(CrossEntropy()), {100, 7}, recipe, 1)) {
      EXPECT_EQ(targets[0] == -100, recipe == "all_ignored");
      ignored += static_cast<double>(std::ranges::count(targets, -100));
    }
    return ignored / 800;
  };
  EXPECT_NEAR(share(""), 0.2, 0.06);
  EXPECT_NEAR(share("mostly_ignored"), 0.9, 0.06);
  EXPECT_EQ(share("all_ignored"), 1);
  EXPECT_THAT(SeededValues(Driver(CrossEntropy()), {100, 7}, "", 1), Each(IsSupersetOf({0, 6})));
}

TEST(EmbeddingRecipes, RepeatIndicesAndNameThePaddingRow) {
  const Driver driver{EmbeddingBackward()};
  const Shape dims = {400, 1000, 1};
  for (const Numbers& indices : SeededValues(driver, dims, "repeated", 1))
    EXPECT_EQ(Distinct(indices), 1U);
  for (const Numbers& indices : SeededValues(driver, dims, "runs", 1))
    EXPECT_THAT(std::ranges::count(Gaps(indices), 0), AllOf(Ge(360), Le(398)));
  EXPECT_THAT(SeededValues(Driver(EmbeddingBackward{3}), {9, 1000, 1}, "", 1), Each(Contains(3)));
}

TEST(MadeInputs, PositionsReachBothEndsOfTheTables) {
  EXPECT_THAT(SeededValues(Driver(ExtendedRope()), {1, 50, 1, 2}, "", 3),
              Each(AllOf(IsSupersetOf({0, 49}), Each(AllOf(Ge(0), Le(49))))));
}

TEST(MadeInputs, AGroupIndexShufflesWholeGroups) {
  for (const Numbers& index : SeededValues(Driver(QuantizedMatMul{8}), {1, 1, 32}, "", 5)) {
    EXPECT_FALSE(std::ranges::is_sorted(index));
    for (const int group : {0, 1, 2, 3}) EXPECT_EQ(std::ranges::count(index, group), 8);
  }
}

TEST(MadeInputs, ScansHaveNegativeRatesAndSequencesThatChange) {
  for (const Inputs& inputs : SeededInputs(Driver(SelectiveScan()), {1, 600, 2, 1, 1, 2}, "")) {
    EXPECT_THAT(inputs[2].values, Each(testing::Lt(0)));
    EXPECT_THAT(Gaps(inputs[9].values), AllOf(Contains(1), Each(testing::AnyOf(0, 1))));
  }
}

TEST(MadeInputs, SavedStatisticsNormaliseTheirRows) {
  const auto expect_normalised = [](const Driver& norm, const Inputs& inputs, bool centred) {
    const Array& x = inputs[0];
    Array normed = x;
    for (const Shape& i : Indices(x.shape))
      normed(i) = (x(i) - (centred ? inputs[2]({i[0]}) : 0)) * inputs[centred ? 3 : 2]({i[0]});
    Inputs plain = {x, {{5}, Numbers(5, 1)}};
    if (centred) plain.push_back(Array::Of({5}));
    EXPECT_TRUE(Near(normed, norm(plain)));
  };
  for (const Inputs& inputs : SeededInputs(Driver(RmsNormBackward{0.25F}), {3, 5}, ""))
    expect_normalised(Driver(RmsNorm{0.25F}), inputs, false);
  for (const Inputs& inputs : SeededInputs(Driver(LayerNormBackward{0.25F}), {3, 5}, ""))
    expect_normalised(Driver(LayerNorm{0.25F}), inputs, true);
}

TEST(Recipes, ALongSoftmaxRowInF16KeepsItsWeight) {
  for (const Numbers& y : SeededValues(Driver(SoftmaxBackward()).As<f16>("y"), {1, 70000}, "", 0))
    EXPECT_NEAR(std::accumulate(y.begin(), y.end(), 0.0), 1, 1e-3);
}

}  // namespace
}  // namespace assay::test
