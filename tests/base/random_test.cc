#include "runner/base/random.h"

#include <gtest/gtest.h>

#include <vector>

namespace assay::test {
namespace {

// The values are those of Random123's Philox4x32 with seven rounds.
TEST(Random, IsPhilox) {
  EXPECT_EQ(Random(0).Bits(0), 0x0D893F645F6FB709);
  EXPECT_EQ(Random(0).Bits(1), 0x4F730A484F121F81);
  EXPECT_EQ(Random(0x0123456789ABCDEF).Bits(2 * 0x500000007), 0x5418F3B88DD4A994);
  EXPECT_EQ(Random(0x0123456789ABCDEF).Bits(2 * 0x500000007 + 1), 0x164AFF27D0FDDA04);
}

TEST(Random, FillsWithTheSameBitsFromAnyCounter) {
  const Random random(0xFEDCBA9876543210);
  for (const uint64_t first : {0UL, 1UL, 7UL, 0x1FFFFFFF0UL, 0x1FFFFFFF3UL}) {
    for (const size_t count : {0, 1, 2, 31, 32, 33, 34, 131}) {
      std::vector<uint64_t> bits(count);
      random.Fill(first, bits);
      for (size_t i = 0; i < count; ++i)
        ASSERT_EQ(bits[i], random.Bits(first + i)) << first << " " << i;
    }
  }
}

TEST(Random, FillsWithTheFirstBitsOfEachFork) {
  const Random random(0xFEDCBA9876543210);
  for (const uint64_t first : {0UL, 7UL, 0xFFFFFFF3UL}) {
    std::vector<uint64_t> bits(37);
    random.FillFromForks(first, bits);
    for (size_t i = 0; i < bits.size(); ++i)
      ASSERT_EQ(bits[i], random.Fork(first + i).Bits(0)) << first << " " << i;
  }
}

}  // namespace

}  // namespace assay::test
