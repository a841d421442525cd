// Activations, applied to each element alone.
#ifndef ASSAY_OPS_ACTIVATION_H_
#define ASSAY_OPS_ACTIVATION_H_

#include "assay/ops/unary.h"

namespace assay {

// y = x/2 · (1 + erf(x/√2)), or with tanh(√(2/π) · (x + 0.044715x³)) in place of the erf.
struct Gelu : UnaryOp {
  static constexpr const char* kId = "gelu";
  bool tanh_form = false;
  template <class Visit>
  void Attributes(Visit& visit) {
    visit("tanh_form", tanh_form);
  }
};

// y = max(x, 0).
struct Relu : UnaryOp {
  static constexpr const char* kId = "relu";
};

// y = 1 / (1 + exp(-x)).
struct Sigmoid : UnaryOp {
  static constexpr const char* kId = "sigmoid";
};

// y = x · sigmoid(x).
struct Silu : UnaryOp {
  static constexpr const char* kId = "silu";
};

// y = tanh(x).
struct Tanh : UnaryOp {
  static constexpr const char* kId = "tanh";
};

// y = x · clamp(x/6 + 1/2, 0, 1).
struct HardSwish : UnaryOp {
  static constexpr const char* kId = "hard_swish";
};

// y = clamp(alpha · x + beta, 0, 1).
struct HardSigmoid : UnaryOp {
  static constexpr const char* kId = "hard_sigmoid";
  float alpha = 0.2F;
  float beta = 0.5F;
  template <class Visit>
  void Attributes(Visit& visit) {
    visit("alpha", alpha);
    visit("beta", beta);
  }
};

// y = silu(gate) · up. All three have one shape.
struct SwiGlu {
  static constexpr const char* kId = "swiglu";
  static constexpr Operand kOperands[] = {Input("gate"), Input("up"), Output("y")};
};

// The gradients of swiglu. All five have one shape.
struct SwiGluBackward {
  static constexpr const char* kId = "swiglu_backward";
  static constexpr Operand kOperands[] = {Input("gate"), Input("up"), Input("dy"), Output("dgate"),
                                          Output("dup")};
};

}  // namespace assay

#endif  // ASSAY_OPS_ACTIVATION_H_
