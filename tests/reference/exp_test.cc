#include "reference/exp.h"

#include <gtest/gtest.h>

#include <algorithm>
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

TEST(PortableExp, IsZeroWhereTheResultWouldBeSubnormal) {
  EXPECT_GT(reference::PortableExp(reference::kLeastExponent), 0);
  EXPECT_EQ(reference::PortableExp(reference::kLeastExponent - 1), 0);
  EXPECT_EQ(reference::PortableExp(-HUGE_VAL), 0);
}

// Just below 1 it subtracts ln 2 from nearly as much, so there its error is relative to 1.
TEST(PortableLog, IsWithinFourUlpOfTheLibrarysOrOfOne) {
  for (const int exponent : {-1070, -1022, -60, -2, -1, 0, 1, 17, 1023}) {
    for (int i = 0; i < 20000; ++i) {
      const double x = std::ldexp(1 + i / 20000.0, exponent);
      const double size = x < 1 ? std::max(-std::log(x), 1.0) : std::log(x);
      ASSERT_NEAR(reference::PortableLog(x), std::log(x), 4 * 0x1p-52 * size) << x;
    }
  }
  EXPECT_TRUE(std::isnan(reference::PortableLog(NAN)));
}

// It subtracts an exponential from 1, so its error is relative to the cap.
TEST(PortableCap, IsWithinFourUlpOfTheCap) {
  for (const double cap : {0.25, 3.0, 50.0}) {
    for (const double most : {1e-6, 4 * cap, 1e5}) {
      for (int i = -10000; i <= 10000; ++i) {
        const double x = most * i / 10000;
        ASSERT_NEAR(reference::PortableCap(x, cap), cap * std::tanh(x / cap), 4 * 0x1p-52 * cap)
            << x;
      }
    }
    EXPECT_EQ(reference::PortableCap(0, cap), 0);
    EXPECT_EQ(reference::PortableCap(-HUGE_VAL, cap), -cap);
    EXPECT_TRUE(std::isnan(reference::PortableCap(NAN, cap)));
  }
  EXPECT_EQ(reference::PortableCap(-1e9, 0), -1e9);
}

}  // namespace
}  // namespace assay::test
