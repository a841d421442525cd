// Lowers the nodes of a file in order. It also does those that need the names in scope: it takes
// one branch of an If, unrolls a Loop, and keeps the sequences in which a loop collects tensors.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "runner/base/text.h"
#include "runner/onnx/graph/steps.h"
#include "runner/onnx/lower.h"
#include "runner/onnx/passes.h"

namespace assay::importer {
namespace {

using Lowerings = std::map<std::string_view, ValueId (*)(Call&)>;

Lowerings AllLowerings() {
  Lowerings all;
  for (const auto family : {ConstantLowerings(), ElementwiseLowerings(), ShapeLowerings(),
                            IndexLowerings(), ReductionLowerings(), NormLowerings(),
                            ProductLowerings(), WindowLowerings(), ResizeLowerings()}) {
    for (const Lowering& lowering : family) all[lowering.type] = lowering.lower;
  }
  // Walk does these itself.
  for (const char* type : {"If", "Loop", "SequenceEmpty", "SequenceInsert", "ConcatFromSequence"})
    all[type] = nullptr;
  return all;
}

// An unrolled loop must end somewhere. These keep the draft under about a gigabyte.
constexpr int64_t kMostRounds = 16384;
constexpr size_t kMostValues = size_t{1} << 20U;

// Joins tensors along a new axis.
ValueId Stack(Builder& b, std::vector<ValueId> parts, int64_t place) {
  const int axis = CheckedAxis(place, b.rank(parts[0]) + 1);
  for (ValueId& part : parts) {
    Dims dims = b.dims(part);
    dims.insert(dims.begin() + CheckedAxis(axis, dims.size() + 1), 1);
    part = b.View(part, dims);
  }
  return b.Concat(parts, axis);
}

// It goes on past unsupported nodes, so that the error can name all of them.
class Walk {
 public:
  Walk(const OnnxFile& file, uint64_t seed, Builder& builder)
      : file_(file), seed_(seed), b_(builder), lacking_(file.unsupported) {}

  void Run(const std::vector<Value>& inputs) {
    for (const Value& input : inputs) {
      if (input.dtype == &Float64()) lacking_.insert("type f64");
      b_.draft().inputs.push_back(
          Define(input, input.read ? Draft::Known::kFromDataSet : Draft::Known::kInRun));
    }
    b_.draft().outputs = Lower(file_.graph);
    if (std::ranges::any_of(b_.draft().outputs, IsSequence))
      lacking_.insert("sequences as outputs");
    RequireSupport(lacking_.empty(), fmt::format("{}", fmt::join(lacking_, ", ")));
  }

 private:
  // What a name stands for when something unsupported makes it.
  static constexpr ValueId kLost = -2;
  // The sequence that ends with links_[i] is kEmptySequence - 1 - i.
  static constexpr ValueId kEmptySequence = -3;
  struct Link {
    ValueId earlier;  // The sequence without `tensor`.
    ValueId tensor;
  };

  static bool IsSequence(ValueId id) { return id <= kEmptySequence; }

  ValueId Define(const Value& value, Draft::Known known) {
    return names_[value.name] = value.dtype == nullptr ? kLost : b_.AddValue(value, known);
  }

  ValueId Named(const std::string& name) const {
    const auto found = names_.find(name);
    Require(found != names_.end(),
            "expected `{}` to be an input, an initializer or made by an earlier node", name);
    return found->second;
  }

  std::vector<ValueId> Lower(const FileGraph& graph) {
    for (const Value& initializer : graph.initializers)
      Define(initializer, Draft::Known::kFromFile);
    for (const FileNode& node : graph.nodes) {
      std::vector<ValueId> results(node.outputs.size(), kLost);
      try {
        Lower(node, results);
      } catch (const UnsupportedModel& lack) {
        lacking_.insert(lack.what());
      } catch (const InputError& error) {
        throw InputError(fmt::format("node `{}` ({}): {}", node.name, node.type, error.what()));
      }
      for (size_t i = 0; i < results.size(); ++i) {
        if (!node.outputs[i].empty()) names_[node.outputs[i]] = results[i];
      }
    }
    std::vector<ValueId> outputs(graph.outputs.size());
    std::ranges::transform(graph.outputs, outputs.begin(),
                           [&](const auto& name) { return Named(name); });
    return outputs;
  }

  void Lower(const FileNode& node, std::vector<ValueId>& results) {
    const auto lowering = lowerings_.find(node.type);
    RequireSupport(lowering != lowerings_.end(), node.type);
    std::vector<ValueId> inputs(node.inputs.size(), kAbsent);
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (!node.inputs[i].empty()) inputs[i] = Named(node.inputs[i]);
      if (inputs[i] == kLost) return;
    }
    b_.Describe(node.name, node.type);
    Call call(b_, node, inputs, file_.opset, seed_, loops_ > 0);
    const auto tensors = [&](size_t first, size_t end) {
      for (size_t i = first; i < std::min(end, inputs.size()); ++i)
        call.Support(!IsSequence(inputs[i]), "a sequence");
    };
    if (node.type == "Loop") {
      tensors(0, 2);
      return Unroll(call, results);
    }
    tensors(node.type == "SequenceInsert" || node.type == "ConcatFromSequence" ? 1 : 0, SIZE_MAX);
    if (node.type == "If") {
      results = Branch(call);
    } else {
      call.Out(0, lowering->second != nullptr ? lowering->second(call) : LowerSequence(call));
      results = call.Finish();
    }
  }

