// Checks what runner/onnx/graph/graph.h promises of a graph.
#ifndef ASSAY_TESTS_ONNX_PROMISES_H_
#define ASSAY_TESTS_ONNX_PROMISES_H_

#include <algorithm>
#include <set>
#include <stdexcept>

#include "runner/onnx/graph/graph.h"

namespace assay::test {

inline void Promise(bool kept, const char* what) {
  if (!kept) throw std::logic_error(what);
}

inline void CheckNode(const Graph& graph, const Node& node, std::set<ValueId>& made) {
  for (const ValueId input : node.inputs) {
    Promise(input == kAbsent || graph.values.at(input).read || made.contains(input),
            "a value is made before it is read");
  }
  const Value& in = graph.values.at(node.inputs.at(0));
  const Value& out = graph.values.at(node.output);
  if (node.kind == Node::Kind::kView) Promise(in.bytes() == out.bytes(), "a view keeps the size");
  if (node.kind == Node::Kind::kCopy) {
    int64_t lowest = node.offset;
    int64_t highest = node.offset;
    for (size_t i = 0; i < out.dims.size(); ++i)
      (node.strides.at(i) < 0 ? lowest : highest) += (out.dims[i] - 1) * node.strides[i];
    Promise(lowest >= 0 && highest < in.elements(), "a copy stays inside its input");
  }
  if (!node.unfused.empty()) {
    std::set<ValueId> inside = made;
    for (const Node& part : node.unfused) CheckNode(graph, part, inside);
    Promise(node.unfused.back().output == node.output, "the unfused nodes make the output");
    for (const ValueId further : node.further_outputs)
      Promise(inside.contains(further), "the unfused nodes make the further outputs");
  }
  for (const ValueId output : node.outputs()) {
    Promise(graph.values.at(output).kind == Value::Kind::kComputed && made.insert(output).second,
            "a value is made once");
  }
}

// Throws std::logic_error.
inline void CheckPromises(const Graph& graph) {
  for (const Value& value : graph.values) {
    Promise(FindDType(value.dtype->name) == value.dtype, "a dtype is one of the runner's");
    Promise((value.kind == Value::Kind::kComputed) == !value.read, "the rest can be read");
  }
  std::set<ValueId> made;
  for (const Node& node : graph.nodes) CheckNode(graph, node, made);
  for (const ValueId output : graph.outputs)
    Promise(made.erase(output) == 1, "outputs are computed, and differ");
}

}  // namespace assay::test

#endif  // ASSAY_TESTS_ONNX_PROMISES_H_
