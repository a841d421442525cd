// Pooling. A thread takes one window. The global pools are in reduce.cu.
#include "kernels/cuda/window.cuh"

namespace assay::cuda_backend {
namespace {

// How many of a window's taps count toward its mean, along one axis.
__device__ int CountTaps(const Slide& slide, int output, bool count_padding) {
  int count = 0;
  for (int tap = 0; tap < slide.taps; ++tap) {
    const int at = slide.At(output, tap);
    if (count_padding ? at < slide.size + slide.after : slide.Inside(at)) ++count;
  }
  return count;
}

template <class T, class Reduction>
__global__ void PoolKernel(int64_t size, Slide down, Slide across, bool count_padding, const T* x,
                           T* y) {
  if (ThreadId() >= size) return;
  int64_t plane = ThreadId();
  const auto q = static_cast<int>(Peel(plane, across.outputs));
  const auto p = static_cast<int>(Peel(plane, down.outputs));
  float total = Reduction::kStart;
  for (int r = 0; r < down.taps; ++r) {
    const int row = down.At(p, r);
    if (!down.Inside(row)) continue;
    const T* line = x + (plane * down.size + row) * across.size;
    for (int s = 0; s < across.taps; ++s) {
      const int column = across.At(q, s);
      if (across.Inside(column)) total = Reduction::Of(total, static_cast<float>(line[column]));
    }
  }
  if constexpr (std::is_same_v<Reduction, Sum>) {
    total /= static_cast<float>(CountTaps(down, p, count_padding)) *
             static_cast<float>(CountTaps(across, q, count_padding));
  }
  y[ThreadId()] = static_cast<T>(total);
}

template <class Reduction, class T>
Status Start(Cuda& cuda, const PoolOp& op, bool count_padding, In<T> x, Out<T> y) {
  const std::optional<Slide> down = MakeSlide(op, 0, x.dim(2), y.dim(2), op.window[0]);
  const std::optional<Slide> across = MakeSlide(op, 1, x.dim(3), y.dim(3), op.window[1]);
  if (!down || !across) return AxisTooLong();
  return LaunchThreads(PoolKernel<T, Reduction>, cuda, y.size(), y.size(), *down, *across,
                       count_padding, x.data(), y.data());
}

template <class T>
Status RunMax(Cuda& cuda, const MaxPool& op, In<T> x, Out<T> y) {
  return Start<Max>(cuda, op, false, x, y);
}

template <class T>
Status RunAverage(Cuda& cuda, const AveragePool& op, In<T> x, Out<T> y) {
  return Start<Sum>(cuda, op, op.count_include_pad, x, y);
}

}  // namespace

void AddPools(Registry& registry) {
  AddForEachType(registry, [](auto type) { return RunMax<decltype(type)>; });
  AddForEachType(registry, [](auto type) { return RunAverage<decltype(type)>; });
}

}  // namespace assay::cuda_backend
