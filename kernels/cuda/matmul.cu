// Matrix products, without tensor cores.
#include "kernels/cuda/product.cuh"

namespace assay::cuda_backend {
namespace {

template <class T>
struct GemmProblem {
  __device__ StridedLine<T> Left(int64_t batch, int64_t row) const {
    const T* matrix = a + batch * m * k;
    return transpose_a ? StridedLine<T>{matrix + row, m} : StridedLine<T>{matrix + row * k, 1};
  }
  __device__ StridedLine<T> Right(int64_t batch, int64_t column) const {
    const T* matrix = b + batch * k * n;
    return transpose_b ? StridedLine<T>{matrix + column * k, 1}
                       : StridedLine<T>{matrix + column, n};
  }
  __device__ void Write(int64_t batch, int64_t row, int64_t column, float sum) const {
    sum *= alpha;
    if (bias != nullptr) {
      sum += beta * static_cast<float>(bias[row * bias_row_stride + column * bias_column_stride]);
    }
    y[(batch * m + row) * n + column] = static_cast<T>(sum);
  }

  Status Start(const Cuda& cuda, int64_t batches) const {
    return LaunchProduct(cuda, {batches, m, n, k, !transpose_a, transpose_b}, *this);
  }

  const T* a;
  const T* b;
  T* y;
  int64_t m;
  int64_t n;
  int64_t k;
  bool transpose_a = false;
  bool transpose_b = false;
  float alpha = 1;
  float beta = 0;
  const T* bias = nullptr;
  int64_t bias_row_stride = 0;
  int64_t bias_column_stride = 0;
};

template <class T>
Status RunMatMul(Cuda& cuda, const MatMul& /*op*/, In<T> a, In<T> b, Out<T> c) {
  if (c.size() == 0) return Ok();
  const GemmProblem<T> problem = {a.data(), b.data(), c.data(), c.dim(-2), c.dim(-1), a.dim(-1)};
  return problem.Start(cuda, c.rows() / c.dim(-2));
}

template <class T>
Status RunGemm(Cuda& cuda, const Gemm& op, In<T> a, In<T> b, std::optional<In<T>> bias, Out<T> y) {
  GemmProblem<T> problem = {
      a.data(),       b.data(),       y.data(), y.dim(0), y.dim(1), a.dim(op.transpose_a ? 0 : 1),
      op.transpose_a, op.transpose_b, op.alpha, op.beta};
  if (op.beta != 0) problem.bias = DataOrNull(bias);
  if (bias && bias->rank() >= 1 && bias->dim(-1) != 1) problem.bias_column_stride = 1;
  if (bias && bias->rank() == 2 && bias->dim(0) != 1) problem.bias_row_stride = bias->dim(1);
  return problem.Start(cuda, 1);
}

}  // namespace

void AddMatMuls(Registry& registry) {
  AddForEachType(registry, [](auto type) { return RunMatMul<decltype(type)>; });
  AddForEachType(registry, [](auto type) { return RunGemm<decltype(type)>; });
}

}  // namespace assay::cuda_backend
