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

// The same op with windows, soft caps, sinks and a base-2 lse. Only a kernel that takes this struct
// gets those cases. sinks[H] joins each softmax as one more score, unscaled and without a value.
struct ExtendedAttention : Attention {
  static constexpr const char* kExtension = "window_left,window_right,softcap,base2_lse,sinks";
  static constexpr Operand kOperands[] = {Input("q"),
                                          Input("k"),
                                          Input("v"),
                                          Input("bias").Optional(),
                                          Input("sinks").Optional().Constant().Usually<float>(),
                                          Output("y"),
                                          Output("lse").Optional().Usually<float>()};
  int64_t window_left = -1;   // A query sees at most this many keys before its own position,
  int64_t window_right = -1;  // and this many after it. -1 is for any number.
  float softcap = 0;  // Unless it is zero, a scaled score s becomes softcap · tanh(s / softcap).
  bool base2_lse = false;  // lse is a logarithm to base 2.
  template <class Visit>
  void Attributes(Visit& visit) {
    Attention::Attributes(visit);
    visit("window_left", window_left);
    visit("window_right", window_right);
    visit("softcap", softcap);
    visit("base2_lse", base2_lse);
  }
};

// The gradients of attention without a bias or sinks. y and lse are what the forward pass gave.
struct AttentionBackward : ExtendedAttention {
  static constexpr const char* kId = "attention_backward";
  static constexpr const char* kExtension = "";
  static constexpr Operand kOperands[] = {Input("q").Made(),
                                          Input("k").Made(),
                                          Input("v").Made(),
                                          Input("y").Made(),
                                          Input("lse").Made().Usually<float>(),
                                          Input("dy"),
                                          Output("dq"),
                                          Output("dk"),
                                          Output("dv")};
};

}  // namespace assay

#endif  // ASSAY_OPS_ATTENTION_H_
