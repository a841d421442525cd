// The GPUs that the built-in kernels are built for by default.
#include <gmock/gmock.h>

#include "tests/support/cli.h"

namespace assay::test {
namespace {

TEST(Architectures, AT4GetsAllButTheFormatsThatItLacks) {
  const auto list = [](const std::string& pattern) {
    const Outcome outcome =
        Shell(AssayProgram() + " list --hardware t4 --device cuda -k " + pattern);
    EXPECT_EQ(outcome.status, 0) << outcome.text;
    return outcome.text;
  };
  for (const char* pattern : {"'*/cuda/*'", "'*/cublas/f16/*'", "'*/cublas/f32/*'"})
    EXPECT_THAT(list(pattern), testing::Not(testing::HasSubstr("needs"))) << pattern;
  EXPECT_THAT(list("'*/cublas/bf16/*'"), testing::HasSubstr("needs sm>=80"));
}

}  // namespace
}  // namespace assay::test
