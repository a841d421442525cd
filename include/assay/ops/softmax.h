// Softmax and its logarithm, over the last axis.
#ifndef ASSAY_OPS_SOFTMAX_H_
#define ASSAY_OPS_SOFTMAX_H_

#include "assay/ops/unary.h"

namespace assay {

// y = exp(x) / sum(exp(x)).
struct Softmax : UnaryOp {
  static constexpr const char* kId = "softmax";
};

// y = x - log(sum(exp(x))).
struct LogSoftmax : UnaryOp {
  static constexpr const char* kId = "log_softmax";
};

// dx = y · (dy - sum(y · dy)), where y is what softmax gave.
struct SoftmaxBackward {
  static constexpr const char* kId = "softmax_backward";
  static constexpr Operand kOperands[] = {Input("y"), Input("dy"), Output("dx")};
};

}  // namespace assay

#endif  // ASSAY_OPS_SOFTMAX_H_
