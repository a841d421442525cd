#include "kernels/eigen/backend.h"
#include "kernels/eigen/product.h"

namespace assay::eigen {
namespace {

void MatMulKernel(const MatMul& /*op*/, Source a, Source b, Target c) {
  const int64_t m = a.dim(-2);
  const int64_t n = b.dim(-1);
  const int64_t k = a.dim(-1);
  for (int64_t batch = 0; batch * m * n < c.size(); ++batch) {
    Multiply(FactorAt(a.data() + batch * m * k, m, k), FactorAt(b.data() + batch * k * n, k, n),
             ProductAt(c.data() + batch * m * n, m, n));
  }
}

void GemmKernel(const Gemm& op, Source a, Source b, Source bias, Target y) {
  const int64_t m = y.dim(0);
  const int64_t n = y.dim(1);
  Matrix turned;
  if (op.transpose_a) turned = FactorAt(a.data(), a.dim(0), m).transpose();
  const Factor left =
      op.transpose_a ? FactorAt(turned.data(), m, a.dim(0)) : FactorAt(a.data(), m, a.dim(1));
  const auto multiply = op.transpose_b ? MultiplyTransposed : Multiply;
  multiply(left, FactorAt(b.data(), b.dim(0), b.dim(1)), ProductAt(y.data(), m, n));
  if (op.alpha != 1) Flat(y) *= op.alpha;
  if (!bias.present() || op.beta == 0) return;
  const int64_t width = bias.rank() > 0 ? bias.dim(-1) : 1;
  for (int64_t row = 0; row < m; ++row) {
    const float* added = bias.data() + (bias.rows() > 1 ? row * width : 0);
    if (width == 1) {
      Row(y, row) += op.beta * *added;
    } else {
      Row(y, row) += op.beta * ArrayOf<const float>(added, n);
    }
  }
}

void GroupedMatMulKernel(const GroupedMatMul& op, Source a, Source b, Indices<int32_t> offsets,
                         Source bias, Target y) {
  for (int64_t expert = 0; expert < b.dim(0); ++expert) {
    const int64_t first = offsets.data()[expert];
    const int64_t rows = offsets.data()[expert + 1] - first;
    (op.transpose_b ? MultiplyTransposed : Multiply)(
        FactorAt(a.data() + first * a.dim(1), rows, a.dim(1)),
        FactorAt(b.data() + expert * b.dim(1) * b.dim(2), b.dim(1), b.dim(2)),
        ProductAt(y.data() + first * y.dim(1), rows, y.dim(1)));
    for (int64_t row = first; bias.present() && row < first + rows; ++row)
      Row(y, row) += Row(bias, expert);
  }
}

}  // namespace

void AddMatMuls(Registry& registry) {
  AddKernel<MatMul, MatMulKernel>(registry, AnyLayout());
  AddKernel<Gemm, GemmKernel>(registry);
  AddKernel<GroupedMatMul, GroupedMatMulKernel>(registry);
}

}  // namespace assay::eigen
