// The built-in steps of a graph, which are all nodes but ops, computed in host memory.
#ifndef ASSAY_RUNNER_ONNX_GRAPH_STEPS_H_
#define ASSAY_RUNNER_ONNX_GRAPH_STEPS_H_

#include <span>
#include <string_view>

#include "runner/onnx/graph/graph.h"

namespace assay {

// "view", "copy", "concat", "gather", a function such as "sqrt", or the id of an op.
std::string_view NodeLabel(const Node& node);

// `inputs` are the node's, each stored in its value's dtype, and none overlaps `output`. A map is
// computed in doubles and rounded as by Encode. Throws InputError for an index that is out of
// range.
void RunStep(const std::vector<Value>& values, const Node& node,
             std::span<const std::byte* const> inputs, std::byte* output);

// The same for a reference: all values are stored as doubles, and floating results are not rounded.
void RunStepInDoubles(const std::vector<Value>& values, const Node& node,
                      std::span<const double* const> inputs, double* output);

// Doubles. Constants may have this type while they are folded, but no value of a finished graph.
const DType& Float64();

// Decode and Encode, for Float64() too.
void LoadDoubles(const DType& dtype, const std::byte* data, int64_t first,
                 std::span<double> values);
void StoreDoubles(const DType& dtype, std::span<const double> values, int64_t first,
                  std::byte* data);

// The strides that read a dense tensor of `dims` as if it had been broadcast to `rank` axes.
std::vector<int64_t> BroadcastStrides(const std::vector<int64_t>& dims, size_t rank);

}  // namespace assay

#endif  // ASSAY_RUNNER_ONNX_GRAPH_STEPS_H_
