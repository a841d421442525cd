// Table look-up.
#ifndef ASSAY_OPS_EMBEDDING_H_
#define ASSAY_OPS_EMBEDDING_H_

#include <cstdint>

#include "assay/operand.h"

namespace assay {

// y[…,D] holds the rows of table[V,D] that indices[…] name. Indices lie in [0, V).
struct Embedding {
  static constexpr const char* kId = "embedding";
  static constexpr Operand kOperands[] = {Input("table").Constant(),
                                          Input("indices").Usually<int64_t>(), Output("y")};
};

// Row i of dtable[V,D] is the sum of the rows of dy[…,D] whose index is i, or zeros if there are
// none. Only the shape of `table` matters.
struct EmbeddingBackward {
  static constexpr const char* kId = "embedding_backward";
  static constexpr Operand kOperands[] = {Input("table").Constant().Gain(),
                                          Input("indices").Made().Usually<int64_t>(), Input("dy"),
                                          Output("dtable")};
  int64_t padding_index = -1;  // This row's gradient is zeros. -1 is for none.
  template <class Visit>
  void Attributes(Visit& visit) {
    visit("padding_index", padding_index);
  }
};

}  // namespace assay

#endif  // ASSAY_OPS_EMBEDDING_H_
