// Softmax and its logarithm. A wholly masked row gives NaN.
#include "kernels/cuda/rows.cuh"

namespace assay::cuda_backend {
namespace {

template <class T, bool kLog>
__global__ void __launch_bounds__(kMaxRowThreads, 2) SoftmaxKernel(Rows rows, const T* x, T* y) {
  const Row<T> row(rows, x);
  const float top = row.template Reduce<MaxNumber>();
  const float sum = row.template Reduce<Sum>([&](float value) { return ExpOfGap(value - top); });
  const float normaliser = kLog ? logf(sum) : 1 / sum;
  row.ForEach([&](const Floats<T>& pack, int column, int count) {
    Store(y + row.start() + column, count, [&](int i) {
      return kLog ? pack[i] - top - normaliser : ExpOfGap(pack[i] - top) * normaliser;
    });
  });
}

template <class Op, class T>
Status Run(Cuda& cuda, const Op& /*op*/, In<T> x, Out<T> y) {
  return LaunchRows<T>(SoftmaxKernel<T, std::is_same_v<Op, LogSoftmax>>, cuda, x.rows(), x.dim(-1),
                       x.data(), y.data());
}

}  // namespace

void AddSoftmaxes(Registry& registry) {
  AddForEachType(registry, [](auto type) { return Run<Softmax, decltype(type)>; });
  AddForEachType(registry, [](auto type) { return Run<LogSoftmax, decltype(type)>; });
}

}  // namespace assay::cuda_backend
