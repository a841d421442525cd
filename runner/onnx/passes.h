// Values that follow from the seed. Goldens depend on them, so a recipe never changes.
#ifndef ASSAY_RUNNER_ONNX_PASSES_H_
#define ASSAY_RUNNER_ONNX_PASSES_H_

#include <string_view>

#include "runner/onnx/builder.h"
#include "runner/onnx/onnx_file.h"

namespace assay::importer {

// `inputs` has a value for each of the file's; one that can be read comes from a data set. Throws
// InputError, or UnsupportedModel with a list of all that is lacking.
void LowerFile(const OnnxFile& file, const std::vector<Value>& inputs, uint64_t seed,
               Builder& builder);

// The types of node that are understood, in alphabetical order.
std::vector<std::string> SupportedTypes();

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

// Makes ops of the floating arithmetic that is left, folds constants, drops what is dead and
// applies LoadOptions::dtype. Throws UnsupportedModel.
Graph Finish(Builder builder, const std::vector<std::string>& output_names, const DType* dtype);

}  // namespace assay::importer

#endif  // ASSAY_RUNNER_ONNX_PASSES_H_
