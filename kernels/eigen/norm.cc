#include <cmath>

#include "kernels/eigen/backend.h"

namespace assay::eigen {
namespace {

void RmsNormKernel(const RmsNorm& op, Source x, Source gain, Target y) {
  for (int64_t row = 0; row < x.rows(); ++row) {
    const float scale = 1 / std::sqrt(Row(x, row).square().mean() + op.epsilon);
    Row(y, row) = Row(x, row) * scale * Flat(gain);
  }
}

void AddRmsNormKernel(const AddRmsNorm& op, Source x, Source residual, Source gain, Target y,
                      Target sum) {
  Flat(sum) = Flat(x) + Flat(residual);
  RmsNormKernel({op.epsilon}, Source(sum.tensor()), gain, y);
}

void LayerNormKernel(const LayerNorm& op, Source x, Source gain, Source bias, Target y) {
  for (int64_t row = 0; row < x.rows(); ++row) {
    const auto centred = Row(x, row) - Row(x, row).mean();
    const float scale = 1 / std::sqrt(centred.square().mean() + op.epsilon);
    Row(y, row) = centred * scale * Flat(gain) + Flat(bias);
  }
}

}  // namespace

void AddNorms(Registry& registry) {
  AddKernel<RmsNorm, RmsNormKernel>(registry, AnyLayout());
  AddKernel<AddRmsNorm, AddRmsNormKernel>(registry);
  AddKernel<LayerNorm, LayerNormKernel>(registry);
}

}  // namespace assay::eigen
