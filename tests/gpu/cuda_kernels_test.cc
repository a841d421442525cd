// The built-in `cuda` kernels under the simulator, on paths that few of its standard cases reach.
#include <gmock/gmock.h>

#include "tests/support/cli.h"

namespace assay::test {
namespace {

// Expects `count` tests of the op, which all pass.
void ExpectPasses(const std::string& op, const std::string& shapes, int count) {
  const Outcome outcome = Assay("--accuracy --device cuda-sim -k '" + op + "/cuda/*' " + shapes);
  EXPECT_EQ(outcome.Matching("*").size(), count) << outcome.text;
  for (const proto::Result& result : outcome.Matching("*"))
    EXPECT_EQ(result.verdict(), proto::PASS) << outcome.text;
}

TEST(CudaKernels, PagedAttentionMergesPartsOfTheKeysWithWindowsSinksAndEmptySequences) {
  ExpectPasses("paged_attention",
               "--shape 3x6x2x3x700x8x5x136-window_left=400-base2_lse-sinks-lse-poisoned "
               "--shape 4x2x1x2x600x8x16-k_scale-v_scale-lse-empty",
               8);
}

TEST(CudaKernels, QuantizePacksCodesAcrossOddRowsAndBlocks) {
  ExpectPasses("quantize", "--shape 5x37-block=3 --shape 131x7-block=5-swizzled", 12);
}

TEST(CudaKernels, QuantizeFindsTheRangeOfATensorInPieces) {
  ExpectPasses("quantize", "--shape 3x8195-per_tensor-zero_point", 6);
}

TEST(CudaKernels, NormGradientsSumMoreRowsThanTheSlicesUsuallyHold) {
  ExpectPasses("*_norm_backward", "--shape 16500x9", 6);
}

}  // namespace
}  // namespace assay::test
