// Recurrences along a sequence.
#ifndef ASSAY_OPS_SCAN_H_
#define ASSAY_OPS_SCAN_H_

#include <cstdint>

#include "assay/operand.h"

namespace assay {

// Mamba's scan over x[B,L,H,P]. With Δ = softplus(dt[B,L,H] + dt_bias[H]), each step turns the
// state h[B,H,P,N] into exp(Δ · a) · h + Δ · b · x, and gives y = (Σ c · h + d[H] · x) · silu(z). a
// is [H,N] or [H,1], and head i reads group i / (H/G) of b and c[B,L,G,N]. The state starts as
// `state` or as zeros, and becomes zeros wherever sequence[B,L] changes.
struct SelectiveScan {
  static constexpr const char* kId = "selective_scan";
  static constexpr Operand kOperands[] = {Input("x"),
                                          Input("dt"),
                                          Input("a").Constant().Usually<float>(),
                                          Input("b"),
                                          Input("c"),
                                          Input("d").Constant().Optional().Usually<float>(),
                                          Input("dt_bias").Constant().Optional().Usually<float>(),
                                          Input("z").Optional(),
                                          Input("state").Optional().Usually<float>(),
                                          Input("sequence").Optional().Made().Usually<int32_t>(),
                                          Output("y"),
                                          Output("new_state").Optional().Usually<float>()};
  bool softplus = true;  // Without it, Δ is dt + dt_bias.
  template <class Visit>
  void Attributes(Visit& visit) {
    visit("softplus", softplus);
  }
};

}  // namespace assay

#endif  // ASSAY_OPS_SCAN_H_
