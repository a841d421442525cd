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

}  // namespace assay

#endif  // ASSAY_OPS_NORM_H_
