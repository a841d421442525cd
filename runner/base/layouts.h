// Which layouts a kernel's traits claim for an operand.
#ifndef ASSAY_RUNNER_BASE_LAYOUTS_H_
#define ASSAY_RUNNER_BASE_LAYOUTS_H_

#include <algorithm>

#include "assay/traits.h"
#include "runner/base/problem.h"

namespace assay {

// It is false where the layout would be the dense one, and for an output that is in place.
inline bool TakesLayout(const proto::Traits& traits, const proto::Operand& operand,
                        const DType& dtype, const proto::Tensor& tensor,
                        proto::Variant::Layout layout) {
  const auto& aliases = traits.in_place();
  if (Elements(tensor) == 0 || dtype.abi.bits < 8 || aliases.count(operand.name()) > 0)
    return false;
  const bool written =
      operand.output() || std::any_of(aliases.begin(), aliases.end(), [&](const auto& alias) {
        return alias.second == operand.name();
      });
  const auto strides = static_cast<Strides>(traits.strides());
  const bool any = strides == Strides::kAny && tensor.dims_size() >= 1;
  switch (layout) {
    case proto::Variant::PADDED:
      return strides != Strides::kDense && tensor.dims_size() >= 2;
    case proto::Variant::TRANSPOSED:
      return any;
    case proto::Variant::BROADCAST:
      return any && !written && !operand.made();
    case proto::Variant::EXPANDED:
      return any && !written && std::ranges::count(tensor.dims(), 1) > 0;
    case proto::Variant::UNALIGNED:
      return traits.unaligned();
    default:
      return false;
  }
}

}  // namespace assay

#endif  // ASSAY_RUNNER_BASE_LAYOUTS_H_
