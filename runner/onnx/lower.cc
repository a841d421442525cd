#include "runner/onnx/lower.h"

#include <fmt/core.h>

#include <algorithm>

namespace assay::importer {

Call::Call(Builder& builder, const FileNode& node, std::vector<ValueId> inputs, int64_t opset,
           uint64_t seed, bool in_loop)
    : b(builder),
      node_(node),
      inputs_(std::move(inputs)),
      outputs_(node.outputs.size(), kAbsent),
      opset_(opset),
      seed_(seed),
      in_loop_(in_loop) {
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

}  // namespace assay::importer
