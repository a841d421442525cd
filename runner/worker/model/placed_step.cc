#include "runner/worker/model/placed_step.h"

#include "runner/base/problem.h"
#include "runner/onnx/graph/steps.h"

namespace assay {
namespace {

constexpr int64_t kMostCopies = 256;

}  // namespace

PlacedStep::PlacedStep(Device& device, ValueStore& store, const Graph& graph, const Node& node)
    : device_(device), store_(store), graph_(graph), node_(node) {
  store.PlaceOutput();
  if (!device.has_streams()) return;
  if (graph.values[node.output].elements() == 0) {
    copies_.emplace();
  } else if (node.kind == Node::Kind::kCopy) {
    copies_ = PlanStridedCopy();
  } else if (node.kind == Node::Kind::kConcat) {
    copies_ = PlanConcat();
  }
}

std::optional<std::vector<PlacedStep::Copy>> PlacedStep::PlanStridedCopy() const {
  const Value& output = graph_.values[node_.output];
  int64_t stretch = 1;
  size_t outer = output.dims.size();
  while (outer > 0 && (output.dims[outer - 1] == 1 || node_.strides[outer - 1] == stretch))
    stretch *= output.dims[--outer];
  const int64_t count = output.elements() / stretch;
  if (count > kMostCopies) return std::nullopt;

  std::vector<Copy> copies;
  const std::span<const std::byte> source = store_.Of(node_.inputs[0]).data();
  for (int64_t index = 0; index < count; ++index) {
    int64_t offset = node_.offset;
    int64_t rest = index;
    for (size_t axis = outer; axis-- > 0; rest /= output.dims[axis])
      offset += rest % output.dims[axis] * node_.strides[axis];
    copies.push_back({source.subspan(output.dtype->Bytes(offset), output.dtype->Bytes(stretch)),
                      output.dtype->Bytes(index * stretch)});
  }
  return copies;
}

std::optional<std::vector<PlacedStep::Copy>> PlacedStep::PlanConcat() const {
  const int64_t slices = Product(std::span(graph_.values[node_.output].dims).first(node_.axis));
  if (slices * std::ssize(node_.inputs) > kMostCopies) return std::nullopt;
  std::vector<Copy> copies;
  size_t end = 0;
  for (int64_t slice = 0; slice < slices; ++slice) {
    for (const ValueId input : node_.inputs) {
      const std::span<const std::byte> source = store_.Of(input).data();
      const size_t bytes = source.size() / slices;
      copies.push_back({source.subspan(slice * bytes, bytes), end});
      end += bytes;
    }
  }
  return copies;
}

void PlacedStep::Launch() {
  if (node_.kind == Node::Kind::kView) return;
  if (!copies_) return RunOnHost();
  for (const Copy& copy : *copies_)
    device_.Copy(copy.from, store_.Of(node_.output).data().data() + copy.to);
}

void PlacedStep::RunOnHost() {
  std::vector<std::vector<std::byte>> staging(node_.inputs.size());
  std::vector<const std::byte*> inputs(node_.inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i)
    inputs[i] = device_.Read(store_.Of(node_.inputs[i]).data(), staging[i]).data();
  const std::span<std::byte> output = store_.Of(node_.output).data();
  if (!device_.has_streams()) return RunStep(graph_.values, node_, inputs, output.data());
  std::vector<std::byte> result(output.size());
  RunStep(graph_.values, node_, inputs, result.data());
  device_.Upload(result, output.data());
}

}  // namespace assay
