#include "runner/base/dtype.h"

#include <gtest/gtest.h>

#include <array>
#include <bit>
#include <cmath>
#include <cstring>

#include "assay/minifloat.h"
#include "runner/base/error.h"

namespace assay {
namespace {

double ValueOf(const DType& dtype, uint32_t bits) {
  double value = 0;
  Decode(dtype, reinterpret_cast<const std::byte*>(&bits), 0, {&value, 1});
  return value;
}

uint32_t BitsOf(const DType& dtype, double value) {
  uint32_t bits = 0;
  Encode(dtype, {&value, 1}, 0, reinterpret_cast<std::byte*>(&bits));
  return bits;
}

TEST(DType, EveryNarrowFloatRoundsToNearestEven) {
  for (const char* name : {"f16", "bf16", "f8e4m3", "f8e5m2"}) {
    const DType& dtype = GetDType(name);
    const uint32_t sign = 1U << (dtype.abi.bits - 1U);
    uint32_t bits = 0;
    for (; ValueOf(dtype, bits) < dtype.highest; ++bits) {
      const double low = ValueOf(dtype, bits);
      const double step = ValueOf(dtype, bits + 1) - low;
      const int exponent =
          low == 0 ? dtype.min_exponent : std::max(std::ilogb(low), dtype.min_exponent);
      ASSERT_EQ(step, std::ldexp(1, exponent + 1 - dtype.precision)) << name << " " << bits;
      ASSERT_EQ(BitsOf(dtype, -low), bits | sign) << name;
      ASSERT_EQ(BitsOf(dtype, low + 0.49 * step), bits) << name;
      ASSERT_EQ(BitsOf(dtype, low + 0.5 * step), bits + bits % 2) << name;
      ASSERT_EQ(BitsOf(dtype, low + 0.51 * step), bits + 1) << name;
    }
    EXPECT_EQ(ValueOf(dtype, bits), dtype.highest) << name;
    EXPECT_TRUE(std::isnan(ValueOf(dtype, BitsOf(dtype, NAN)))) << name;
    EXPECT_TRUE(std::isnan(ValueOf(dtype, 0xFFFF))) << name;
  }
}

// Long arrays may use the CPU's own instructions, which must not change an input's hash.
TEST(DType, HalvesConvertAlikeAloneAndInArrays) {
  const DType& half = GetDType("f16");
  std::vector<double> values(1U << 21U);
  for (uint32_t i = 0; i < values.size(); ++i) values[i] = std::bit_cast<float>(i << 11U);
  std::vector<uint16_t> packed(values.size());
  std::vector<double> decoded(values.size());
  Encode(half, values, 0, reinterpret_cast<std::byte*>(packed.data()));
  Decode(half, reinterpret_cast<std::byte*>(packed.data()), 0, decoded);
  for (size_t i = 0; i < values.size(); ++i) {
    const f16 alone = values[i];
    ASSERT_EQ(packed[i], alone.bits) << values[i];
    ASSERT_EQ(std::bit_cast<uint64_t>(decoded[i]), std::bit_cast<uint64_t>(double{alone}));
  }
}

TEST(DType, HalfOverflowsToInfinity) {
  const DType& half = GetDType("f16");
  EXPECT_EQ(ValueOf(half, BitsOf(half, 65519)), 65504);
  EXPECT_EQ(ValueOf(half, BitsOf(half, 65520)), INFINITY);
  EXPECT_EQ(ValueOf(half, BitsOf(half, -1e30)), -INFINITY);
}

TEST(DType, FourBitTypesPackLowBitsFirstAndSaturate) {
  const std::array<double, 3> values = {-1, 2, 100};
  std::array<std::byte, 2> packed = {};
  Encode(GetDType("i4"), values, 0, packed.data());
  EXPECT_EQ(packed, (std::array{std::byte{0x2F}, std::byte{0x07}}));
  std::array<double, 3> back = {};
  Decode(GetDType("i4"), packed.data(), 0, back);
  EXPECT_EQ(back, (std::array<double, 3>{-1, 2, 7}));
}

TEST(DType, TheTypesOfMxFormatsHaveTheirPublishedValues) {
  const DType& code = GetDType("float4_e2m1fn");
  for (uint32_t bits = 0; const double size : {0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0}) {
    EXPECT_EQ(ValueOf(code, bits), size);
    EXPECT_EQ(BitsOf(code, -size), 8 + bits++);
  }
  for (const auto& [from, to] : {std::pair{0.25, 0}, {0.75, 1}, {2.5, 2}, {5, 4}, {100, 6}})
    EXPECT_EQ(ValueOf(code, BitsOf(code, from)), to);
  const DType& scale = GetDType("float8_e8m0fnu");
  for (int bits = 0; bits < 255; ++bits) {
    EXPECT_EQ(ValueOf(scale, bits), std::ldexp(1, bits - 127));
    EXPECT_EQ(BitsOf(scale, std::ldexp(1.25, bits - 127)), bits);
  }
  EXPECT_EQ(BitsOf(scale, 0), 0);
  EXPECT_TRUE(std::isnan(ValueOf(scale, BitsOf(scale, NAN))));
}

TEST(DType, AKernelsConversionsRoundAsTheRunnersDo) {
  for (uint32_t high = 0; high < 1U << 16U; ++high) {
    for (const uint32_t low : {0, 1}) {
      const auto value = std::bit_cast<float>(high << 16U | low);
      ASSERT_EQ(ToE4M3(value).bits, BitsOf(GetDType("f8e4m3"), value)) << value;
      ASSERT_EQ(ToE2M1(value), BitsOf(GetDType("f4e2m1"), value)) << value;
      if (std::isinf(value)) continue;
      ASSERT_EQ(ToE5M2(value).bits, BitsOf(GetDType("f8e5m2"), value)) << value;
    }
  }
}

TEST(DType, TakesTheUsualSpellings) {
  for (const char* name : {"f16", "FP16", "float16", "half", " Float16 "}) {
    EXPECT_EQ(CanonicalDType(name), "f16");
  }
  EXPECT_EQ(CanonicalDType("BFloat16+int4+float8_e4m3fn"), "bf16+i4+f8e4m3");
  EXPECT_THROW(CanonicalDType("f17"), InputError);
}

}  // namespace
}  // namespace assay
