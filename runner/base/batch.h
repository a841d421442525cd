// Cuts some rows of a batch out of a case and its tensors, as a smaller case of their own.
#ifndef ASSAY_RUNNER_BASE_BATCH_H_
#define ASSAY_RUNNER_BASE_BATCH_H_

#include <cstddef>
#include <vector>

#include "runner/base/problem.h"

namespace assay {

// `count` rows from `first` on. After the batch's last row comes its first.
struct BatchPart {
  int64_t first;
  int64_t count;
};

int64_t BatchLength(const proto::Case& instance, const proto::BatchCut& cut);

proto::Problem CutProblem(proto::Problem whole, const proto::BatchCut& cut, BatchPart part);

// Fills `to` from the dense elements `from`, each of `bits` bits. The tensors give both shapes, and
// `axis` is the batch's or -1. Other axes that are shorter in `part` lose their end.
void CutTensor(const proto::Tensor& whole, const proto::Tensor& part, int axis, int64_t first,
               int bits, const std::byte* from, std::byte* to);

// The packed inputs of `part`, whose first row is `first` of `whole`.
std::vector<std::byte> CutInputs(const Packing& whole, const Packing& part,
                                 const proto::BatchCut& cut, int64_t first, const std::byte* from);

}  // namespace assay

#endif  // ASSAY_RUNNER_BASE_BATCH_H_
