// Arithmetic with broadcasting. A thread takes one pack along the last axis.
#include "kernels/cuda/common.cuh"

namespace assay::cuda_backend {
namespace {

enum class Operator { kAdd, kSub, kMul, kDiv };

constexpr int kMaxRank = 8;

// The output's axes, last first, with neighbours merged where both inputs allow it.
struct Axes {
  struct Axis {
    int64_t size = 1;
    int64_t a_stride = 0;
    int64_t b_stride = 0;
  };
  Axis axis[kMaxRank];
  int rank = 0;
};

std::optional<Axes> MergeAxes(const Shape& a, const Shape& b, const Shape& y) {
  Axes axes;
  int64_t a_stride = 1;
  int64_t b_stride = 1;
  for (size_t back = 1; back <= y.size(); ++back) {
    const int64_t size = y[y.size() - back];
    if (size == 1) continue;
    const bool in_a = back <= a.size() && a[a.size() - back] != 1;
    const bool in_b = back <= b.size() && b[b.size() - back] != 1;
    Axes::Axis* last = axes.rank == 0 ? nullptr : &axes.axis[axes.rank - 1];
    if (last != nullptr && (last->a_stride != 0) == in_a && (last->b_stride != 0) == in_b) {
      last->size *= size;
    } else if (axes.rank == kMaxRank) {
      return std::nullopt;
    } else {
      axes.axis[axes.rank++] = {size, in_a ? a_stride : 0, in_b ? b_stride : 0};
    }
    if (in_a) a_stride *= size;
    if (in_b) b_stride *= size;
  }
  return axes;
}

template <class T>
__device__ Floats<T> LoadOrRepeat(const T* from, int64_t stride, int64_t count) {
  Floats<T> pack = Load(from, stride == 0 ? 1 : count);
#pragma unroll
  for (int i = 1; i < kPack<T>; ++i) pack[i] = stride == 0 ? pack[0] : pack[i];
  return pack;
}

template <class T>
__global__ void ArithmeticKernel(Operator op, Axes axes, int64_t rows, const T* a, const T* b,
                                 T* y) {
  const Axes::Axis inner = axes.axis[0];
  int64_t row = ThreadId();
  const int64_t column = Peel(row, CeilDiv(inner.size, kPack<T>)) * kPack<T>;
  if (row >= rows) return;
  y += row * inner.size + column;
  a += column * inner.a_stride;
  b += column * inner.b_stride;
#pragma unroll
  for (int i = 1; i < kMaxRank; ++i) {
    if (i >= axes.rank) break;
    const int64_t position = Peel(row, axes.axis[i].size);
    a += position * axes.axis[i].a_stride;
    b += position * axes.axis[i].b_stride;
  }

  const int64_t count = inner.size - column;
  const Floats<T> left = LoadOrRepeat(a, inner.a_stride, count);
  const Floats<T> right = LoadOrRepeat(b, inner.b_stride, count);
  Store(y, count, [&](int i) {
    if (op == Operator::kDiv) return left[i] / right[i];
    if (op == Operator::kMul) return left[i] * right[i];
    return op == Operator::kAdd ? left[i] + right[i] : left[i] - right[i];
  });
}

template <class T>
Status Start(Cuda& cuda, Operator op, In<T> a, In<T> b, Out<T> y) {
  if (y.size() == 0) return Ok();
  const std::optional<Axes> axes = MergeAxes(a.shape(), b.shape(), y.shape());
  if (!axes) return Unsupported("broadcasting changes more than 8 times along the axes");
  const int64_t width = axes->axis[0].size;
  const int64_t rows = y.size() / width;
  return LaunchThreads(ArithmeticKernel<T>, cuda, rows * CeilDiv(width, kPack<T>), op, *axes, rows,
                       a.data(), b.data(), y.data());
}

template <class Op, Operator kOperator, class T>
Status Run(Cuda& cuda, const Op& /*op*/, In<T> a, In<T> b, Out<T> y) {
  return Start(cuda, kOperator, a, b, y);
}

template <class Op, Operator kOperator>
void AddOperator(Registry& registry) {
  AddForEachType(registry, [](auto type) { return Run<Op, kOperator, decltype(type)>; });
}

}  // namespace

void AddArithmetic(Registry& registry) {
  AddOperator<Add, Operator::kAdd>(registry);
  AddOperator<Sub, Operator::kSub>(registry);
  AddOperator<Mul, Operator::kMul>(registry);
  AddOperator<Div, Operator::kDiv>(registry);
}

}  // namespace assay::cuda_backend
