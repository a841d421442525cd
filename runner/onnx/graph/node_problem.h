// Describes a graph's nodes in the terms of kernel tests, so that the code that calls and checks a
// kernel on a case also serves for a node of a model. Both the parent and the workers use it.
#ifndef ASSAY_RUNNER_ONNX_GRAPH_NODE_PROBLEM_H_
#define ASSAY_RUNNER_ONNX_GRAPH_NODE_PROBLEM_H_

#include <string>
#include <vector>

#include "runner/onnx/graph/graph.h"
#include "runner/proto/model.pb.h"

namespace assay {

// Loads the graph that the parent has named to a worker. Throws InputError.
Graph LoadGraph(const proto::ModelSpec& spec);

// Returns `node`, which is an instance of `op`, as a case without a name.
proto::Problem ProblemOf(const proto::Op& op, const Graph& graph, const Node& node);

// Whether a kernel with these `dtypes`, one for each operand of the op, takes the node's.
template <class Names>
bool TakesDTypes(const Names& dtypes, const Graph& graph, const Node& node) {
  auto dtype = dtypes.begin();
  for (const ValueId input : node.inputs) {
    if (input != kAbsent && *dtype != graph.values[input].dtype->name) return false;
    ++dtype;
  }
  for (const ValueId output : node.outputs()) {
    if (*dtype++ != graph.values[output].dtype->name) return false;
  }
  return true;
}

// The floating-point operations of a matrix product, a convolution or an attention. Any other op
// counts one for each element of its output, and a built-in step counts none.
double FlopsOf(const Graph& graph, const Node& node);

// Names a node for messages, as in "node 12 `/encoder/Mul`".
std::string NodeText(const proto::ModelRun::Node& node);

// Where each of the graph's outputs lies in the outputs file, and last where they end.
std::vector<size_t> OutputOffsets(const Graph& graph);

}  // namespace assay

#endif  // ASSAY_RUNNER_ONNX_GRAPH_NODE_PROBLEM_H_
