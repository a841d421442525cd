// Any bytes are either refused with a printable message, or give a graph that keeps its promises,
// whose constants can be read and whose steps stay inside their buffers.
#include <cstdlib>
#include <string>

#include "runner/base/handles.h"
#include "runner/base/text.h"
#include "runner/onnx/graph/steps.h"
#include "runner/onnx/onnx_model.h"
#include "tests/onnx/promises.h"

namespace {

void Run(const assay::Graph& graph, const std::vector<assay::Node>& nodes,
         std::vector<std::vector<std::byte>>& memory) {
  for (const assay::Node& node : nodes) {
    Run(graph, node.unfused, memory);
    if (node.kind == assay::Node::Kind::kOp) continue;
    std::vector<const std::byte*> inputs;
    inputs.reserve(node.inputs.size());
    for (const assay::ValueId input : node.inputs) inputs.push_back(memory[input].data());
    assay::RunStep(graph.values, node, inputs, memory[node.output].data());
  }
}

void Exercise(const assay::Graph& graph) {
  assay::test::CheckPromises(graph);
  size_t bytes = 0;
  for (const assay::Value& value : graph.values) bytes += value.bytes();
  if (bytes > 1U << 20U) return;
  std::vector<std::vector<std::byte>> memory;
  for (const assay::Value& value : graph.values) {
    memory.emplace_back(value.bytes());
    if (value.read) value.read(memory.back().data());
  }
  Run(graph, graph.nodes, memory);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const assay::Fd memory(memfd_create("onnx", 0));
  if (write(memory.get(), data, size) != static_cast<ssize_t>(size)) std::abort();
  try {
    const assay::OnnxModel model("/proc/self/fd/" + std::to_string(memory.get()));
    assay::LoadOptions options;
    options.shape.assign(model.dynamic_dims().size(), 2);
    options.dtype = size % 2 == 0 ? nullptr : &assay::GetDType("bf16");
    Exercise(model.Load(options));
  } catch (const assay::InputError& error) {
    if (assay::Printable(error.what()) != error.what()) std::abort();
  }
  return 0;
}
