// Follows an operand of attention back through the transposes and factors in front of it.
#ifndef ASSAY_RUNNER_ONNX_OPERAND_TRACE_H_
#define ASSAY_RUNNER_ONNX_OPERAND_TRACE_H_

#include <optional>

#include "runner/onnx/matcher.h"

namespace assay::importer {

struct TracedOperand {
  ValueId value;
  double factor;  // The operand is this times the value's elements.
};

// Element [i, j, …] of the operand, which has `dims`, is x's element i · strides[0] + j ·
// strides[1] + …. Finds the earliest value in which the strides are `wanted` instead. Goes past a
// factor only if `scalable`.
std::optional<TracedOperand> TraceOperand(const Matcher& m, ValueId x, const Dims& dims,
                                          Dims strides, const Dims& wanted, bool scalable);

}  // namespace assay::importer

#endif  // ASSAY_RUNNER_ONNX_OPERAND_TRACE_H_
