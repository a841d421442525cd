// The operands of every op that takes one tensor to another.
#ifndef ASSAY_OPS_UNARY_H_
#define ASSAY_OPS_UNARY_H_

#include "assay/operand.h"

namespace assay {

struct UnaryOp {
  static constexpr Operand kOperands[] = {Input("x"), Output("y")};
};

}  // namespace assay

#endif  // ASSAY_OPS_UNARY_H_
