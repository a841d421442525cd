// Matrix products.
#ifndef ASSAY_OPS_MATMUL_H_
#define ASSAY_OPS_MATMUL_H_

#include "assay/operand.h"

namespace assay {

// c[…,M,N] = a[…,M,K] · b[…,K,N]. The leading dimensions of all three are equal.
struct MatMul {
  static constexpr const char* kId = "matmul";
  static constexpr Operand kOperands[] = {Input("a"), Input("b").Constant(), Output("c")};
};

// y[M,N] = alpha · a[M,K] · b[K,N] + beta · bias. A transposed operand is stored as a[K,M] or
// b[N,K]. The bias broadcasts to [M,N].
struct Gemm {
  static constexpr const char* kId = "gemm";
  static constexpr Operand kOperands[] = {Input("a"), Input("b").Constant(),
                                          Input("bias").Constant().Optional(), Output("y")};
  bool transpose_a = false;
  bool transpose_b = false;
  float alpha = 1;
  float beta = 1;
  template <class Visit>
  void Attributes(Visit& visit) {
    visit("transpose_a", transpose_a);
    visit("transpose_b", transpose_b);
    visit("alpha", alpha);
    visit("beta", beta);
  }
};

}  // namespace assay

#endif  // ASSAY_OPS_MATMUL_H_
