// Rotary position embedding.
#ifndef ASSAY_OPS_ROPE_H_
#define ASSAY_OPS_ROPE_H_

#include <cstdint>

#include "assay/operand.h"

namespace assay {

// Turns pair i of the first R elements of each head of x[B,S,H,D] by the angle whose cosine and
// sine are cos[S,R/2] and sin[S,R/2]: (a, b) becomes (a·cos - b·sin, a·sin + b·cos). The other
// D - R elements are copied.
struct Rope {
  static constexpr const char* kId = "rope";
  static constexpr Operand kOperands[] = {Input("x"), Input("cos").Constant(),
                                          Input("sin").Constant(), Output("y")};
  bool interleaved = false;  // Pair i is (2i, 2i + 1), not (i, i + R/2).
  template <class Visit>
  void Attributes(Visit& visit) {
    visit("interleaved", interleaved);
  }
};

// The same op with positions[B,S], which name each token's row of cos and sin. The tables may then
// have any number of rows. Only a kernel that takes this struct gets those cases.
struct ExtendedRope : Rope {
  static constexpr const char* kExtension = "positions";
  static constexpr Operand kOperands[] = {
      Input("x"), Input("cos").Constant(), Input("sin").Constant(),
      Input("positions").Optional().Made().Usually<int64_t>(), Output("y")};
};

}  // namespace assay

#endif  // ASSAY_OPS_ROPE_H_
