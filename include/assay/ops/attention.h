// Scaled dot-product attention.
#ifndef ASSAY_OPS_ATTENTION_H_
#define ASSAY_OPS_ATTENTION_H_

#include <cmath>
#include <cstdint>

#include "assay/operand.h"

namespace assay {

// y[B,H,L,E] = softmax(scale · q[B,H,L,D] · k[B,G,S,D]ᵀ + bias) · v[B,G,S,E].
// Head h uses key head h / (H/G). The bias has rank 4, broadcasts to [B,H,L,S], and masks with
// -inf. lse[B,H,L] is the log of each softmax's denominator.
struct Attention {
  static constexpr const char* kId = "attention";
  static constexpr Operand kOperands[] = {Input("q"),  Input("k"),
                                          Input("v"),  Input("bias").Optional(),
                                          Output("y"), Output("lse").Optional().Usually<float>()};
  float scale = 0;            // Zero means 1/√D; use Scale.
  bool causal = false;        // Query i sees the keys up to i,
  bool align_end = false;     // or, with this, up to i + S - L.
  bool heads_inside = false;  // q, k, v and y are [B,sequence,heads,·]. bias and lse do not change.
  template <class Visit>
  void Attributes(Visit& visit) {
    visit("scale", scale);
    visit("causal", causal);
    visit("align_end", align_end);
    visit("heads_inside", heads_inside);
  }

  float Scale(int64_t depth) const {
    return scale != 0 ? scale : static_cast<float>(1 / std::sqrt(static_cast<double>(depth)));
  }
};

}  // namespace assay

#endif  // ASSAY_OPS_ATTENTION_H_
