#include <limits>

#include "kernels/eigen/backend.h"
#include "kernels/eigen/window.h"

namespace assay::eigen {
namespace {

// Calls `combine(outputs, inputs)` for each tap of each plane.
template <class Combine>
void ForEachTap(const PoolOp& op, Source x, Target y, Combine combine) {
  for (int64_t plane = 0; plane < x.dim(0) * x.dim(1); ++plane) {
    const float* from = x.data() + plane * x.dim(2) * x.dim(3);
    float* to = y.data() + plane * y.dim(2) * y.dim(3);
    for (int64_t r = 0; r < op.window[0]; ++r) {
      const TapRun down(op, 0, r, x.dim(2), y.dim(2));
      for (int64_t s = 0; s < op.window[1]; ++s) {
        const TapRun across(op, 1, s, x.dim(3), y.dim(3));
        combine(Reached(to, y.dim(3), down, across), Seen(from, x.dim(3), down, across));
      }
    }
  }
}

void MaxPoolKernel(const MaxPool& op, Source x, Target y) {
  Flat(y).setConstant(-std::numeric_limits<float>::infinity());
  ForEachTap(op, x, y,
             [](auto best, const auto& seen) { best = (seen > best).select(seen, best); });
}

// How many taps count along one axis, for each output.
Eigen::ArrayXf Divisors(const AveragePool& op, int axis, int64_t inputs, int64_t outputs) {
  AveragePool counted = op;
  if (op.count_include_pad) {
    inputs += op.pads[axis] + op.pads[2 + axis];
    counted.pads[axis] = 0;
  }
  Eigen::ArrayXf divisors = Eigen::ArrayXf::Zero(outputs);
  for (int64_t tap = 0; tap < op.window[axis]; ++tap) {
    const TapRun run(counted, axis, tap, inputs, outputs);
    divisors.segment(run.begin, run.count) += 1;
  }
  return divisors;
}

void AveragePoolKernel(const AveragePool& op, Source x, Target y) {
  Flat(y).setZero();
  ForEachTap(op, x, y, [](auto sum, const auto& seen) { sum += seen; });
  const Eigen::ArrayXf down = Divisors(op, 0, x.dim(2), y.dim(2));
  const Eigen::ArrayXf across = Divisors(op, 1, x.dim(3), y.dim(3));
  for (int64_t row = 0; row < y.rows(); ++row) Row(y, row) /= down[row % y.dim(2)] * across;
}

}  // namespace

void AddPools(Registry& registry) {
  AddKernel<MaxPool, MaxPoolKernel>(registry);
  AddKernel<AveragePool, AveragePoolKernel>(registry);
}

}  // namespace assay::eigen
