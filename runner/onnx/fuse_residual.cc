// Joins an `add` and the `rms_norm` of its sum into one `add_rms_norm`, whose second output is the
// sum. It works on the finished graph, because the norm may itself come from a fusion.
#include <algorithm>
#include <utility>

#include "runner/onnx/passes.h"

namespace assay::importer {
namespace {

bool AddsEqualShapes(const Graph& graph, const Node& node) {
  return node.op == "add" && std::ranges::all_of(node.inputs, [&](ValueId input) {
           return graph.values[input].dims == graph.values[node.output].dims;
         });
}

Node WithResidual(Node norm, const Node& add) {
  if (norm.unfused.empty()) norm.unfused = {norm};
  norm.unfused.insert(norm.unfused.begin(), add);
  norm.op = "add_rms_norm";
  norm.inputs = {add.inputs[0], add.inputs[1], norm.inputs[1]};
  norm.further_outputs = {add.output};
  return norm;
}

}  // namespace

void FuseAddRmsNorm(Graph& graph) {
  std::vector<Node> nodes;
  std::vector<int> makers(graph.values.size(), -1);  // Positions in `nodes`.
  for (Node& node : graph.nodes) {
    const int add = node.op == "rms_norm" ? makers[node.inputs[0]] : -1;
    // The fused node runs in the place of the add, so the gain must be ready by then.
    const bool fuses =
        add >= 0 && AddsEqualShapes(graph, nodes[add]) && makers[node.inputs[1]] < add;
    makers[node.output] = fuses ? add : static_cast<int>(nodes.size());
    if (fuses) {
      nodes[add] = WithResidual(std::move(node), nodes[add]);
    } else {
      nodes.push_back(std::move(node));
    }
  }
  graph.nodes = std::move(nodes);
}

}  // namespace assay::importer
