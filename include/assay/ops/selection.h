// Choosing the largest few of each row.
#ifndef ASSAY_OPS_SELECTION_H_
#define ASSAY_OPS_SELECTION_H_

#include <cstdint>
#include <string>

#include "assay/operand.h"

namespace assay {

// values[…,k] are the k largest elements of each row of x, and indices[…,k] their columns.
struct TopK {
  static constexpr const char* kId = "top_k";
  static constexpr Operand kOperands[] = {Input("x"), Output("values").Validated(),
                                          Output("indices").Usually<int32_t>().Validated()};
  int64_t k = 1;
  bool sorted = true;             // The largest comes first.
  std::string tie_order = "any";  // Of equal elements, any may win, or the "first" or the "last".
  template <class Visit>
  void Attributes(Visit& visit) {
    visit("k", k);
    visit("sorted", sorted);
    visit("tie_order", tie_order);
  }
};

// Chooses k experts for each token, in any order. Scores are the softmax of logits[T,E], and the
// choice goes by score + bias[E]. weights[T,k] are the scores of experts[T,k], times `scale`.
struct MoeRoute {
  static constexpr const char* kId = "moe_route";
  static constexpr Operand kOperands[] = {Input("logits"),
                                          Input("bias").Optional().Constant().Usually<float>(),
                                          Output("weights").Usually<float>().Validated(),
                                          Output("experts").Usually<int32_t>().Validated()};
  int64_t k = 1;
  bool sigmoid = false;    // Scores are sigmoids instead.
  bool normalize = false;  // The chosen scores are first divided by their sum.
  float scale = 1;
  int64_t groups = 1;      // The experts form this many equal groups of neighbours,
  int64_t top_groups = 1;  // and are chosen from this many: those with the best expert, or with a
                           // bias the best sum of two.
  template <class Visit>
  void Attributes(Visit& visit) {
    visit("k", k);
    visit("sigmoid", sigmoid);
    visit("normalize", normalize);
    visit("scale", scale);
    visit("groups", groups);
    visit("top_groups", top_groups);
  }
};

}  // namespace assay

#endif  // ASSAY_OPS_SELECTION_H_
