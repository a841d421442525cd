#include "runner/onnx/graph/node_problem.h"

#include <fmt/core.h>

#include "runner/base/case_name.h"
#include "runner/base/handles.h"
#include "runner/onnx/onnx_model.h"

namespace assay {
namespace {

proto::Attribute ToMessage(const NodeAttribute& from) {
  proto::Attribute to;
  to.set_name(from.name);
  if (const auto* flag = std::get_if<bool>(&from.value)) to.set_flag(*flag);
  if (const auto* integer = std::get_if<int64_t>(&from.value)) to.set_integer(*integer);
  // The ops hold these as floats, and so does a case's name.
  if (const auto* real = std::get_if<double>(&from.value)) to.set_real(static_cast<float>(*real));
  if (const auto* list = std::get_if<std::vector<int64_t>>(&from.value))
    to.mutable_integers()->mutable_dims()->Add(list->begin(), list->end());
  return to;
}

bool HasFlag(const Node& node, std::string_view name) {
  for (const NodeAttribute& attribute : node.attributes) {
    if (attribute.name == name) return std::get<bool>(attribute.value);
  }
  return false;
}

}  // namespace

Graph LoadGraph(const proto::ModelSpec& spec) {
  LoadOptions options;
  options.shape.assign(spec.shape().begin(), spec.shape().end());
  if (!spec.dtype().empty()) options.dtype = &GetDType(spec.dtype());
  options.seed = spec.seed();
  options.data_set = spec.data_set();
  options.fusions = {spec.fusions().begin(), spec.fusions().end()};
  return OnnxModel(spec.file()).Load(options);
}

proto::Problem ProblemOf(const proto::Op& op, const Graph& graph, const Node& node) {
  proto::Problem problem;
  *problem.mutable_op() = op;
  proto::Case& instance = *problem.mutable_instance();
  proto::CaseSpec spec;
  for (const NodeAttribute& attribute : node.attributes)
    *spec.add_attributes() = ToMessage(attribute);
  *instance.mutable_attributes() = MergeAttributes(op, spec);
  instance.set_flops(FlopsOf(graph, node));

  std::vector<ValueId> operands = node.inputs;
  for (const ValueId output : node.outputs()) operands.push_back(output);
  operands.resize(op.operands_size(), kAbsent);
  for (int i = 0; i < op.operands_size(); ++i) {
    proto::Tensor& tensor = *instance.add_operands();
    tensor.set_name(op.operands(i).name());
    tensor.set_present(operands[i] != kAbsent);
    const Value& value = graph.values[tensor.present() ? operands[i] : node.output];
    if (tensor.present()) tensor.mutable_dims()->Add(value.dims.begin(), value.dims.end());
    problem.add_dtypes(value.dtype->name);
  }
  return problem;
}

double FlopsOf(const Graph& graph, const Node& node) {
  if (node.kind != Node::Kind::kOp) return 0;
  const auto outputs = static_cast<double>(graph.values[node.output].elements());
  if (outputs == 0) return 0;
  const auto dim = [&](int input, int axis) {
    const std::vector<int64_t>& dims = graph.values[node.inputs[input]].dims;
    return static_cast<double>(axis < 0 ? dims.back() : dims[axis]);
  };
  if (node.op == "matmul") return 2 * outputs * dim(0, -1);
  if (node.op == "gemm") return 2 * outputs * dim(0, HasFlag(node, "transpose_a") ? 0 : 1);
  if (node.op == "conv") return 2 * outputs * dim(1, 1) * dim(1, 2) * dim(1, 3);
  if (node.op == "attention") {
    const double keys = dim(1, HasFlag(node, "heads_inside") ? 1 : 2);
    return 2 * outputs / dim(2, -1) * keys * (dim(0, -1) + dim(2, -1));
  }
  return outputs;
}

std::string NodeText(const proto::ModelRun::Node& node) {
  return fmt::format("node {}{}", node.position(),
                     node.name().empty() ? "" : " `" + node.name() + "`");
}

std::vector<size_t> OutputOffsets(const Graph& graph) {
  std::vector<size_t> offsets = {0};
  for (const ValueId output : graph.outputs)
    offsets.push_back(offsets.back() + RoundUp(graph.values[output].bytes(), 64));
  return offsets;
}

}  // namespace assay
