// The loss and the optimiser.
#ifndef ASSAY_OPS_TRAINING_H_
#define ASSAY_OPS_TRAINING_H_

#include <cstdint>
#include <string>

#include "assay/operand.h"

namespace assay {

// The loss of logits[ROWS,V] against targets[ROWS]. With ε for label_smoothing, a row's is
// lse - (1 - ε) · logits[target] - ε · mean(logits) + z_loss · lse². class_weights[V] weigh each
// class's term. The loss is [ROWS], or [1] with a reduction, and lse[ROWS] is each log-sum-exp.
struct CrossEntropy {
  static constexpr const char* kId = "cross_entropy";
  static constexpr Operand kOperands[] = {
      Input("logits").Made(), Input("targets").Made().Usually<int64_t>(),
      Input("class_weights").Constant().Optional().Positive().Usually<float>(),
      Output("loss").Usually<float>(), Output("lse").Optional().Usually<float>()};
  std::string reduction =
      "none";  // Or "sum", or "mean", which divides by the counted targets' weights.
  int64_t ignore_index = -100;  // A row with this target has no loss and no gradient.
  float label_smoothing = 0;
  float z_loss = 0;
  float softcap = 0;  // Unless it is zero, a logit x first becomes softcap · tanh(x / softcap).
  template <class Visit>
  void Attributes(Visit& visit) {
    visit("reduction", reduction);
    visit("ignore_index", ignore_index);
    visit("label_smoothing", label_smoothing);
    visit("z_loss", z_loss);
    visit("softcap", softcap);
  }
};

// Its gradient. lse is what the forward pass gave, and dloss has the shape of the loss.
struct CrossEntropyBackward : CrossEntropy {
  static constexpr const char* kId = "cross_entropy_backward";
  static constexpr Operand kOperands[] = {
      Input("logits").Made(),
      Input("targets").Made().Usually<int64_t>(),
      Input("lse").Made().Usually<float>(),
      Input("dloss").Gain().Usually<float>(),
      Input("class_weights").Constant().Optional().Positive().Usually<float>(),
      Output("dlogits")};
};

// One step of AdamW, in place. With g = grad · grad_scale, m becomes beta1 · m + (1 - beta1) · g
// and v becomes beta2 · v + (1 - beta2) · g². Divided by 1 - beta^step they are m̂ and v̂, and p
// becomes p - lr · (m̂ / (√v̂ + epsilon) + weight_decay · p).
struct AdamW {
  static constexpr const char* kId = "adamw";
  static constexpr Operand kOperands[] = {Input("p"),
                                          Input("grad"),
                                          Input("m").Usually<float>(),
                                          Input("v").Positive().Usually<float>(),
                                          Output("new_p").Over("p"),
                                          Output("new_m").Over("m").Usually<float>(),
                                          Output("new_v").Over("v").Usually<float>()};
  float lr = 1e-3F;
  float beta1 = 0.9F;
  float beta2 = 0.999F;
  float epsilon = 1e-8F;
  float weight_decay = 0.01F;
  int64_t step = 1;
  float grad_scale = 1;
  template <class Visit>
  void Attributes(Visit& visit) {
    visit("lr", lr);
    visit("beta1", beta1);
    visit("beta2", beta2);
    visit("epsilon", epsilon);
    visit("weight_decay", weight_decay);
    visit("step", step);
    visit("grad_scale", grad_scale);
  }
};

}  // namespace assay

#endif  // ASSAY_OPS_TRAINING_H_
