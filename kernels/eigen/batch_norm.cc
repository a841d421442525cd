#include <cmath>

#include "kernels/eigen/backend.h"

namespace assay::eigen {
namespace {

void BatchNormKernel(const BatchNorm& op, Source x, Source gain, Source bias, Source mean,
                     Source variance, Target y) {
  const int64_t planes = x.dim(0) * x.dim(1);
  const int64_t size = planes == 0 ? 0 : x.size() / planes;
  for (int64_t plane = 0; plane < planes; ++plane) {
    const int64_t c = plane % x.dim(1);
    const float scale = gain.data()[c] / std::sqrt(variance.data()[c] + op.epsilon);
    ArrayOf<float>(y.data() + plane * size, size) =
        (ArrayOf<const float>(x.data() + plane * size, size) - mean.data()[c]) * scale +
        bias.data()[c];
  }
}

}  // namespace

void AddBatchNorms(Registry& registry) { AddKernel<BatchNorm, BatchNormKernel>(registry); }

}  // namespace assay::eigen
