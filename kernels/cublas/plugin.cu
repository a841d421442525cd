// The `cublas` backend: matmul and gemm with f32 sums, and `cublas.tf32`.
#include <algorithm>
#include <optional>
#include <string>
#include <type_traits>

#include "assay/plugin.h"
#include "kernels/cublas/cublas.h"
#include "kernels/nvidia/library.h"

namespace assay::cublas_backend {
namespace {

template <class T>
constexpr cudaDataType kType = std::is_same_v<T, float> ? CUDA_R_32F
                               : std::is_same_v<T, f16> ? CUDA_R_16F
                                                        : CUDA_R_16BF;

// A stride of zero broadcasts.
template <class T>
struct Bias {
  const T* data = nullptr;
  int64_t row_stride = 0;
  int64_t column_stride = 0;
};

// y = scale · bias, or zeros without one.
template <class T>
__global__ void SpreadBias(Bias<T> bias, float scale, int64_t size, int64_t columns, T* y) {
  for (int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x; i < size;
       i += int64_t{gridDim.x} * blockDim.x) {
    const int64_t at = i / columns * bias.row_stride + i % columns * bias.column_stride;
    y[i] = bias.data != nullptr ? scale * bias.data[at] : 0.0F;
  }
}

template <class T, bool kTf32>
class Product {
 protected:
  Status Plan(Planner& planner, Cuda& cuda, const Gemm& op, In<T> a, In<T> b) {
    return nvidia::Attempt([&] {
      arguments_ = ToColumnMajor(a.shape(), b.shape(), op.transpose_a, op.transpose_b);
      cuda.SetConfig(PrepareGemm(arguments_, kTf32));
      workspace_ = planner.Scratch<char>(kWorkspaceBytes);
    });
  }

  Status Start(Cuda& cuda, const Gemm& op, In<T> a, In<T> b, Bias<T> bias, Out<T> y) const {
    if (y.size() == 0) return Ok();
    // cuBLAS scales the bias, so that it is rounded once, unless there is no product to compute.
    const bool empty = arguments_.k == 0;
    if (empty || bias.data != nullptr) {
      const auto blocks = static_cast<unsigned>(std::min<int64_t>(y.size() / 256 + 1, 1 << 16));
      SpreadBias<T><<<blocks, 256, 0, cuda.stream()>>>(bias, empty ? op.beta : 1.0F, y.size(),
                                                       y.dim(-1), y.data());
    }
    if (empty) return Ok();
    return nvidia::Attempt([&] {
      StartGemm({arguments_, kType<T>, kTf32, op.alpha, bias.data != nullptr ? op.beta : 0.0F,
                 a.data(), b.data(), y.data(), workspace_, cuda.stream()});
    });
  }

 private:
  GemmArguments arguments_ = {};
  void* workspace_ = nullptr;
};

template <class T, bool kTf32>
struct MatMulKernel : Product<T, kTf32> {
  Status Prepare(Planner& planner, Cuda& cuda, const MatMul& /*op*/, In<T> a, In<T> b,
                 Out<T> /*c*/) {
    return this->Plan(planner, cuda, Gemm(), a, b);
  }
  Status Run(Cuda& cuda, const MatMul& /*op*/, In<T> a, In<T> b, Out<T> c) {
    return this->Start(cuda, Gemm(), a, b, {}, c);
  }
};

template <class T, bool kTf32>
struct GemmKernel : Product<T, kTf32> {
  Status Prepare(Planner& planner, Cuda& cuda, const Gemm& op, In<T> a, In<T> b,
                 std::optional<In<T>> /*bias*/, Out<T> /*y*/) {
    return this->Plan(planner, cuda, op, a, b);
  }
  Status Run(Cuda& cuda, const Gemm& op, In<T> a, In<T> b, std::optional<In<T>> bias, Out<T> y) {
    Bias<T> spread;
    if (bias && op.beta != 0) spread.data = bias->data();
    if (bias && bias->rank() >= 1 && bias->dim(-1) != 1) spread.column_stride = 1;
    if (bias && bias->rank() == 2 && bias->dim(0) != 1) spread.row_stride = bias->dim(1);
    return this->Start(cuda, op, a, b, spread, y);
  }
};

template <class T, bool kTf32 = false>
void AddProducts(Registry& registry) {
  Traits traits;
  traits.truncated_sums = kTf32 || sizeof(T) == 2;
  if (kTf32) traits.input_bits = 11;
  constexpr int kBuiltFor[] = {__CUDA_ARCH_LIST__};  // Oldest first.
  const int needed = kTf32 || std::is_same_v<T, bf16> ? 80 : 0;
  traits.hardware = "sm>=" + std::to_string(std::max(needed, kBuiltFor[0] / 10));
  const char* name = kTf32 ? "cublas.tf32" : "cublas";
  registry.Add<MatMulKernel<T, kTf32>>(name, traits);
  registry.Add<GemmKernel<T, kTf32>>(name, traits);
}

}  // namespace
}  // namespace assay::cublas_backend

ASSAY_PLUGIN(registry) {
  using assay::cublas_backend::AddProducts;
  AddProducts<float>(registry);
  AddProducts<float, true>(registry);
  AddProducts<assay::f16>(registry);
  AddProducts<assay::bf16>(registry);
}
