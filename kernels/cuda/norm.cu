// Normalisations.
#include "kernels/cuda/rows.cuh"

namespace assay::cuda_backend {
namespace {

template <class T, bool kAdd>
__global__ void __launch_bounds__(kMaxRowThreads, kAdd ? 1 : 2)
    RmsNormKernel(Rows rows, const T* x, const T* residual, const T* gain, float epsilon, T* y,
                  T* sum) {
  const Row<T, kAdd> row(rows, x, residual);
  const float squares = row.template Reduce<Sum>([](float value) { return value * value; });
  const float scale = rsqrtf(squares / static_cast<float>(rows.width) + epsilon);
  row.ForEach([&](const Floats<T>& pack, int column, int count) {
    const Floats<T> gains = Load(gain + column, count);
    if constexpr (kAdd) Store(sum + row.start() + column, count, [&](int i) { return pack[i]; });
    Store(y + row.start() + column, count, [&](int i) { return pack[i] * scale * gains[i]; });
  });
}

template <class T>
Status RunRmsNorm(Cuda& cuda, const RmsNorm& op, In<T> x, In<T> gain, Out<T> y) {
  return LaunchRows<T>(RmsNormKernel<T, false>, cuda, x.rows(), x.dim(-1), x.data(), nullptr,
                       gain.data(), op.epsilon, y.data(), nullptr);
}

template <class T>
Status RunAddRmsNorm(Cuda& cuda, const AddRmsNorm& op, In<T> x, In<T> residual, In<T> gain,
                     Out<T> y, Out<T> sum) {
  return LaunchRows<T>(RmsNormKernel<T, true>, cuda, x.rows(), x.dim(-1), x.data(), residual.data(),
                       gain.data(), op.epsilon, y.data(), sum.data());
}

// The variance is taken about the mean, so it does not cancel.
template <class T>
__global__ void __launch_bounds__(kMaxRowThreads, 2)
    LayerNormKernel(Rows rows, const T* x, const T* gain, const T* bias, float epsilon, T* y) {
  const Row<T> row(rows, x);
  const auto width = static_cast<float>(rows.width);
  const float mean = row.template Reduce<Sum>() / width;
  const float squares =
      row.template Reduce<Sum>([&](float value) { return (value - mean) * (value - mean); });
  const float scale = rsqrtf(squares / width + epsilon);
  row.ForEach([&](const Floats<T>& pack, int column, int count) {
    const Floats<T> gains = Load(gain + column, count);
    const Floats<T> biases = Load(bias + column, count);
    Store(y + row.start() + column, count,
          [&](int i) { return (pack[i] - mean) * scale * gains[i] + biases[i]; });
  });
}

template <class T>
Status RunLayerNorm(Cuda& cuda, const LayerNorm& op, In<T> x, In<T> gain, In<T> bias, Out<T> y) {
  return LaunchRows<T>(LayerNormKernel<T>, cuda, x.rows(), x.dim(-1), x.data(), gain.data(),
                       bias.data(), op.epsilon, y.data());
}

// A thread takes one pack of one plane.
template <class T>
__global__ void BatchNormKernel(int64_t planes, int64_t channels, int64_t area, const T* x,
                                const T* gain, const T* bias, const T* mean, const T* variance,
                                float epsilon, T* y) {
  int64_t plane = ThreadId();
  const int64_t column = Peel(plane, CeilDiv(area, kPack<T>)) * kPack<T>;
  if (plane >= planes) return;
  const int64_t at = plane * area + column;
  const Floats<T> pack = Load(x + at, area - column);
  const int64_t channel = Peel(plane, channels);
  const float centre = mean[channel];
  const float shift = bias[channel];
  const float scale =
      static_cast<float>(gain[channel]) * rsqrtf(static_cast<float>(variance[channel]) + epsilon);
  Store(y + at, area - column, [&](int i) { return (pack[i] - centre) * scale + shift; });
}

template <class T>
Status RunBatchNorm(Cuda& cuda, const BatchNorm& op, In<T> x, In<T> gain, In<T> bias, In<T> mean,
                    In<T> variance, Out<T> y) {
  if (x.size() == 0) return Ok();
  const int64_t planes = x.dim(0) * x.dim(1);
  const int64_t area = x.size() / planes;
  return LaunchThreads(BatchNormKernel<T>, cuda, planes * CeilDiv(area, kPack<T>), planes, x.dim(1),
                       area, x.data(), gain.data(), bias.data(), mean.data(), variance.data(),
                       op.epsilon, y.data());
}

}  // namespace

void AddNorms(Registry& registry) {
  AddForEachType(registry, [](auto type) { return RunRmsNorm<decltype(type)>; });
  AddForEachType(registry, [](auto type) { return RunAddRmsNorm<decltype(type)>; });
  AddForEachType(registry, [](auto type) { return RunLayerNorm<decltype(type)>; });
  AddForEachType(registry, [](auto type) { return RunBatchNorm<decltype(type)>; });
}

}  // namespace assay::cuda_backend
