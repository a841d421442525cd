// Reductions over the last axis, and the global pools, whose rows are planes.
#include "kernels/cuda/rows.cuh"

namespace assay::cuda_backend {
namespace {

template <class T, class Reduction>
__global__ void __launch_bounds__(kMaxRowThreads, 2)
    ReduceKernel(Rows rows, const T* x, float divisor, T* y) {
  const Row<T> row(rows, x);
  const float total = row.template Reduce<Reduction>();
  if (row.index() < rows.count && row.leads()) {
    y[row.index()] = static_cast<T>(total / divisor);
  }
}

template <class Op, class Reduction, bool kMean, class T>
Status Run(Cuda& cuda, const Op& /*op*/, In<T> x, Out<T> y) {
  if (y.size() == 0) return Ok();
  const int64_t width = x.size() / y.size();
  return LaunchRows<T>(ReduceKernel<T, Reduction>, cuda, y.size(), width, x.data(),
                       kMean ? static_cast<float>(width) : 1.0F, y.data());
}

template <class Op, class Reduction, bool kMean = false>
void AddReduction(Registry& registry) {
  AddForEachType(registry, [](auto type) { return Run<Op, Reduction, kMean, decltype(type)>; });
}

}  // namespace

void AddReductions(Registry& registry) {
  AddReduction<ReduceSum, Sum>(registry);
  AddReduction<ReduceMean, Sum, true>(registry);
  AddReduction<ReduceMax, Max>(registry);
  AddReduction<ReduceMin, Min>(registry);
  AddReduction<GlobalAveragePool, Sum, true>(registry);
  AddReduction<GlobalMaxPool, Max>(registry);
}

}  // namespace assay::cuda_backend
