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

}  // namespace assay

#endif  // ASSAY_OPS_SOFTMAX_H_
