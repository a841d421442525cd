// Values that follow from the seed. Goldens depend on them, so a recipe never changes.
#ifndef ASSAY_RUNNER_ONNX_SEEDING_H_
#define ASSAY_RUNNER_ONNX_SEEDING_H_

#include <string_view>

#include "runner/onnx/builder.h"

namespace assay::importer {

enum class Distribution {
  kBell,     // Mean 0 and deviation 1, within ±3.
  kUniform,  // In (0, 1).
};

// A constant of offset + scale · r. It depends on the seed and on its name alone.
Value RandomConstant(std::string_view name, const DType& dtype, const Dims& dims, uint64_t seed,
                     Distribution distribution, double offset, double scale);

// The generated input that x only casts, rearranges or selects from, or kAbsent.
ValueId UnderlyingInput(const Draft& draft, ValueId x);

// Gives each input without contents some that suit its use, as docs/onnx.md describes.
void SeedInputs(Draft& draft, uint64_t seed);

}  // namespace assay::importer

#endif  // ASSAY_RUNNER_ONNX_SEEDING_H_
