#include "runner/plan/registration.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>

#include "runner/base/error.h"
#include "runner/base/problem.h"
#include "runner/base/text.h"

namespace assay {
namespace {

// Names go into ids, globs and file names.
void CheckName(const char* kind, const std::string& name, std::string_view marks) {
  const auto fits = [&](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
           marks.find(c) != std::string::npos;
  };
  if (name.empty() || name.size() > 100 || name[0] == '.' || name[0] == '-' ||
      !std::ranges::all_of(name, fits)) {
    throw InputError(fmt::format("expected {} name of 1 to 100 letters, digits and {}, found `{}`",
                                 kind, fmt::join(marks, " "), name));
  }
}

const proto::Operand& Named(const proto::Kernel& kernel, const char* trait, const std::string& name,
                            bool output) {
  const int index = IndexOf(kernel.operands(), name);
  if (index < 0 || kernel.operands(index).output() != output) {
    const char* advice = std::string_view(trait) == "in_place" ? "; write output=input" : "";
    throw InputError(
        fmt::format("kernel `{}`: the trait {} names `{}`, which is no {} of {}{}", kernel.name(),
                    trait, name, output ? "output" : "input", kernel.op(),
                    index < 0 ? DidYouMean(name, NamesOf(kernel.operands())) : advice));
  }
  return kernel.operands(index);
}

}  // namespace

void CheckOp(const proto::Op& op) {
  CheckName("an op's", op.id(), "_.");
  std::set<std::string> names;
  const auto add = [&](const char* kind, const std::string& name) {
    CheckName(kind, name, "_");
    if (!names.insert(name).second)
      throw InputError(fmt::format("op `{}` uses the name `{}` twice", op.id(), name));
  };
  for (const proto::Operand& operand : op.operands()) add("an operand's", operand.name());
  for (const proto::Attribute& attribute : op.defaults()) add("an attribute's", attribute.name());
  const auto is_input = [](const proto::Operand& operand) { return !operand.output(); };
  if (op.operands().empty() || !op.operands().rbegin()->output() ||
      !std::is_partitioned(op.operands().begin(), op.operands().end(), is_input)) {
    throw InputError(fmt::format(
        "op `{}`: expected its inputs and then at least one output in kOperands", op.id()));
  }
  for (const proto::Operand& operand : op.operands()) {
    if (!operand.validated() || (operand.output() && op.validates())) continue;
    throw InputError(fmt::format("op `{}` marks `{}` as validated, {}", op.id(), operand.name(),
                                 operand.output() ? "and has no validator" : "which is an input"));
  }
}

void CheckKernel(const proto::Op& op, const proto::Kernel& kernel) {
  CheckName("a kernel's", kernel.name(), "_.-");
  CheckName("a device's", kernel.device(), "_-");
  const auto differs = [&](const std::string& name) {
    throw InputError(
        fmt::format("kernel `{}` and the op `{}` disagree about the operand `{}`; build both from "
                    "one definition",
                    kernel.name(), op.id(), name));
  };
  for (const proto::Operand& operand : kernel.operands()) {
    const int index = IndexOf(op.operands(), operand.name());
    if (index < 0 || op.operands(index).output() != operand.output() || operand.dtype().empty())
      differs(operand.name());
  }
  for (const proto::Operand& operand : op.operands()) {
    if (!operand.optional() && IndexOf(kernel.operands(), operand.name()) < 0)
      differs(operand.name());
  }
  for (const std::string& name : kernel.traits().nondeterministic_outputs())
    Named(kernel, "nondeterministic_outputs", name, true);
  for (const auto& [name, bits] : kernel.traits().quantized_inputs()) {
    if (GetDType(Named(kernel, "quantized_inputs", name, false).dtype()).floating()) continue;
    throw InputError(fmt::format(
        "kernel `{}`: the trait quantized_inputs names `{}`, which arrives as integers already",
        kernel.name(), name));
  }
  std::set<std::string> shared;
  for (const auto& [output, input] : kernel.traits().in_place()) {
    const std::string& dtype = Named(kernel, "in_place", output, true).dtype();
    if (dtype != Named(kernel, "in_place", input, false).dtype() || !shared.insert(input).second) {
      throw InputError(fmt::format(
          "kernel `{}`: in place, `{}` needs the dtype of `{}`, and that buffer to itself",
          kernel.name(), output, input));
    }
  }
}

std::string TestDType(const proto::Op& op, const proto::Kernel& kernel) {
  std::vector<std::string> dtypes;
  for (const proto::Operand& operand : kernel.operands()) {
    const bool usual =
        op.operands(IndexOf(op.operands(), operand.name())).dtype() == operand.dtype();
    if (!usual && std::ranges::count(dtypes, operand.dtype()) == 0)
      dtypes.push_back(operand.dtype());
  }
  return dtypes.empty() ? kernel.operands(0).dtype() : fmt::format("{}", fmt::join(dtypes, "+"));
}

std::vector<std::string> OperandDTypes(const proto::Op& op, const proto::Kernel& kernel) {
  const std::string main = Split(TestDType(op, kernel), '+')[0];
  std::vector<std::string> dtypes;
  for (const proto::Operand& operand : op.operands()) {
    const int index = IndexOf(kernel.operands(), operand.name());
    const std::string& fallback = operand.dtype().empty() ? main : operand.dtype();
    dtypes.push_back(index >= 0 ? kernel.operands(index).dtype() : fallback);
  }
  return dtypes;
}

std::vector<std::string> LooseTraits(const proto::Traits& traits) {
  std::vector<std::string> loose;
  if (const int terms = traits.accumulator_terms(); traits.accumulator_bits() < 24) {
    loose.push_back(fmt::format("{}-bit accumulator{}", traits.accumulator_bits(),
                                terms > 0 ? " for " + Count(terms, "term") : ""));
  }
  const auto& quantized = traits.quantized_inputs();
  for (const auto& [name, bits] : std::map<std::string, int>(quantized.begin(), quantized.end()))
    loose.push_back(fmt::format("{} quantised to {} bits", name, bits));
  if (traits.input_bits() < 24) loose.push_back(fmt::format("{}-bit inputs", traits.input_bits()));
  if (traits.rounded_intermediates()) loose.emplace_back("rounded intermediates");
  if (traits.approximate_math()) loose.emplace_back("approximate math");
  if (traits.transform()) loose.emplace_back("transform");
  if (traits.truncated_sums()) loose.emplace_back("truncated sums");
  if (traits.nondeterministic()) loose.emplace_back("non-deterministic");
  for (const std::string& name : traits.nondeterministic_outputs())
    loose.push_back("non-deterministic " + name);
  return loose;
}

}  // namespace assay
