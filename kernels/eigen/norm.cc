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

void RmsNormBackwardKernel(const RmsNormBackward& op, Source x, Source gain, Source rstd, Source dy,
                           Target dx, Target dgain) {
  Flat(dgain).setZero();
  for (int64_t row = 0; row < x.rows(); ++row) {
    const auto normed = Row(x, row) * rstd.data()[row];
    const auto scaled = Row(dy, row) * (Flat(gain) + op.gain_offset);
    Row(dx, row) = (scaled - normed * (scaled * normed).mean()) * rstd.data()[row];
    Flat(dgain) += Row(dy, row) * normed;
  }
}

void LayerNormBackwardKernel(const LayerNormBackward& /*op*/, Source x, Source gain, Source mean,
                             Source rstd, Source dy, Target dx, Target dgain, Target dbias) {
  Flat(dgain).setZero();
  Flat(dbias).setZero();
  for (int64_t row = 0; row < x.rows(); ++row) {
    const auto normed = (Row(x, row) - mean.data()[row]) * rstd.data()[row];
    const auto scaled = Row(dy, row) * Flat(gain);
    Row(dx, row) = (scaled - scaled.mean() - normed * (scaled * normed).mean()) * rstd.data()[row];
    Flat(dgain) += Row(dy, row) * normed;
    Flat(dbias) += Row(dy, row);
  }
}

}  // namespace

void AddNorms(Registry& registry) {
  AddKernel<RmsNorm, RmsNormKernel>(registry, AnyLayout());
  AddKernel<AddRmsNorm, AddRmsNormKernel>(registry);
  AddKernel<LayerNorm, LayerNormKernel>(registry);
  AddKernel<RmsNormBackward, RmsNormBackwardKernel>(registry);
  AddKernel<LayerNormBackward, LayerNormBackwardKernel>(registry);
}

}  // namespace assay::eigen
