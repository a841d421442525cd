#include "runner/onnx/lower.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "runner/base/text.h"
#include "runner/onnx/call.h"
#include "runner/onnx/graph/steps.h"

namespace assay::importer {
namespace {

using Lowerings = std::map<std::string_view, ValueId (*)(Call&)>;

Lowerings AllLowerings() {
  Lowerings all;
  for (const auto family :
       {ConstantLowerings(), ElementwiseLowerings(), ShapeLowerings(), IndexLowerings(),
        ReductionLowerings(), NormLowerings(), ProductLowerings(), WindowLowerings()}) {
    for (const Lowering& lowering : family) all[lowering.type] = lowering.lower;
  }
  all["If"] = nullptr;  // It needs the names in scope, so Walk does it.
  return all;
}

// Goes on past what is unsupported, in order to name all of it.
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
    RequireSupport(lacking_.empty(), fmt::format("{}", fmt::join(lacking_, ", ")));
  }

 private:
  // What a name stands for when something unsupported makes it.
  static constexpr ValueId kLost = -2;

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
    Call call(b_, node, std::move(inputs), file_.opset, seed_);
    if (node.type == "If") {
      results = Branch(call);
    } else {
      call.Out(0, lowering->second(call));
      results = call.Finish();
    }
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
