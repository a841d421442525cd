// Matrix products.
#ifndef ASSAY_OPS_MATMUL_H_
#define ASSAY_OPS_MATMUL_H_

#include <cstdint>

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

// y[M,N] = a[M,K] · b[e] + bias[e] for the rows from offsets[e] up to offsets[e + 1], with b[E,K,N]
// and bias[E,N]. Offsets run from 0 to M, and a group may be empty.
struct GroupedMatMul {
  static constexpr const char* kId = "grouped_matmul";
  static constexpr Operand kOperands[] = {Input("a"), Input("b").Constant(),
                                          Input("offsets").Made().Usually<int32_t>(),
                                          Input("bias").Constant().Optional(), Output("y")};
  bool transpose_b = false;  // b is [E,N,K].
  template <class Visit>
  void Attributes(Visit& visit) {
    visit("transpose_b", transpose_b);
  }
};

}  // namespace assay

#endif  // ASSAY_OPS_MATMUL_H_
