// Computes the built-in steps of a graph in host memory. Those are all the nodes that need no
// kernel: views, copies, concatenations, gathers and elementwise maps. The same code folds
// constants, runs a model and serves the reference.
#ifndef ASSAY_RUNNER_ONNX_GRAPH_STEPS_H_
#define ASSAY_RUNNER_ONNX_GRAPH_STEPS_H_

#include <span>
#include <string_view>

#include "runner/onnx/graph/graph.h"

namespace assay {

// Names a node for reports: "view", "copy", "concat", "gather", a function such as "sqrt", or the
// id of an op.
std::string_view NodeLabel(const Node& node);

// `inputs` are the node's, each stored in its value's dtype, and none overlaps `output`. A map is
// computed in doubles and rounded as by Encode. Throws InputError for an index that is out of
// range.
void RunStep(const std::vector<Value>& values, const Node& node,
             std::span<const std::byte* const> inputs, std::byte* output);

// The same for a reference: all values are stored as doubles, and floating results are not rounded.
void RunStepInDoubles(const std::vector<Value>& values, const Node& node,
                      std::span<const double* const> inputs, double* output);

// The type of doubles. Constants may have it while they are folded, but no value of a finished
// graph does.
const DType& Float64();

// The strides that read a dense tensor of `dims` as if it had been broadcast to `rank` axes.
std::vector<int64_t> BroadcastStrides(const std::vector<int64_t>& dims, size_t rank);

}  // namespace assay

#endif  // ASSAY_RUNNER_ONNX_GRAPH_STEPS_H_