  ValueId LowerSequence(Call& call) {
    if (call.node().type == "SequenceEmpty") {
      call.Ignore({"dtype"});
      return kEmptySequence;
    }
    Require(IsSequence(call.In(0)), "expected a sequence as input 1, found a tensor");
    if (call.node().type == "SequenceInsert") {
      links_.push_back({call.In(0), call.In(1)});
      return kEmptySequence - static_cast<ValueId>(links_.size());
    }
    std::vector<ValueId> parts;
    for (ValueId rest = call.In(0); rest != kEmptySequence;) {
      const Link& link = links_[kEmptySequence - 1 - rest];
      parts.push_back(link.tensor);
      rest = link.earlier;
    }
    call.Support(!parts.empty(), "an empty sequence");
    std::ranges::reverse(parts);
    const int64_t axis = call.Int("axis");
    return call.Flag("new_axis") ? Stack(b_, parts, axis)
                                 : b_.Concat(parts, CheckedAxis(axis, b_.rank(parts[0])));
  }

  // Leaves `results` as they are if the body has something unsupported.
  void Unroll(Call& call, std::vector<ValueId>& results) {
    const FileAttribute* attribute = call.Find("body");
    Require(attribute != nullptr && attribute->graph, "expected a body, found none");
    const FileGraph& body = *attribute->graph;
    // The round's number and the condition, and then the values that the rounds hand on.
    std::vector<ValueId> state = {kAbsent, b_.Fill(Bool(), {}, 1)};
    while (state.size() < call.node().inputs.size()) state.push_back(call.In(state.size()));
    const size_t carried = state.size() - 2;
    Require(body.inputs.size() == state.size() && body.outputs.size() == results.size() + 1 &&
                carried <= results.size(),
            "expected a body with {} inputs and {} outputs, found {} and {}", state.size(),
            std::max(carried, results.size()) + 1, body.inputs.size(), body.outputs.size());
    SeedBagOffsets(b_.draft(), body, [&](const std::string& name) {
      const auto found = names_.find(name);
      return found != names_.end() ? std::max(found->second, kAbsent) : kAbsent;
    });
    const double rounds = call.Optional(0) != kAbsent ? call.Number(0) : HUGE_VAL;
    const bool conditional = call.Optional(1) != kAbsent;
    if (conditional) state[1] = call.In(1);

    std::vector<std::vector<ValueId>> collected(results.size() - carried);
    for (int64_t round = 0; static_cast<double>(round) < rounds; ++round) {
      if (conditional && !Holds(state[1])) break;
      call.Support(round < kMostRounds && b_.draft().values.size() < kMostValues,
                   "too many rounds to unroll");
      state[0] = b_.Fill(Int64(), {}, static_cast<double>(round));
      const std::vector<ValueId> outputs = LowerRound(body, state);
      b_.Describe(call.node().name, call.node().type);
      if (std::ranges::count(outputs, kLost) > 0) return;
      for (size_t i = 0; i <= carried; ++i) state[i + 1] = Settled(outputs[i]);
      for (size_t i = 0; i < collected.size(); ++i)
        collected[i].push_back(outputs[1 + carried + i]);
    }
    for (const std::vector<ValueId>& parts : collected) {
      call.Support(!parts.empty(), "outputs of each round, and no round");
      Require(std::ranges::none_of(parts, IsSequence), "expected a tensor from each round");
      state.push_back(Stack(b_, parts, 0));
    }
    results.assign(state.begin() + 2, state.end());
  }

  bool Holds(ValueId condition) const {
    Require(!IsSequence(condition) && b_.elements(condition) == 1,
            "expected one truth value as the condition");
    return b_.Numbers(condition)[0] != 0;
  }

  // Works out a counter now, or else each round would compute it from the start.
  ValueId Settled(ValueId x) {
    if (IsSequence(x) || !b_.IsConstant(x) || b_.elements(x) != 1 || b_.dtype(x).floating())
      return x;
    return b_.Fill(b_.dtype(x), b_.dims(x), b_.Numbers(x)[0]);
  }

  std::vector<ValueId> LowerRound(const FileGraph& body, const std::vector<ValueId>& state) {
    // The body's inputs may hide outer names.
    std::map<std::string, ValueId> hidden;
    for (const FileInput& input : body.inputs) hidden.insert(names_.extract(input.name));
    for (size_t i = 0; i < state.size(); ++i) names_[body.inputs[i].name] = state[i];
    ++loops_;
    std::vector<ValueId> outputs = Lower(body);
    --loops_;
    for (const FileInput& input : body.inputs) names_.erase(input.name);
    names_.merge(hidden);
    return outputs;
  }

  std::vector<ValueId> Branch(Call& call) {
    const FileAttribute* taken = call.Find(call.Number(0) != 0 ? "then_branch" : "else_branch");
    const size_t count = call.node().outputs.size();
    Require(taken != nullptr && taken->graph && taken->graph->outputs.size() == count,
            "expected a branch with {}", Count(static_cast<int64_t>(count), "output"));
    return Lower(*taken->graph);
  }

  const OnnxFile& file_;
  uint64_t seed_;
  Builder& b_;
  const Lowerings lowerings_ = AllLowerings();
  std::map<std::string, ValueId> names_;
  std::set<std::string> lacking_;
  std::vector<Link> links_;
  int loops_ = 0;  // How many bodies the current node is inside.
};

}  // namespace

void LowerFile(const OnnxFile& file, const std::vector<Value>& inputs, uint64_t seed,
               Builder& builder) {
  Walk(file, seed, builder).Run(inputs);
}

std::vector<std::string> SupportedTypes() {
  std::vector<std::string> types;
  for (const auto& [type, lower] : AllLowerings()) types.emplace_back(type);
  return types;
}

}  // namespace assay::importer
