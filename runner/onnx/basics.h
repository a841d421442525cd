// Small helpers that all parts of the ONNX importer share: checks that refuse a malformed or
// unsupported file with a clear message, arithmetic on dimensions, and ONNX's element types.
#ifndef ASSAY_RUNNER_ONNX_BASICS_H_
#define ASSAY_RUNNER_ONNX_BASICS_H_

#include <fmt/core.h>

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "runner/base/problem.h"
#include "runner/onnx/onnx_model.h"

namespace assay::importer {

using Dims = std::vector<int64_t>;
using enum Function;

[[noreturn]] void Refuse(fmt::string_view format, fmt::format_args args);

// Throws InputError unless the condition holds.
template <class... Args>
void Require(bool condition, fmt::format_string<const Args&...> format, const Args&... args) {
#if FMT_VERSION >= 100000
  if (!condition) Refuse(format.get(), fmt::make_format_args(args...));
#else
  if (!condition) Refuse(format, fmt::make_format_args(args...));
#endif
}

// Throws UnsupportedModel unless the condition holds. `what` names the missing feature, such as
// "sparse tensors", for a list in the message.
void RequireSupport(bool condition, std::string_view what);

// Refuses dimensions that no value may have. Any product of those that pass is at most 2^36.
void CheckDims(const Dims& dims);
using assay::Product;
// The product of dims[first, last).
inline int64_t Product(const Dims& dims, size_t first, size_t last) {
  return Product(std::span(dims).subspan(first, last - first));
}
std::string Text(const Dims& dims);
// Counts a negative axis from the end, and refuses one outside [-rank, rank).
int CheckedAxis(int64_t axis, size_t rank);
// The shape to which NumPy would broadcast both.
Dims Broadcast(const Dims& a, const Dims& b);
// Puts ones in front of `dims` until it has `rank` axes.
Dims Padded(Dims dims, size_t rank);

// The type of truth values. They are stored as u8, which replaces this type in a finished graph.
const DType& Bool();
const DType& Int64();
// The type with this TensorProto.DataType number. Throws UnsupportedModel.
const DType& TypeOfCode(int64_t code);

}  // namespace assay::importer

#endif  // ASSAY_RUNNER_ONNX_BASICS_H_
