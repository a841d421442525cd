// The steps that turn a parsed file into a Graph, in the order in which OnnxModel runs them.
// LowerFile translates the file's nodes into a Draft, SeedInputs generates the inputs, the fusions
// of matcher.h replace patterns by single ops, and Finish keeps only what the outputs need.
//
// Goldens depend on the generated values, so the way in which they follow from the seed never
// changes.
#ifndef ASSAY_RUNNER_ONNX_PASSES_H_
#define ASSAY_RUNNER_ONNX_PASSES_H_

#include <functional>
#include <string_view>

#include "runner/onnx/builder.h"
#include "runner/onnx/onnx_file.h"

namespace assay::importer {

// Translates each of the file's nodes into ops and built-in steps. `inputs` has a value for each
// input of the file, which has a `read` function only if it comes from a data set. Throws
// InputError, or UnsupportedModel with a list of everything that assay lacks.
void LowerFile(const OnnxFile& file, const std::vector<Value>& inputs, uint64_t seed,
               Builder& builder);

// The types of node that are understood, in alphabetical order.
std::vector<std::string> SupportedTypes();

enum class Distribution {
  kBell,     // Mean 0 and deviation 1, within ±3.
  kUniform,  // In (0, 1).
};

// Returns a constant whose elements are offset + scale · r, with r drawn from `distribution`. They
// depend only on the seed and on the name.
Value RandomConstant(std::string_view name, const DType& dtype, const Dims& dims, uint64_t seed,
                     Distribution distribution, double offset, double scale);

// If x is only a cast, a rearrangement or a selection of a generated input, returns that input, and
// otherwise kAbsent.
ValueId UnderlyingInput(const Draft& draft, ValueId x);

// Generates contents for each input that has none. They suit the input's use, such as indices
// within their table's range, as docs/onnx.md describes.
void SeedInputs(Draft& draft, uint64_t seed);

// The tensor that a name stands for outside a loop, or kAbsent.
using OuterValue = std::function<ValueId(const std::string&)>;
// If a loop's `body` slices a tensor at places that a generated input gives, fills that input with
// evenly spread places, so that the loop can be unrolled.
void SeedBagOffsets(Draft& draft, const FileGraph& body, const OuterValue& outer);

// Turns the remaining floating-point arithmetic into ops, folds constants, drops the nodes that no
// output needs and applies LoadOptions::dtype. Throws UnsupportedModel.
Graph Finish(Builder builder, const std::vector<std::string>& output_names, const DType* dtype);

// Joins each `add` of equal shapes with the `rms_norm` of its sum.
void FuseAddRmsNorm(Graph& graph);

}  // namespace assay::importer

#endif  // ASSAY_RUNNER_ONNX_PASSES_H_
