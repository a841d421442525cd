#include "runner/worker/accuracy/recipes.h"

#include <gtest/gtest.h>

#include <cmath>
#include <set>

#include "runner/base/hash.h"

namespace assay::test {
namespace {

std::vector<double> Filled(const std::string& recipe, const char* dtype, int64_t rows,
                           int64_t width, int threads = 1) {
  std::vector<double> values(rows * width);
  std::vector<std::byte> packed(GetDType(dtype).Bytes(rows * width));
  MakeInput({recipe, true, kAssayFillSigned, &GetDType(dtype), width}, Random(1), values,
            packed.data(), threads);
  return values;
}

// Users' goldens hold hashes of inputs, so this must hold in every release, on every CPU.
TEST(Recipes, NeverChange) {
  uint64_t hash = 0;
  for (const char* recipe :
       {"", "positive", "integers", "sparse", "offset", "large", "tiny", "subnormal", "outliers",
        "negative", "rising", "falling", "constant", "dominant", "masked", "nan", "sweep"}) {
    for (const char* name : {"f32", "f16", "bf16", "i4"}) {
      const DType& dtype = GetDType(name);
      std::vector<std::byte> packed(dtype.Bytes(9 * 131));
      Encode(dtype, Filled(recipe, name, 9, 131), 0, packed.data());
      hash = Hash(packed, hash);
    }
  }
  EXPECT_EQ(HashText(hash), "d346953a4c723044");
}

TEST(Recipes, AreTheSameOnAnyNumberOfThreads) {
  for (const char* dtype : {"bf16", "i4"})
    EXPECT_TRUE(Filled("masked", dtype, 2399, 333, 3) == Filled("masked", dtype, 2399, 333))
        << dtype;
}

TEST(Recipes, WorkOnTheSmallestShapesAndStayInRange) {
  for (const std::string& recipe : RecipeNames()) {
    for (const int64_t width : {0, 1, 2, 3, 65}) {
      for (const double value : Filled(recipe, "f16", 5, width)) {
        const bool planted = (recipe.starts_with("nan") && std::isnan(value)) ||
                             (recipe.ends_with("masked") && value == -HUGE_VAL);
        EXPECT_TRUE(planted || std::abs(value) <= 65504) << recipe << " " << value;
      }
    }
  }
}

TEST(Recipes, TheSweepHasEveryFiniteHalf) {
  std::vector<double> values = Filled("sweep", "f16", 256, 256);
  std::erase_if(values, [](double value) { return std::isnan(value); });
  // The two zeros are equal.
  EXPECT_EQ(std::set(values.begin(), values.end()).size(), 2 * 31 * 1024 - 1);
}

}  // namespace

}  // namespace assay::test
