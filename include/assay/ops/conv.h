// Convolution.
#ifndef ASSAY_OPS_CONV_H_
#define ASSAY_OPS_CONV_H_

#include <cstdint>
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

}  // namespace assay

#endif  // ASSAY_OPS_CONV_H_
