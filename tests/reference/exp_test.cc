#include "reference/exp.h"

#include <gtest/gtest.h>

#include <cmath>

namespace assay::test {
namespace {

TEST(ExpOfNegative, IsWithinThreeUlpOfTheLibrarys) {
  for (const double least : {reference::kLeastExponent, -1.0, -1e-9}) {
    for (int i = 0; i <= 100000; ++i) {
      const double x = least * i / 100000;
      ASSERT_NEAR(reference::ExpOfNegative(x) / std::exp(x), 1, 3 * 0x1p-52) << x;
    }
  }
  EXPECT_EQ(reference::ExpOfNegative(0), 1);
  EXPECT_TRUE(std::isnan(reference::ExpOfNegative(NAN)));
}

}  // namespace

}  // namespace assay::test
