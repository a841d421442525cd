// The arguments that cuBLAS is given, put to a column-major BLAS on the CPU.
#include <cblas.h>
#include <gtest/gtest.h>

#include <vector>

#include "kernels/cublas/arguments.h"

namespace assay::cublas_backend {
namespace {

// Small whole numbers with no pattern, so that every sum is exact.
std::vector<float> Numbers(int64_t count, int64_t seed) {
  std::vector<float> numbers(count);
  for (int64_t i = 0; i < count; ++i) numbers[i] = static_cast<float>((i * i + seed * i) % 17 - 8);
  return numbers;
}

void Check(Shape batch, int64_t m, int64_t n, int64_t k, bool transpose_a, bool transpose_b) {
  SCOPED_TRACE(testing::Message() << m << "x" << n << "x" << k << " " << transpose_a
                                  << transpose_b);
  int64_t batches = 1;
  for (const int64_t size : batch) batches *= size;
  Shape a_shape = batch;
  Shape b_shape = std::move(batch);
  a_shape.insert(a_shape.end(), {transpose_a ? k : m, transpose_a ? m : k});
  b_shape.insert(b_shape.end(), {transpose_b ? n : k, transpose_b ? k : n});
  const std::vector<float> a = Numbers(batches * m * k, 3);
  const std::vector<float> b = Numbers(batches * k * n, 5);

  std::vector<float> expected(batches * m * n);
  for (int64_t at = 0; at < batches * m * n; ++at) {
    const int64_t matrix = at / (m * n);
    const int64_t row = at / n % m;
    const int64_t column = at % n;
    for (int64_t i = 0; i < k; ++i) {
      expected[at] += a[matrix * m * k + (transpose_a ? i * m + row : row * k + i)] *
                      b[matrix * k * n + (transpose_b ? column * k + i : i * n + column)];
    }
  }

  const GemmArguments g = ToColumnMajor(a_shape, b_shape, transpose_a, transpose_b);
  std::vector<float> y(expected.size(), -1);
  for (int64_t i = 0; i < g.batches; ++i) {
    cblas_sgemm(CblasColMajor, g.transa ? CblasTrans : CblasNoTrans,
                g.transb ? CblasTrans : CblasNoTrans, g.m, g.n, g.k, 1, b.data() + i * g.stride_a,
                g.lda, a.data() + i * g.stride_b, g.ldb, 0, y.data() + i * g.stride_c, g.ldc);
  }
  EXPECT_EQ(y, expected);
}

TEST(CublasArguments, GiveTheRowMajorProduct) {
  for (const bool transpose_a : {false, true}) {
    for (const bool transpose_b : {false, true}) {
      for (const int64_t m : {1, 3}) {
        for (const int64_t n : {1, 5}) {
          for (const int64_t k : {0, 1, 7}) Check({}, m, n, k, transpose_a, transpose_b);
        }
      }
    }
  }
}

TEST(CublasArguments, StepThroughBatches) {
  Check({4}, 3, 5, 7, false, false);
  Check({2, 3}, 7, 2, 5, false, false);
}

}  // namespace
}  // namespace assay::cublas_backend
