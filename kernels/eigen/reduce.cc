#include "kernels/eigen/backend.h"

namespace assay::eigen {
namespace {

using Terms = ArrayOf<const float>;

float Sum(const Terms& terms) { return terms.sum(); }
float Mean(const Terms& terms) { return terms.mean(); }
float Max(const Terms& terms) { return terms.maxCoeff<Eigen::PropagateNaN>(); }
float Min(const Terms& terms) { return terms.minCoeff<Eigen::PropagateNaN>(); }

// Each element of y comes from one run of x: a row or a plane.
template <class Op, float (*kReduce)(const Terms&)>
void Reduce(const Op& /*op*/, Source x, Target y) {
  const int64_t count = y.size();
  const int64_t length = count == 0 ? 0 : x.size() / count;
  for (int64_t i = 0; i < count; ++i) y.data()[i] = kReduce({x.data() + i * length, length});
}

}  // namespace

void AddReductions(Registry& registry) {
  AddKernel<ReduceSum, Reduce<ReduceSum, Sum>>(registry);
  AddKernel<ReduceMean, Reduce<ReduceMean, Mean>>(registry);
  AddKernel<ReduceMax, Reduce<ReduceMax, Max>>(registry);
  AddKernel<ReduceMin, Reduce<ReduceMin, Min>>(registry);
  AddKernel<GlobalAveragePool, Reduce<GlobalAveragePool, Mean>>(registry);
  AddKernel<GlobalMaxPool, Reduce<GlobalMaxPool, Max>>(registry);
}

}  // namespace assay::eigen
