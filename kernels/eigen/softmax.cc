#include <cmath>

#include "kernels/eigen/backend.h"

namespace assay::eigen {
namespace {

void SoftmaxKernel(const Softmax& /*op*/, Source x, Target y) {
  for (int64_t row = 0; row < x.rows(); ++row) {
    Row(y, row) = (Row(x, row) - Row(x, row).maxCoeff()).exp();
    Row(y, row) /= Row(y, row).sum();
  }
}

void LogSoftmaxKernel(const LogSoftmax& /*op*/, Source x, Target y) {
  for (int64_t row = 0; row < x.rows(); ++row) {
    Row(y, row) = Row(x, row) - Row(x, row).maxCoeff();
    Row(y, row) -= std::log(Row(y, row).exp().sum());
  }
}

void SoftmaxBackwardKernel(const SoftmaxBackward& /*op*/, Source y, Source dy, Target dx) {
  for (int64_t row = 0; row < y.rows(); ++row)
    Row(dx, row) = Row(y, row) * (Row(dy, row) - (Row(y, row) * Row(dy, row)).sum());
}

}  // namespace

void AddSoftmaxes(Registry& registry) {
  AddKernel<Softmax, SoftmaxKernel>(registry);
  AddKernel<LogSoftmax, LogSoftmaxKernel>(registry);
  AddKernel<SoftmaxBackward, SoftmaxBackwardKernel>(registry);
}

}  // namespace assay::eigen
