// The arithmetic of a map step.
#ifndef ASSAY_RUNNER_ONNX_GRAPH_FUNCTIONS_H_
#define ASSAY_RUNNER_ONNX_GRAPH_FUNCTIONS_H_

#include <span>
#include <string_view>

#include "runner/onnx/graph/graph.h"

namespace assay {

std::string_view FunctionName(Function function);

// Replaces each element of `a` by the function's result, made a whole number in range if `result`
// is an integer type. `b` and `c` are as long as `a`.
void ApplyFunction(Function function, const DType& result, std::span<double> a, const double* b,
                   const double* c);

}  // namespace assay

#endif  // ASSAY_RUNNER_ONNX_GRAPH_FUNCTIONS_H_
