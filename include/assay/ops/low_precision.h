// Codes of eight or four bits with shared scales. A kernel's dtypes choose the format.
#ifndef ASSAY_OPS_LOW_PRECISION_H_
#define ASSAY_OPS_LOW_PRECISION_H_

#include <cstdint>
#include <string>
#include <vector>

#include "assay/operand.h"

namespace assay {

// Turns x into codes q of the same shape, so that x · global_scale ≈ (q - zero_point) · scale. The
// scale of each block is its largest size over the largest code, or with a zero point its range
// over that of the codes. With given_scale that is used instead, and `scale` is empty.
struct Quantize {
  static constexpr const char* kId = "quantize";
  static constexpr Operand kOperands[] = {
      Input("x"),
      Input("given_scale").Optional().Made().Usually<float>(),
      Input("global_scale").Optional().Made().Usually<float>(),
      Output("q").Usually<f8e4m3>().Validated(),
      Output("scale").Usually<float>().Validated(),
      Output("zero_point").Optional().Usually<int32_t>().Validated()};
  int64_t block = 0;  // How many neighbours in a row share a scale. Zero is for the whole row.
  bool per_tensor = false;           // All of x shares one scale.
  std::string scale_rule = "ratio";  // Or a power of two: "up", "down" or "ocp".
  bool swizzled = false;  // Scales lie in tiles of 128 by 4, as Blackwell's tensor cores read them.
  bool even_ties = true;  // An exact tie goes to the even code. Without this, it may go to either.
  template <class Visit>
  void Attributes(Visit& visit) {
    visit("block", block);
    visit("per_tensor", per_tensor);
    visit("scale_rule", scale_rule);
    visit("swizzled", swizzled);
    visit("even_ties", even_ties);
  }
};

// y[M,N] = alpha · ((a[M,K] - a_zero) ∘ a_scale) · (b[N,K] ∘ b_scale)ᵀ + bias[N]. Each scale and
// zero point is a matrix with one element for each block of its operand.
struct ScaledMatMul {
  static constexpr const char* kId = "scaled_matmul";
  static constexpr Operand kOperands[] = {Input("a").Usually<f8e4m3>(),
                                          Input("b").Constant().Usually<f8e4m3>(),
                                          Input("a_scale").Positive().Usually<float>(),
                                          Input("b_scale").Constant().Positive().Usually<float>(),
                                          Input("bias").Constant().Optional(),
                                          Input("a_zero").Optional().Usually<int32_t>(),
                                          Output("y")};
  std::vector<int64_t> a_block = {0, 0};  // The rows and columns of a block. Zero is for all.
  std::vector<int64_t> b_block = {0, 0};
  float alpha = 1;
  template <class Visit>
  void Attributes(Visit& visit) {
    visit("a_block", a_block);
    visit("b_block", b_block);
    visit("alpha", alpha);
  }
};

// y[M,N] = a[M,K] · ((w[N,K] - zero) ∘ scale)ᵀ + bias[N], where scale and zero are [N,groups].
// Column k is in group k / group, or group_index[k]. Without `zero`, unsigned codes have half their
// range for it, such as 8, and others have 0.
struct QuantizedMatMul {
  static constexpr const char* kId = "quantized_matmul";
  static constexpr Operand kOperands[] = {
      Input("a"),
      Input("w").Constant().Usually<u4>(),
      Input("scale").Constant().Gain(),
      Input("zero").Constant().Optional().Usually<uint8_t>(),
      Input("bias").Constant().Optional(),
      Input("group_index").Constant().Optional().Made().Usually<int32_t>(),
      Output("y")};
  int64_t group = 128;  // Zero is for the whole row.
  template <class Visit>
  void Attributes(Visit& visit) {
    visit("group", group);
  }
};

}  // namespace assay

#endif  // ASSAY_OPS_LOW_PRECISION_H_
