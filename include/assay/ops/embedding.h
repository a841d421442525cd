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

}  // namespace assay

#endif  // ASSAY_OPS_EMBEDDING_H_
