#include "tests/onnx/text_model.h"

#include <onnx/defs/parser.h>

#include <stdexcept>

#include "runner/onnx/graph/steps.h"
#include "tests/onnx/promises.h"

namespace assay::test {

std::string ModelBytes(const std::string& graph, int opset,
                       const std::map<std::string, std::string>& external) {
  const std::string text =
      "<ir_version: 8, opset_import: [\"\": " + std::to_string(opset) + "]> g " + graph;
  onnx::ModelProto model;
  const auto status = onnx::OnnxParser::Parse(model, text.c_str());
  if (!status.IsOK()) throw std::logic_error(status.ErrorMessage());
  for (const auto& [key, value] : external) {
    onnx::TensorProto& tensor = *model.mutable_graph()->mutable_initializer(0);
    tensor.set_data_location(onnx::TensorProto::EXTERNAL);
    tensor.clear_float_data();
    onnx::StringStringEntryProto& entry = *tensor.add_external_data();
    entry.set_key(key);
    entry.set_value(value);
  }
  return model.SerializeAsString();
}

Graph LoadText(const std::string& graph, const LoadOptions& options, int opset) {
  const TempFolder folder;
  Graph loaded = OnnxModel(folder.Write("m.onnx", ModelBytes(graph, opset))).Load(options);
  CheckPromises(loaded);
  return loaded;
}

std::string Labels(const Graph& graph) {
  std::string labels;
  for (const Node& node : graph.nodes) {
    if (node.kind != Node::Kind::kView)
      labels.append(labels.empty() ? "" : " ").append(NodeLabel(node));
  }
  return labels;
}

std::vector<double> Numbers(const Value& value) {
  std::vector<std::byte> bytes(value.bytes());
  value.read(bytes.data());
  std::vector<double> numbers(value.elements());
  Decode(*value.dtype, bytes.data(), 0, numbers);
  return numbers;
}

}  // namespace assay::test
