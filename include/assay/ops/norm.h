// Normalisations.
#ifndef ASSAY_OPS_NORM_H_
#define ASSAY_OPS_NORM_H_

#include "assay/operand.h"

namespace assay {

// y = x / sqrt(mean(x²) + epsilon) · gain, over the last axis.
struct RmsNorm {
  static constexpr const char* kId = "rms_norm";
  static constexpr Operand kOperands[] = {Input("x"), Input("gain").Constant().Gain(), Output("y")};
  float epsilon = 1e-5F;
  template <class Visit>
  void Attributes(Visit& visit) {
    visit("epsilon", epsilon);
  }
};

// sum = x + residual, and y is the RMS norm of sum.
struct AddRmsNorm {
  static constexpr const char* kId = "add_rms_norm";
  static constexpr Operand kOperands[] = {
      Input("x"), Input("residual"), Input("gain").Constant().Gain(), Output("y"), Output("sum")};
  float epsilon = 1e-5F;
  template <class Visit>
  void Attributes(Visit& visit) {
    visit("epsilon", epsilon);
  }
};

// y = (x - mean) / sqrt(variance + epsilon) · gain + bias, over the last axis.
struct LayerNorm {
  static constexpr const char* kId = "layer_norm";
  static constexpr Operand kOperands[] = {Input("x"), Input("gain").Constant().Gain(),
                                          Input("bias").Constant(), Output("y")};
  float epsilon = 1e-5F;
  template <class Visit>
  void Attributes(Visit& visit) {
    visit("epsilon", epsilon);
  }
};

// The same formula for inference on x[N,C,…], with the four others given per channel.
struct BatchNorm {
  static constexpr const char* kId = "batch_norm";
  static constexpr Operand kOperands[] = {Input("x"),
                                          Input("gain").Constant().Gain(),
                                          Input("bias").Constant(),
                                          Input("mean").Constant(),
                                          Input("variance").Constant().Positive(),
                                          Output("y")};
  float epsilon = 1e-5F;
  template <class Visit>
  void Attributes(Visit& visit) {
    visit("epsilon", epsilon);
  }
};

// The gradients of rms_norm, whose gain is gain + gain_offset. rstd, which has the shape of x
// without its last axis, is each row's 1 / sqrt(mean(x²) + epsilon).
struct RmsNormBackward {
  static constexpr const char* kId = "rms_norm_backward";
  static constexpr Operand kOperands[] = {Input("x").Made(),
                                          Input("gain").Constant().Gain(),
                                          Input("rstd").Made().Usually<float>(),
                                          Input("dy"),
                                          Output("dx"),
                                          Output("dgain")};
  float epsilon = 1e-5F;
  float gain_offset = 0;
  template <class Visit>
  void Attributes(Visit& visit) {
    visit("epsilon", epsilon);
    visit("gain_offset", gain_offset);
  }
};

// The gradients of layer_norm. mean and rstd are each row's mean and 1 / sqrt(variance + epsilon).
struct LayerNormBackward {
  static constexpr const char* kId = "layer_norm_backward";
  static constexpr Operand kOperands[] = {Input("x").Made(),
                                          Input("gain").Constant().Gain(),
                                          Input("mean").Made().Usually<float>(),
                                          Input("rstd").Made().Usually<float>(),
                                          Input("dy"),
                                          Output("dx"),
                                          Output("dgain"),
                                          Output("dbias")};
  float epsilon = 1e-5F;
  template <class Visit>
  void Attributes(Visit& visit) {
    visit("epsilon", epsilon);
  }
};

}  // namespace assay

#endif  // ASSAY_OPS_NORM_H_
