// Convolution as a matrix product for each group: filters times windows. The windows are read from
// the image as the product needs them, so there is no im2col buffer and no workspace.
#include "kernels/cuda/product.cuh"
#include "kernels/cuda/window.cuh"

namespace assay::cuda_backend {
namespace {

template <class T>
struct ConvProblem {
  struct Window {
    __device__ float operator()(int k) const {
      const auto taps_across = static_cast<unsigned>(problem.across.taps);
      const auto taps_down = static_cast<unsigned>(problem.down.taps);
      const unsigned line = k / taps_across;
      const int64_t channel = line / taps_down;
      const int row = problem.down.At(p, static_cast<int>(line % taps_down));
      const int column = problem.across.At(q, static_cast<int>(k % taps_across));
      if (!problem.down.Inside(row) || !problem.across.Inside(column)) return 0;
      return static_cast<float>(
          image[(channel * problem.down.size + row) * problem.across.size + column]);
    }

    const ConvProblem& problem;
    const T* image;  // At the group's first channel.
    int p;
    int q;
  };

  __device__ StridedLine<T> Left(int64_t group, int64_t filter) const {
    return {w + (group * filters + filter) * channels * down.taps * across.taps, 1};
  }
  __device__ Window Right(int64_t group, int64_t column) const {
    const auto q = static_cast<int>(Peel(column, across.outputs));
    const auto p = static_cast<int>(Peel(column, down.outputs));
    return {*this, x + (column * groups + group) * channels * down.size * across.size, p, q};
  }
  __device__ void Write(int64_t group, int64_t filter, int64_t column, float sum) const {
    const int64_t area = int64_t{down.outputs} * across.outputs;
    const int64_t pixel = Peel(column, area);
    if (bias != nullptr) sum += static_cast<float>(bias[group * filters + filter]);
    y[((column * groups + group) * filters + filter) * area + pixel] = static_cast<T>(sum);
  }

  const T* x;
  const T* w;
  const T* bias;
  T* y;
  int64_t groups;
  int64_t channels;  // Per group, as are the filters.
  int64_t filters;
  Slide down;
  Slide across;
};

template <class T>
Status Run(Cuda& cuda, const Conv& op, In<T> x, In<T> w, std::optional<In<T>> bias, Out<T> y) {
  const std::optional<Slide> down = MakeSlide(op, 0, x.dim(2), y.dim(2), w.dim(2));
  const std::optional<Slide> across = MakeSlide(op, 1, x.dim(3), y.dim(3), w.dim(3));
  if (!down || !across) return AxisTooLong();
  const int64_t filters = w.dim(0) / op.groups;
  const int64_t windows = y.dim(0) * y.dim(2) * y.dim(3);
  return LaunchProduct(cuda,
                       {op.groups, filters, windows, w.dim(1) * w.dim(2) * w.dim(3), true, false},
                       ConvProblem<T>{x.data(), w.data(), DataOrNull(bias), y.data(), op.groups,
                                      w.dim(1), filters, *down, *across});
}

}  // namespace

void AddConv(Registry& registry) {
  AddForEachType(registry, [](auto type) { return Run<decltype(type)>; });
}

}  // namespace assay::cuda_backend
