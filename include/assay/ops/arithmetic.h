// Arithmetic on two tensors whose shapes broadcast as in NumPy.
#ifndef ASSAY_OPS_ARITHMETIC_H_
#define ASSAY_OPS_ARITHMETIC_H_

#include "assay/operand.h"

namespace assay {

struct BinaryOp {
  static constexpr Operand kOperands[] = {Input("a"), Input("b"), Output("y")};
};

// y = a + b.
struct Add : BinaryOp {
  static constexpr const char* kId = "add";
};

// y = a - b.
struct Sub : BinaryOp {
  static constexpr const char* kId = "sub";
};

// y = a · b.
struct Mul : BinaryOp {
  static constexpr const char* kId = "mul";
};

// y = a / b.
struct Div {
  static constexpr const char* kId = "div";
  static constexpr Operand kOperands[] = {Input("a"), Input("b").Gain(), Output("y")};
};

}  // namespace assay

#endif  // ASSAY_OPS_ARITHMETIC_H_
