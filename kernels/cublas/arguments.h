// Turns a row-major product into the arguments of a column-major BLAS.
//
// A row-major matrix, read as column-major, is its transpose. So y = a · b is asked for as
// yᵀ = bᵀ · aᵀ: the operands change places, and nothing is moved.
#ifndef ASSAY_KERNELS_CUBLAS_ARGUMENTS_H_
#define ASSAY_KERNELS_CUBLAS_ARGUMENTS_H_

#include <algorithm>
#include <cstdint>

#include "assay/view.h"

namespace assay::cublas_backend {

// Named as BLAS names them. Its A is the op's b, and its B the op's a.
struct GemmArguments {
  bool transa;
  bool transb;
  int64_t m;
  int64_t n;
  int64_t k;
  int64_t lda;
  int64_t ldb;
  int64_t ldc;
  int64_t stride_a;
  int64_t stride_b;
  int64_t stride_c;
  int64_t batches;
};

// `a` and `b` are the shapes as stored.
inline GemmArguments ToColumnMajor(const Shape& a, const Shape& b, bool transpose_a,
                                   bool transpose_b) {
  const int64_t a_rows = a[a.size() - 2];
  const int64_t b_rows = b[b.size() - 2];
  GemmArguments call = {};
  call.transa = transpose_b;
  call.transb = transpose_a;
  call.m = transpose_b ? b_rows : b.back();
  call.n = transpose_a ? a.back() : a_rows;
  call.k = transpose_a ? a_rows : a.back();
  call.lda = std::max<int64_t>(b.back(), 1);
  call.ldb = std::max<int64_t>(a.back(), 1);
  call.ldc = std::max<int64_t>(call.m, 1);
  call.stride_a = b_rows * b.back();
  call.stride_b = a_rows * a.back();
  call.stride_c = call.m * call.n;
  call.batches = 1;
  for (size_t axis = 0; axis + 2 < a.size(); ++axis) call.batches *= a[axis];
  return call;
}

}  // namespace assay::cublas_backend

#endif  // ASSAY_KERNELS_CUBLAS_ARGUMENTS_H_
