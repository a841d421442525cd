#include <cmath>

#include "kernels/eigen/backend.h"

namespace assay::eigen {
namespace {

void SelectiveScanKernel(const SelectiveScan& op, Source x, Source dt, Source a, Source b, Source c,
                         Source d, Source dt_bias, Source z, Source state,
                         Indices<int32_t> sequence, Target y, Target new_state) {
  const int64_t length = x.dim(1);
  const int64_t heads = x.dim(2);
  Eigen::ArrayXXf h(b.dim(3), x.dim(3));
  Eigen::ArrayXf decay(b.dim(3));
  for (int64_t pair = 0; pair < x.dim(0) * heads; ++pair) {
    const int64_t head = pair % heads;
    h.setZero();
    if (state.present()) std::copy_n(state.data() + pair * h.size(), h.size(), h.data());
    for (int64_t t = 0, token = pair / heads * length; t < length; ++t, ++token) {
      if (sequence.present() && t > 0 && sequence.data()[token] != sequence.data()[token - 1])
        h.setZero();
      const int64_t row = token * heads + head;
      const int64_t group = token * b.dim(2) + head / (heads / b.dim(2));
      float step = dt.data()[row] + (dt_bias.present() ? dt_bias.data()[head] : 0);
      if (op.softplus) step = std::max(step, 0.0F) + std::log1p(std::exp(-std::abs(step)));
      decay = Row(a, head).replicate(b.dim(3) / a.dim(1), 1);
      decay = (step * decay).exp();
      for (int64_t p = 0; p < h.cols(); ++p) {
        h.col(p) = decay * h.col(p) + step * Row(x, row)[p] * Row(b, group);
        Row(y, row)[p] = (Row(c, group) * h.col(p)).sum();
      }
      if (d.present()) Row(y, row) += d.data()[head] * Row(x, row);
      if (z.present()) Row(y, row) *= Row(z, row) / (1 + (-Row(z, row)).exp());
    }
    if (new_state.present()) std::copy_n(h.data(), h.size(), new_state.data() + pair * h.size());
  }
}

}  // namespace

void AddScans(Registry& registry) { AddKernel<SelectiveScan, SelectiveScanKernel>(registry); }

}  // namespace assay::eigen
