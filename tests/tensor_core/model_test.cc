// The measurements are by Faizan A. Khattak and Mantas Mikaitis, from the MATLAB-tensor-core
// project (BSD-2-Clause). They are not part of this one.
#include <gtest/gtest.h>

#include <cstdlib>
#include <sstream>
#include <vector>

#include "runner/base/text.h"
#include "sim/tensor_core.h"
#include "tests/support/cli.h"

namespace assay::test {
namespace {

using namespace sim;  // NOLINT(google-build-using-namespace): the cores of each GPU.

struct Measured {
  const char* name;
  TensorCore core;
  int least_exponent;
};

// A line has k values of a, k of b, then c and a·b + c, each as the bits of an f32.
bool Reproduces(const Measured& set, const std::string& line) {
  std::istringstream words(line);
  std::vector<TensorCore::Factor> values;
  for (uint32_t bits = 0; words >> std::hex >> bits;)
    values.push_back(TensorCore::Split(std::bit_cast<float>(bits), set.least_exponent));
  const size_t k = values.size() / 2 - 1;
  const std::span<const TensorCore::Factor> all = values;
  const float sum = set.core.Dot(all.first(k), all.subspan(k, k), all[2 * k].value);
  return std::bit_cast<uint32_t>(sum) == std::bit_cast<uint32_t>(all.back().value);
}

TEST(TensorCoreModel, GivesEveryMeasuredDotProductBitForBit) {
  const char* data = std::getenv("ASSAY_TEST_DATA");
  if (data == nullptr) GTEST_SKIP() << "set ASSAY_TEST_DATA to the folder of these files";
  for (const Measured& set : {Measured{"v100_fp16", kV100, -14},
                              {"a100_fp16", kA100, -14},
                              {"a100_bf16", kA100, -126},
                              {"a100_tf32", kA100Tf32, -126},
                              {"ada_fp16", kA100, -14},
                              {"ada_bf16", kA100, -126},
                              {"ada_tf32", kA100Tf32, -126},
                              {"ada_e4m3", kAdaFp8, -6},
                              {"ada_e5m2", kAdaFp8, -14},
                              {"h100_fp16", kH100, -14},
                              {"h100_bf16", kH100, -126},
                              {"h100_tf32", kH100Tf32, -126},
                              {"h100_e4m3", kH100Fp8, -6},
                              {"h100_e5m2", kH100Fp8, -14},
                              {"b200_fp16", kH100, -14},
                              {"b200_bf16", kH100, -126},
                              {"b200_tf32", kH100Tf32, -126}}) {
    const auto file =
        std::filesystem::absolute(data) / "tensor-core" / (std::string(set.name) + ".txt.gz");
    const Outcome unpacked = Shell("gzip -dc " + ShellQuote(file.string()));
    ASSERT_EQ(unpacked.status, 0) << unpacked.text;
    std::istringstream lines(unpacked.text);
    int same = 0;
    for (std::string line; std::getline(lines, line);) same += Reproduces(set, line) ? 1 : 0;
    EXPECT_EQ(same, 1000) << set.name;
  }
}

}  // namespace

}  // namespace assay::test
