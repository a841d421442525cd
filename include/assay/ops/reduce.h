// Reductions over the last axis: x[…,N] gives y[…,1].
#ifndef ASSAY_OPS_REDUCE_H_
#define ASSAY_OPS_REDUCE_H_

#include "assay/ops/unary.h"

namespace assay {

// The sum of each row.
struct ReduceSum : UnaryOp {
  static constexpr const char* kId = "reduce_sum";
};

// The mean of each row.
struct ReduceMean : UnaryOp {
  static constexpr const char* kId = "reduce_mean";
};

// The largest element of each row.
struct ReduceMax : UnaryOp {
  static constexpr const char* kId = "reduce_max";
};

// The smallest element of each row.
struct ReduceMin : UnaryOp {
  static constexpr const char* kId = "reduce_min";
};

}  // namespace assay

#endif  // ASSAY_OPS_REDUCE_H_
