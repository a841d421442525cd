// PyTorch exports an EmbeddingBag as a loop that slices the lookups at the offsets where the bags
// start. A loop is unrolled while the model loads, so offsets that are an input of the model are
// generated first, and count as known from then on.
#include <algorithm>
#include <map>

#include "runner/onnx/passes.h"

namespace assay::importer {
namespace {

// The generated input that x was cut from or starts with, or kAbsent.
ValueId LeadingInput(const Draft& draft, ValueId x) {
  while (draft.makers[x] >= 0) {
    const Node& node = draft.nodes[draft.makers[x]];
    if (node.kind == Node::Kind::kOp || (node.kind == Node::Kind::kMap && node.function != kCast))
      return kAbsent;
    x = node.inputs[0];
  }
  return draft.known[x] == Draft::Known::kInRun ? x : kAbsent;
}

void SpreadEvenly(Draft& draft, ValueId id, int64_t lookups) {
  Value& offsets = draft.values[id];
  if (offsets.dims.empty() || offsets.dtype->floating()) return;
  offsets.read = Tabulated(*offsets.dtype, offsets.elements(),
                           [lookups, bags = offsets.dims.back()](int64_t i) {
                             const int64_t bag = i % bags;
                             return bag * (lookups / bags) + std::min(bag, lookups % bags);
                           });
  draft.known[id] = Draft::Known::kFromDataSet;
  for (const Node& node : draft.nodes) {
    if (node.kind == Node::Kind::kOp) continue;
    Draft::Known& known = draft.known[node.output] = Draft::Known::kFromFile;
    for (const ValueId input : node.inputs) known = std::max(known, draft.known[input]);
  }
}

// `origins` holds the outer value that each name so far was made from, by way of first inputs.
void SeedSlices(Draft& draft, const FileGraph& graph, const OuterValue& outer,
                std::map<std::string, ValueId>& origins) {
  const auto origin = [&](const std::string& name) {
    return origins.contains(name) ? origins[name] : outer(name);
  };
  for (const FileNode& node : graph.nodes) {
    for (const auto& [name, attribute] : node.attributes) {
      if (attribute.graph) SeedSlices(draft, *attribute.graph, outer, origins);
    }
    if (node.type == "Slice" && node.inputs.size() > 1 && !origins.contains(node.inputs[0])) {
      const ValueId sliced = outer(node.inputs[0]);
      const ValueId starts = origin(node.inputs[1]);
      const ValueId input = starts != kAbsent ? LeadingInput(draft, starts) : kAbsent;
      if (input != kAbsent && sliced != kAbsent && !draft.values[sliced].dims.empty())
        SpreadEvenly(draft, input, draft.values[sliced].dims[0]);
    }
    const ValueId first = node.inputs.empty() ? kAbsent : origin(node.inputs[0]);
    for (const std::string& output : node.outputs) origins[output] = first;
  }
}

}  // namespace

void SeedBagOffsets(Draft& draft, const FileGraph& body, const OuterValue& outer) {
  std::map<std::string, ValueId> origins;
  for (const FileInput& input : body.inputs) origins[input.name] = kAbsent;
  SeedSlices(draft, body, outer, origins);
}

}  // namespace assay::importer
