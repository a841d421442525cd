#include "runner/onnx/lower.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "runner/base/text.h"
#include "runner/onnx/graph/steps.h"
#include "runner/onnx/passes.h"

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

// Lowers the nodes of a file in order. It goes on past unsupported ones, so that the error can name
// all of them.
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

Call::Call(Builder& builder, const FileNode& node, std::vector<ValueId> inputs, int64_t opset,
           uint64_t seed)
    : b(builder),
      node_(node),
      inputs_(std::move(inputs)),
      outputs_(node.outputs.size(), kAbsent),
      opset_(opset),
      seed_(seed) {
  Require(Wants(0), "expected an output, found none");
  // A hint about memory, from before opset 6.
  Ignore({"consumed_inputs"});
}

ValueId Call::Optional(size_t index) {
  seen_inputs_.insert(index);
  return index < inputs_.size() ? inputs_[index] : kAbsent;
}

ValueId Call::In(size_t index) {
  const ValueId input = Optional(index);
  Require(input != kAbsent, "expected input {}, found none", index + 1);
  return input;
}

std::vector<ValueId> Call::Inputs() {
  std::vector<ValueId> all = {In(0)};
  while (all.size() < inputs_.size()) all.push_back(In(all.size()));
  return all;
}

ValueId Call::InOfRank(size_t index, int rank) {
  const ValueId x = In(index);
  Require(b.rank(x) >= rank, "expected at least {} axes in input {}, found {}", rank, index + 1,
          b.rank(x));
  return x;
}

double Call::Number(size_t index) {
  const ValueId x = In(index);
  Require(b.elements(x) == 1, "expected one number as input {}, found {}", index + 1,
          Text(b.dims(x)));
  return b.Numbers(x)[0];
}

const FileAttribute* Call::Find(std::string_view name) {
  seen_attributes_.emplace(name);
  const auto found = node_.attributes.find(name);
  return found == node_.attributes.end() ? nullptr : &found->second;
}

int64_t Call::Int(std::string_view name, std::optional<int64_t> usual) {
  const FileAttribute* attribute = Find(name);
  if (attribute == nullptr && usual) return *usual;
  Require(attribute != nullptr && attribute->integers.size() == 1,
          "expected a whole number as the attribute `{}`", name);
  return attribute->integers[0];
}

double Call::Real(std::string_view name, float usual) {
  const FileAttribute* attribute = Find(name);
  if (attribute == nullptr) return usual;
  Require(attribute->reals.size() == 1, "expected a float as the attribute `{}`", name);
  return attribute->reals[0];
}

std::string Call::Word(std::string_view name, std::string_view usual) {
  const FileAttribute* attribute = Find(name);
  return attribute == nullptr ? std::string(usual) : attribute->text;
}

std::optional<Dims> Call::Ints(std::string_view name, std::optional<size_t> input) {
  if (const FileAttribute* attribute = Find(name)) return attribute->integers;
  const ValueId list = input ? Optional(*input) : kAbsent;
  if (list == kAbsent) return std::nullopt;
  Require(!b.dtype(list).floating(), "expected whole numbers as `{}`, found {}", name,
          b.dtype(list).name);
  Dims integers;
  for (const double number : b.Numbers(list))
    integers.push_back(static_cast<int64_t>(std::clamp(number, -0x1p53, 0x1p53)));
  return integers;
}

Dims Call::NeededInts(std::string_view name, std::optional<size_t> input) {
  std::optional<Dims> integers = Ints(name, input);
  Require(integers.has_value(), "expected `{}`, found none", name);
  return *std::move(integers);
}

int Call::Axis(ValueId x, int64_t usual) { return CheckedAxis(Int("axis", usual), b.rank(x)); }

void Call::Ignore(std::initializer_list<std::string_view> attributes) {
  for (const std::string_view name : attributes) seen_attributes_.emplace(name);
}

void Call::Support(bool condition, std::string_view otherwise) const {
  if (!condition) throw UnsupportedModel(fmt::format("{} with {}", node_.type, otherwise));
}

bool Call::Wants(size_t output) const {
  return output < outputs_.size() && !node_.outputs[output].empty();
}

void Call::Out(size_t output, ValueId value) {
  if (Wants(output)) outputs_[output] = value;
}

std::vector<ValueId> Call::Finish() const {
  for (const auto& [name, attribute] : node_.attributes)
    Support(seen_attributes_.contains(name), "the attribute " + name);
  for (size_t i = 0; i < inputs_.size(); ++i)
    Support(inputs_[i] == kAbsent || seen_inputs_.contains(i), fmt::format("input {}", i + 1));
  for (size_t i = 0; i < outputs_.size(); ++i)
    Support(!Wants(i) || outputs_[i] != kAbsent, fmt::format("output {}", i + 1));
  return outputs_;
}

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
