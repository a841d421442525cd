#include "runner/worker/cases/op_cases.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "runner/base/case_name.h"
#include "runner/base/error.h"
#include "runner/base/problem.h"
#include "runner/base/text.h"
#include "runner/worker/accuracy/recipes.h"
#include "runner/worker/cases/op_space.h"
#include "runner/worker/kernel/plugin.h"

namespace assay {
namespace {

// The op itself is faulty, which is different from a shape that it rightly rejects.
class BrokenOp : public InputError {
 public:
  using InputError::InputError;
};

void AddSpec(void* host, const AssayCase* given) {
  const AssayCase from = CopySized(given);
  proto::CaseSpec& spec = static_cast<std::vector<proto::CaseSpec>*>(host)->emplace_back();
  spec.mutable_dims()->Add(from.dims.dims, from.dims.dims + from.dims.rank);
  *spec.mutable_attributes() = FromAbi(from.attributes);
  spec.set_recipe(FromAbi(from.recipe));
  spec.set_recipe_operand(FromAbi(from.recipe_operand));
  for (size_t i = 0; i < from.optional_count; ++i)
    spec.add_optional_operands(FromAbi(from.optional_operands[i]));
  for (size_t i = 0; i < from.reshaped_count; ++i) {
    const AssayShape shape = from.reshaped_shapes[i];
    proto::Tensor& input = *spec.add_inputs();
    input.set_name(FromAbi(from.reshaped_operands[i]));
    input.mutable_dims()->Add(shape.dims, shape.dims + shape.rank);
  }
  spec.set_flags(from.flags);
  spec.set_since(from.since);
}

void CheckDims(const std::string& what, std::span<const int64_t> dims, size_t most) {
  if (dims.size() > most) {
    throw InputError(
        fmt::format("expected at most {} dimensions in {}, found {}", most, what, dims.size()));
  }
  double elements = 1;
  for (const int64_t dim : dims) {
    if (dim < 0)
      throw InputError(fmt::format("expected no negative size in {}, found {}", what, dim));
    elements *= static_cast<double>(std::max<int64_t>(dim, 1));
  }
  if (most == kMaxRank && elements > static_cast<double>(kMaxElements)) {
    throw InputError(
        fmt::format("{} would have {:.3g} elements and need {} in f32; the limit is 2^36 elements",
                    what, elements, FormatBytes(4 * elements)));
  }
}

proto::Tensor& FindOperand(const proto::Op& op, const std::string& name, proto::Case& instance) {
  const int index = IndexOf(op.operands(), name);
  if (index < 0) {
    throw InputError(fmt::format("{} has no operand `{}`{}", op.id(), name,
                                 DidYouMean(name, NamesOf(op.operands()))));
  }
  return *instance.mutable_operands(index);
}

void ShapeInputs(const Plugin::Op& op, const proto::CaseSpec& spec, AssayOpCall call,
                 proto::Case& instance) {
  const proto::Op& description = op.description;
  if (!spec.dims().empty()) {
    CheckDims("the shape", std::vector(spec.dims().begin(), spec.dims().end()), 2 * kMaxRank);
    for (const int64_t dim : spec.dims()) CheckDims("a tensor", {&dim, 1}, kMaxRank);
    call.dims = {spec.dims().data(), spec.dims_size()};
    CallOp(op, op.abi.input_shapes, call);
  }
  for (const std::string& name : spec.optional_operands())
    FindOperand(description, name, instance).set_present(true);
  for (const proto::Tensor& input : spec.inputs()) {
    proto::Tensor& tensor = FindOperand(description, input.name(), instance);
    if (description.operands(IndexOf(description.operands(), input.name())).output()) {
      throw InputError(
          fmt::format("`{}` is an output, whose shape follows from the inputs", input.name()));
    }
    tensor = input;
    tensor.set_present(true);
  }
  for (int i = 0; i < instance.operands_size(); ++i) {
    const proto::Tensor& tensor = instance.operands(i);
    if (description.operands(i).output() || !tensor.present()) continue;
    if (spec.dims().empty() && IndexOf(spec.inputs(), tensor.name()) < 0) {
      throw InputError(
          fmt::format("expected a shape, or a file for the input `{}`", tensor.name()));
    }
    CheckDims("`" + tensor.name() + "`", DimsOf(tensor), kMaxRank);
  }
}

// A call whose shapes go into `instance`. It borrows both arguments.
AssayOpCall ShapingCall(const std::vector<AssayAttribute>& attributes, proto::Case& instance) {
  AssayOpCall call = {};
  call.attributes = {attributes.data(), attributes.size()};
  call.shape_sink = {&instance, [](void* host, size_t index, AssayShape shape) {
                       auto& operands = *static_cast<proto::Case*>(host)->mutable_operands();
                       if (index >= static_cast<size_t>(operands.size())) return;
                       operands[static_cast<int>(index)].mutable_dims()->Assign(
                           shape.dims, shape.dims + shape.rank);
                     }};
  return call;
}

void ShapeOutputs(const Plugin::Op& op, AssayOpCall call, proto::Case& instance) {
  std::vector<AssayShape> shapes;
  for (const proto::Tensor& tensor : instance.operands()) shapes.push_back(ToAbi(tensor));
  double flops = 0;
  call.shapes = shapes.data();
  call.flops = &flops;
  CallOp(op, op.abi.output_shapes, call);
  instance.set_flops(flops);
  for (proto::Tensor& tensor : *instance.mutable_operands()) {
    if (!tensor.present()) tensor.clear_dims();
    CheckDims("`" + tensor.name() + "`", DimsOf(tensor), kMaxRank);
  }
}

proto::Case Resolve(const Plugin::Op& op, const proto::CaseSpec& spec) {
  proto::Case instance;
  instance.set_name(CaseName(op.description, spec));
  *instance.mutable_attributes() = MergeAttributes(op.description, spec);
  instance.set_recipe(spec.recipe());
  instance.set_recipe_operand(spec.recipe_operand());
  instance.set_flags(spec.flags());
  instance.set_since(spec.since());
  instance.set_costly((spec.flags() & kAssayCostly) != 0);
  if ((spec.flags() & kAssayIfSound) != 0) {
    instance.set_origin(proto::GENERATED);
    instance.set_assumed(true);
  }
  for (const proto::Operand& operand : op.description.operands()) {
    proto::Tensor& tensor = *instance.add_operands();
    tensor.set_name(operand.name());
    tensor.set_present(!operand.optional());
  }
  if (!spec.recipe_operand().empty()) FindOperand(op.description, spec.recipe_operand(), instance);

  const std::vector<AssayAttribute> attributes = ToAbi(instance.attributes());
  const AssayOpCall call = ShapingCall(attributes, instance);
  ShapeInputs(op, spec, call, instance);
  ShapeOutputs(op, call, instance);
  instance.set_extended(std::ranges::any_of(op.description.extension(), [&](const auto& name) {
    const int operand = IndexOf(instance.operands(), name);
    const int attribute = IndexOf(instance.attributes(), name);
    return (operand >= 0 && instance.operands(operand).present()) ||
           (attribute >= 0 && !instance.attributes(attribute).is_default());
  }));
  return instance;
}

// A recipe is the runner's, or one that the op's own cases use and the op can make.
void CheckRecipe(const Plugin::Op& op, const std::string& recipe) {
  std::vector<std::string> known = RecipeNames();
  if (recipe.empty() || std::ranges::count(known, recipe) > 0) return;
  if (op.abi.make_inputs != nullptr) {
    for (const proto::CaseSpec& spec : StandardSpecs(op)) known.push_back(spec.recipe());
    for (const std::string& own : StatedRecipes(op)) known.push_back(own);
    if (std::ranges::count(known, recipe) > 0) return;
  }
  for (const proto::Attribute& attribute : op.description.defaults())
    known.push_back(attribute.name());
  throw InputError(
      fmt::format("`{}` is no recipe, attribute or operand{}", recipe, DidYouMean(recipe, known)));
}

}  // namespace

std::string CallOp(const Plugin::Op& op, AssayOpFunction function, AssayOpCall call) {
  std::string message;
  call.struct_size = sizeof call;
  call.message = TextInto(message);
  const int32_t status = function(op.abi.self, &call);
  if (status == kAssayError) throw BrokenOp(message);
  if (status != kAssayOk) throw InputError(message);
  return message;
}

std::vector<proto::CaseSpec> StandardSpecs(const Plugin::Op& op) {
  std::vector<proto::CaseSpec> specs;
  AssayOpCall call = {};
  call.host = &specs;
  call.add_case = &AddSpec;
  CallOp(op, op.abi.cases, call);
  // This shared case is for inputs that `tiny` does not reach, such as an optimiser's variance.
  const auto& operands = op.description.operands();
  const auto is_signed_input = [](const proto::Operand& operand) {
    return !operand.output() && operand.fill() == kAssayFillSigned &&
           (operand.dtype().empty() || GetDType(operand.dtype()).floating());
  };
  if (std::ranges::count(operands, kAssayFillPositive, &proto::Operand::fill) == 0 &&
      std::ranges::count_if(operands, is_signed_input) < 2) {
    std::erase_if(specs, [](const proto::CaseSpec& spec) {
      return spec.recipe() == "all_tiny" && (spec.flags() & kAssayIfValid) != 0;
    });
  }
  return specs;
}

std::optional<proto::Case> TryCase(const Plugin::Op& op, const proto::CaseSpec& spec) {
  try {
    return Resolve(op, spec);
  } catch (const BrokenOp& error) {
    throw InputError(fmt::format("case {}: {} ({}): {}", CaseName(op.description, spec),
                                 op.description.id(), op.description.shape_format(), error.what()));
  } catch (const InputError&) {
    return std::nullopt;
  }
}

bool HasRightShapes(const Plugin::Op& op, const proto::Case& instance) {
  proto::Case shaped = instance;
  const std::vector<AssayAttribute> attributes = ToAbi(instance.attributes());
  try {
    ShapeOutputs(op, ShapingCall(attributes, shaped), shaped);
  } catch (const InputError&) {
    return false;
  }
  // With another attribute, a long batch may be read as a long sequence, and take for ever.
  constexpr double kHarmlessFlops = 1e9;
  return shaped.flops() <= std::max(4 * instance.flops(), kHarmlessFlops) &&
         std::ranges::equal(
             shaped.operands(), instance.operands(),
             [](const auto& a, const auto& b) { return std::ranges::equal(a.dims(), b.dims()); });
}

std::vector<proto::Case> ResolveCases(const Plugin::Op& op, std::vector<proto::CaseSpec> specs) {
  const bool from_user = !specs.empty();
  if (!from_user) specs = StandardSpecs(op);
  std::vector<proto::Case> cases;
  std::map<std::string, size_t> by_name;
  for (const proto::CaseSpec& spec : specs) {
    proto::Case instance;
    try {
      if (from_user || op.abi.make_inputs == nullptr) CheckRecipe(op, spec.recipe());
      instance = Resolve(op, spec);
    } catch (const InputError& error) {
      if ((spec.flags() & kAssayIfValid) != 0 && dynamic_cast<const BrokenOp*>(&error) == nullptr)
        continue;
      const std::string origin =
          from_user ? spec.origin() : "case " + CaseName(op.description, spec);
      throw InputError(fmt::format("{}: {} ({}): {}", origin, op.description.id(),
                                   op.description.shape_format(), error.what()));
    }
    instance.set_from_user(from_user);
    const auto [found, added] = by_name.emplace(instance.name(), cases.size());
    if (added) {
      cases.push_back(std::move(instance));
    } else {
      proto::Case& first = cases[found->second];
      const uint32_t gpu_only = first.flags() & instance.flags() & kAssayGpuOnly;
      first.set_flags(((first.flags() | instance.flags()) & ~kAssayGpuOnly) | gpu_only);
      first.set_since(std::min(first.since(), instance.since()));
    }
  }
  return cases;
}

}  // namespace assay
