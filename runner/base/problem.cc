#include "runner/base/problem.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <functional>
#include <numeric>

#include "runner/base/handles.h"

namespace assay {

int64_t Product(std::span<const int64_t> dims) {
  return std::reduce(dims.begin(), dims.end(), int64_t{1}, std::multiplies());
}

int64_t Elements(const proto::Tensor& tensor) {
  return tensor.present() ? Product(DimsOf(tensor)) : 0;
}

std::string DimsText(std::span<const int64_t> dims) {
  return dims.empty() ? "scalar" : fmt::format("{}", fmt::join(dims, "x"));
}

Packing::Packing(const proto::Problem& problem) {
  for (int i = 0; i < problem.op().operands_size(); ++i) {
    const proto::Operand& declared = problem.op().operands(i);
    const proto::Tensor& tensor = problem.instance().operands(i);
    const DType& dtype = GetDType(problem.dtypes(i));
    size_t& end = declared.output() ? output_bytes_ : input_bytes_;
    const int64_t elements = Elements(tensor);
    operands_.push_back({&declared, &tensor, &dtype, elements, end, dtype.Bytes(elements)});
    end += RoundUp(dtype.Bytes(elements), 64);
  }
}

}  // namespace assay
