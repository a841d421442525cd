#include "kernels/eigen/backend.h"

namespace assay::eigen {
namespace {

// `kStep` is the distance from one pair to the next.
template <int kStep>
void Turn(Source x, Source cos, Source sin, Indices<int64_t> positions, Target y) {
  using Members = Eigen::Map<const Eigen::ArrayXf, 0, Eigen::InnerStride<kStep>>;
  using Results = Eigen::Map<Eigen::ArrayXf, 0, Eigen::InnerStride<kStep>>;
  const int64_t pairs = cos.dim(1);
  const int64_t partner = kStep == 1 ? pairs : 1;
  const int64_t rest = x.dim(3) - 2 * pairs;
  for (int64_t row = 0; row < x.rows(); ++row) {
    const int64_t token = row / x.dim(2);
    const int64_t position = positions.present() ? positions.data()[token] : token % x.dim(1);
    const Members a(Row(x, row).data(), pairs);
    const Members b(a.data() + partner, pairs);
    Results(Row(y, row).data(), pairs) = a * Row(cos, position) - b * Row(sin, position);
    Results(Row(y, row).data() + partner, pairs) = a * Row(sin, position) + b * Row(cos, position);
    Row(y, row).tail(rest) = Row(x, row).tail(rest);
  }
}

void RopeKernel(const ExtendedRope& op, Source x, Source cos, Source sin,
                Indices<int64_t> positions, Target y) {
  (op.interleaved ? Turn<2> : Turn<1>)(x, cos, sin, positions, y);
}

}  // namespace

void AddRopes(Registry& registry) { AddKernel<ExtendedRope, RopeKernel>(registry); }

}  // namespace assay::eigen
