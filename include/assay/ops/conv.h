// Convolution.
#ifndef ASSAY_OPS_CONV_H_
#define ASSAY_OPS_CONV_H_

#include <cstdint>
#include <string>
#include <vector>

#include "assay/operand.h"

namespace assay {

// y[N,K,P,Q] is the cross-correlation of x[N,C,H,W] with w[K,C/groups,R,S], plus bias[K].
struct Conv {
  static constexpr const char* kId = "conv";
  static constexpr Operand kOperands[] = {Input("x"), Input("w").Constant(),
                                          Input("bias").Constant().Optional(), Output("y")};
  std::vector<int64_t> strides = {1, 1};
  std::vector<int64_t> pads = {0, 0, 0, 0};  // Top, left, bottom, right.
  std::vector<int64_t> dilations = {1, 1};
  int64_t groups = 1;
  template <class Visit>
  void Attributes(Visit& visit) {
    visit("strides", strides);
    visit("pads", pads);
    visit("dilations", dilations);
    visit("groups", groups);
  }
};

// The gradients of conv, from dy[N,K,P,Q].
struct ConvBackward : Conv {
  static constexpr const char* kId = "conv_backward";
  static constexpr Operand kOperands[] = {Input("x"),   Input("w").Constant(),
                                          Input("dy"),  Output("dx"),
                                          Output("dw"), Output("dbias").Optional()};
  std::string only = "both";  // Or "dx" or "dw". The other one is then empty.
  template <class Visit>
  void Attributes(Visit& visit) {
    Conv::Attributes(visit);
    visit("only", only);
  }
};

}  // namespace assay

#endif  // ASSAY_OPS_CONV_H_
