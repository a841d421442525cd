// The last step of the importer, which turns a draft into a graph with all that graph.h promises.
#include <algorithm>
#include <cmath>
#include <map>
#include <memory>
#include <utility>

#include "runner/base/text.h"
#include "runner/onnx/graph/steps.h"
#include "runner/onnx/passes.h"

namespace assay::importer {
namespace {

void PromoteArithmetic(Builder& b) {
  std::vector<Node>& nodes = b.draft().nodes;
  for (size_t i = 0, count = nodes.size(); i < count; ++i) {
    Node node = nodes[i];
    const ValueId y = node.output;
    const bool arithmetic =
        node.kind == Node::Kind::kMap && node.function >= kAdd && node.function <= kDiv;
    if (!arithmetic || b.IsConstant(y) || !b.dtype(y).floating() || b.rank(y) == 0) continue;
    b.Describe(node.name, node.origin);
    for (ValueId& input : node.inputs) input = b.View(input, Padded(b.dims(input), 1));
    node.op = NodeLabel(node);
    node.kind = Node::Kind::kOp;
    nodes[i] = std::move(node);
  }
}

// The values that a node reads, whether it runs fused or as its unfused parts.
std::vector<ValueId> Sources(const Node& node) {
  std::vector<ValueId> sources = node.inputs;
  for (const Node& part : node.unfused)
    sources.insert(sources.end(), part.inputs.begin(), part.inputs.end());
  for (const Node& part : node.unfused) std::erase(sources, part.output);
  return sources;
}

// The nodes that the outputs need, in the file's order as far as that can be run.
std::vector<int> NeededNodes(const Draft& draft) {
  enum State : char { kDead, kNeeded, kPlaced };
  std::vector<State> states(draft.nodes.size(), kDead);
  const auto maker = [&](ValueId id) {
    return id == kAbsent || draft.known[id] == Draft::Known::kFromFile ? -1 : draft.makers[id];
  };
  for (std::vector<ValueId> open = draft.outputs; !open.empty();) {
    const int index = maker(open.back());
    open.pop_back();
    if (index < 0 || std::exchange(states[index], kNeeded) == kNeeded) continue;
    for (const ValueId source : Sources(draft.nodes[index])) open.push_back(source);
  }
  std::vector<int> order;
  for (int first = 0; first < std::ssize(states); ++first) {
    for (std::vector<int> path = {first}; states[first] == kNeeded;) {
      const std::vector<ValueId> inputs = Sources(draft.nodes[path.back()]);
      const auto waiting = std::ranges::find_if(
          inputs, [&](ValueId id) { return maker(id) >= 0 && states[maker(id)] == kNeeded; });
      if (waiting != inputs.end()) {
        path.push_back(maker(*waiting));
      } else {
        states[path.back()] = kPlaced;
        order.push_back(path.back());
        path.pop_back();
      }
    }
  }
  return order;
}

// Gives a value another type. Finite numbers saturate, because otherwise a mask that holds f32's
// lowest number would become -inf, and zero times it NaN.
void Convert(Value& value, const DType& to) {
  const DType& from = *std::exchange(value.dtype, &to);
  if (!value.read || &from == &to) return;
  value.read = [&from, &to, read = std::move(value.read),
                count = value.elements()](std::byte* bytes) {
    const auto original = std::make_unique_for_overwrite<std::byte[]>(from.Bytes(count));
    read(original.get());
    Chunked(to, count, [&](int64_t first, std::span<double> numbers) {
      Decode(from, original.get(), first, numbers);
      for (double& number : numbers) {
        if (std::isfinite(number)) number = std::clamp(number, to.lowest, to.highest);
      }
    })(bytes);
  };
}

// Copies the values that are used into a new graph.
class Collector {
 public:
  explicit Collector(Draft draft) : draft_(std::make_shared<const Draft>(std::move(draft))) {}

