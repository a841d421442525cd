// Rotary position embedding. A thread turns one pack of pairs, or copies one pack of the rest.
#include "kernels/cuda/common.cuh"

namespace assay::cuda_backend {
namespace {

struct RopeShape {
  int64_t vectors;  // One for each batch, position and head.
  int64_t positions;
  int64_t heads;
  int64_t depth;
  int64_t pairs;
  int64_t turning_threads;  // Per vector, as is the next.
  int64_t threads;
};

template <class T>
__global__ void RopeKernel(RopeShape shape, bool interleaved, const T* x, const T* cos,
                           const T* sin, T* y) {
  constexpr int kSize = kPack<T>;
  int64_t vector = ThreadId();
  const int64_t thread = Peel(vector, shape.threads);
  if (vector >= shape.vectors) return;
  x += vector * shape.depth;
  y += vector * shape.depth;
  if (thread >= shape.turning_threads) {
    const int64_t at = 2 * shape.pairs + (thread - shape.turning_threads) * kSize;
    const Floats<T> pack = Load(x + at, shape.depth - at);
    Store(y + at, shape.depth - at, [&](int i) { return pack[i]; });
    return;
  }

  Peel(vector, shape.heads);
  const int64_t pair = thread * kSize;
  const int64_t angle = Peel(vector, shape.positions) * shape.pairs + pair;
  const int64_t count = shape.pairs - pair;
  const Floats<T> c = Load(cos + angle, count);
  const Floats<T> s = Load(sin + angle, count);
  if (interleaved) {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const int64_t at = 2 * pair + half * kSize;
      const Floats<T> pack = Load(x + at, 2 * shape.pairs - at);
      Store(y + at, 2 * shape.pairs - at, [&](int i) {
        const int j = (half * kSize + i) / 2;
        return pack[i] * c[j] + (i % 2 == 0 ? -pack[i ^ 1] : pack[i ^ 1]) * s[j];
      });
    }
  } else {
    const Floats<T> a = Load(x + pair, count);
    const Floats<T> b = Load(x + shape.pairs + pair, count);
    Store(y + pair, count, [&](int i) { return a[i] * c[i] - b[i] * s[i]; });
    Store(y + shape.pairs + pair, count, [&](int i) { return a[i] * s[i] + b[i] * c[i]; });
  }
}

template <class T>
Status Run(Cuda& cuda, const Rope& op, In<T> x, In<T> cos, In<T> sin, Out<T> y) {
  const int64_t pairs = cos.dim(1);
  const int64_t turning = CeilDiv(pairs, kPack<T>);
  const int64_t threads = turning + CeilDiv(x.dim(3) - 2 * pairs, kPack<T>);
  const RopeShape shape = {x.rows(), x.dim(1), x.dim(2), x.dim(3), pairs, turning, threads};
  return LaunchThreads(RopeKernel<T>, cuda, shape.vectors * threads, shape, op.interleaved,
                       x.data(), cos.data(), sin.data(), y.data());
}

}  // namespace

void AddRope(Registry& registry) {
  AddForEachType(registry, [](auto type) { return Run<decltype(type)>; });
}

}  // namespace assay::cuda_backend
