#include <algorithm>
#include <vector>

#include "kernels/eigen/backend.h"
#include "kernels/eigen/product.h"

namespace assay::eigen {
namespace {

// Multiplies each block of `codes` by its scale, after taking away its zero point, if there are
// any.
Matrix Dequantize(const Source& codes, const Source& scales, const int32_t* zeros,
                  const std::vector<int64_t>& block) {
  const int64_t width = codes.dim(1);
  const int64_t step = block[1] > 0 ? block[1] : width;
  Matrix values(codes.dim(0), width);
  for (int64_t row = 0; row < codes.dim(0); ++row) {
    int64_t at = block[0] > 0 ? row / block[0] * scales.dim(1) : 0;
    for (int64_t first = 0; first < width; first += step, ++at) {
      const int64_t count = std::min(step, width - first);
      const float zero = zeros != nullptr ? static_cast<float>(zeros[at]) : 0;
      values.row(row).segment(first, count) =
          (Row(codes, row).segment(first, count) - zero) * scales.data()[at];
    }
  }
  return values;
}

void MultiplyAndAddBias(const Factor& a, const Matrix& weights, float alpha, const Source& bias,
                        const Target& y) {
  MultiplyTransposed(a, FactorOf(weights), ProductAt(y.data(), y.dim(0), y.dim(1)));
  Flat(y) *= alpha;
  for (int64_t row = 0; bias.present() && row < y.dim(0); ++row) Row(y, row) += Flat(bias);
}

void ScaledMatMulKernel(const ScaledMatMul& op, Source a, Source b, Source a_scale, Source b_scale,
                        Source bias, Indices<int32_t> a_zero, Target y) {
  MultiplyAndAddBias(
      FactorOf(Dequantize(a, a_scale, a_zero.present() ? a_zero.data() : nullptr, op.a_block)),
      Dequantize(b, b_scale, nullptr, op.b_block), op.alpha, bias, y);
}

void QuantizedMatMulKernel(const QuantizedMatMul& op, Source a, Source w, Source scale, Source zero,
                           Source bias, Indices<int32_t> group_index, Target y) {
  const AssayDType codes = w.tensor().dtype;
  const float middle = codes.code == kAssayUInt ? static_cast<float>(1 << (codes.bits - 1)) : 0;
  const int64_t width = w.dim(1);
  std::vector<int64_t> group_of(width);
  for (int64_t k = 0; k < width; ++k)
    group_of[k] = group_index.present() ? group_index.data()[k] : (op.group > 0 ? k / op.group : 0);
  Matrix weights(w.dim(0), width);
  for (int64_t n = 0; n < weights.rows(); ++n) {
    const float* scales = Row(scale, n).data();
    const float* zeros = zero.present() ? Row(zero, n).data() : nullptr;
    for (int64_t k = 0; k < width; ++k)
      weights(n, k) = (w.data()[n * width + k] - (zeros != nullptr ? zeros[group_of[k]] : middle)) *
                      scales[group_of[k]];
  }
  MultiplyAndAddBias(FactorAt(a.data(), a.dim(0), width), weights, 1, bias, y);
}

}  // namespace

void AddQuantizedProducts(Registry& registry) {
  AddKernel<ScaledMatMul, ScaledMatMulKernel>(registry);
  AddTyped<ScaledMatMul, ScaledMatMulKernel, Types<bf16, As<int8_t, 0, 1>>>(registry);
  AddTyped<ScaledMatMul, ScaledMatMulKernel, Types<bf16, As<f4e2m1, 0, 1>, As<f8e8m0, 2, 3>>>(
      registry);
  AddKernel<QuantizedMatMul, QuantizedMatMulKernel>(registry);
  AddTyped<QuantizedMatMul, QuantizedMatMulKernel, Types<f16, As<uint8_t, 1>>>(registry);
}

}  // namespace assay::eigen