  Graph Collect(const std::vector<std::string>& output_names, const DType* dtype) {
    for (const ValueId input : draft_->inputs) graph_.inputs.push_back(Take(input));
    for (const int index : NeededNodes(*draft_))
      graph_.nodes.push_back(Take(draft_->nodes[index], false));
    for (size_t i = 0; i < output_names.size(); ++i)
      AddOutput(Take(draft_->outputs[i]), Printable(output_names[i]));
    graph_.dtype = &MainType();
    for (Value& value : graph_.values) {
      if (value.dtype == &Bool()) value.dtype = &GetDType("u8");
      RequireSupport(value.dtype != &Float64(), "type f64");
    }
    if (dtype != nullptr && dtype != graph_.dtype) Retype(*dtype);
    return std::move(graph_);
  }

 private:
  ValueId Take(ValueId id, bool unfused = false) {
    if (id == kAbsent) return id;
    const bool constant = draft_->known[id] == Draft::Known::kFromFile;
    const bool exact = unfused && constant && draft_->values[id].elements() == 1;
    const auto [entry, added] = taken_.try_emplace({id, exact}, graph_.values.size());
    if (!added) return entry->second;
    Value& value = graph_.values.emplace_back(draft_->values[id]);
    keeps_type_.push_back(exact);
    if (constant && !value.read) {
      value.kind = Value::Kind::kConstant;
      value.read = [draft = draft_, id](std::byte* to) { draft->Evaluate(id, to, SIZE_MAX); };
    }
    return entry->second;
  }

  Node Take(Node node, bool unfused) {
    for (ValueId& input : node.inputs) input = Take(input, unfused);
    for (Node& part : node.unfused) part = Take(part, true);
    node.output = Take(node.output);
    return node;
  }

  void AddOutput(ValueId id, const std::string& name) {
    if (graph_.values[id].kind != Value::Kind::kComputed ||
        std::ranges::count(graph_.outputs, id) > 0) {
      Node& view = graph_.nodes.emplace_back();
      view.kind = Node::Kind::kView;
      view.name = name;
      view.origin = "Identity";
      view.inputs = {id};
      graph_.values.push_back(
          {name, Value::Kind::kComputed, graph_.values[id].dtype, graph_.values[id].dims, {}});
      keeps_type_.push_back(false);
      id = view.output = static_cast<ValueId>(graph_.values.size() - 1);
    }
    graph_.values[id].name = name;
    graph_.outputs.push_back(id);
  }

  // The floating type that most elements of the weights and inputs have.
  const DType& MainType() const {
    std::map<std::string_view, double> elements = {{"f32", 0.5}};
    for (const Value& value : graph_.values) {
      if (value.read && value.dtype->floating() && value.dtype != &Float64())
        elements[value.dtype->name] += static_cast<double>(value.elements());
    }
    return GetDType(std::ranges::max_element(elements, {}, [](const auto& entry) {
                      return entry.second;
                    })->first);
  }

  void Retype(const DType& dtype) {
    graph_.dtype = &dtype;
    for (size_t i = 0; i < graph_.values.size(); ++i) {
      if (graph_.values[i].dtype->floating() && !keeps_type_[i]) Convert(graph_.values[i], dtype);
    }
    for (Node& node : graph_.nodes) {
      const bool casts = node.kind == Node::Kind::kMap && node.function == kCast;
      if (casts && graph_.values[node.inputs[0]].dtype == graph_.values[node.output].dtype)
        node.kind = Node::Kind::kView;
    }
  }

  std::shared_ptr<const Draft> draft_;
  Graph graph_;
  std::map<std::pair<ValueId, bool>, ValueId> taken_;
  std::vector<bool> keeps_type_;
};

}  // namespace

Graph Finish(Builder builder, const std::vector<std::string>& output_names, const DType* dtype) {
  PromoteArithmetic(builder);
  return Collector(std::move(builder.draft())).Collect(output_names, dtype);
}

}  // namespace assay::importer
