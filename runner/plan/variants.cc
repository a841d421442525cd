#include "runner/plan/variants.h"

#include <algorithm>

#include "assay/traits.h"
#include "runner/base/problem.h"
#include "runner/device/device_kind.h"

namespace assay {
namespace {

// Adds a variant for each layout of this operand that the kernel says it can handle.
void AddLayouts(const proto::Traits& traits, const proto::Operand& operand,
                const proto::Tensor& tensor, std::vector<proto::Variant>& variants) {
  const auto& aliases = traits.in_place();
  if (Elements(tensor) == 0 || GetDType(operand.dtype()).abi.bits < 8 ||
      aliases.count(operand.name()) > 0)
    return;
  const auto add = [&](proto::Variant::Layout layout) {
    variants.emplace_back().set_layout(layout);
    variants.back().set_operand(operand.name());
  };
  const bool written =
      operand.output() || std::any_of(aliases.begin(), aliases.end(), [&](const auto& alias) {
        return alias.second == operand.name();
      });
  const auto strides = static_cast<Strides>(traits.strides());
  if (strides != Strides::kDense && tensor.dims_size() >= 2) add(proto::Variant::PADDED);
  if (strides == Strides::kAny && tensor.dims_size() >= 1) add(proto::Variant::TRANSPOSED);
  if (strides == Strides::kAny && tensor.dims_size() >= 1 && !written)
    add(proto::Variant::BROADCAST);
  if (traits.unaligned()) add(proto::Variant::UNALIGNED);
}

}  // namespace

std::vector<proto::Variant> VariantsOf(const KernelEntry& kernel, const proto::Case& probe,
                                       const std::vector<const proto::Case*>& probes) {
  std::vector<proto::Variant> variants;
  variants.emplace_back().set_new_values(true);
  for (const proto::Case* other : probes) {
    if (other != &probe) *variants.emplace_back().mutable_previous_case() = *other;
  }
  if (KindOf(kernel.device).is_cpu) {
    for (const int threads : {1, 16}) variants.emplace_back().set_threads(threads);
  }
  for (const proto::Operand& operand : kernel.operands) {
    AddLayouts(kernel.traits, operand, probe.operands(IndexOf(probe.operands(), operand.name())),
               variants);
  }
  return variants;
}

}  // namespace assay
