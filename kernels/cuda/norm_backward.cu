// The gradients of the norms. RMS norm is layer norm without the means and the bias.
//
// dx comes from a pass along the rows. dgain and dbias are sums down the columns: each slice of the
// rows leaves its own in f32, and those are then added in order.
#include <algorithm>

#include "kernels/cuda/rows.cuh"

namespace assay::cuda_backend {
namespace {

// With fewer rows, a slice's sums would add much to the memory traffic.
constexpr int64_t kLeastSliceRows = 32;
// One thread adds up a column's slices.
constexpr int64_t kMostSlices = 512;

template <class T>
struct Operands {
  __device__ float Mean(int64_t row) const { return mean == nullptr ? 0 : mean[row]; }

  const T* x;
  const T* gain;
  const float* mean;  // Null for RMS norm, and so is dbias.
  const float* rstd;
  const T* dy;
  T* dx;
  T* dgain;
  T* dbias;
  float gain_offset;
};

// With m = dy · gain, dx = rstd · (m - mean(m) - x̂ · mean(m · x̂)).
template <class T>
__global__ void __launch_bounds__(kMaxRowThreads, 2) InputGradientKernel(Rows rows, Operands<T> p) {
  const StreamedRow<T> row(rows);
  const int64_t index = min(row.index, rows.count - 1);
  const int64_t start = index * rows.width;
  const float mean = p.Mean(index);
  const float rstd = p.rstd[index];
  // Zero beyond the end of the row.
  const auto gained = [&](int column, int count) {
    Floats<T> m = Load(p.dy + start + column, count);
    const Floats<T> gains = Load(p.gain + column, count);
#pragma unroll
    for (int i = 0; i < kPack<T>; ++i) m[i] *= gains[i] + p.gain_offset;
    return m;
  };

  float level = 0;
  float slope = 0;
  row.ForEachPack([&](int column, int count) {
    const Floats<T> pack = Load(p.x + start + column, count);
    const Floats<T> m = gained(column, count);
#pragma unroll
    for (int i = 0; i < kPack<T>; ++i) {
      level += m[i];
      if (i < count) slope += m[i] * ((pack[i] - mean) * rstd);
    }
  });
  const auto width = static_cast<float>(rows.width);
  level = p.mean == nullptr ? 0 : ReduceThreads<Sum>(level, row.threads) / width;
  slope = ReduceThreads<Sum>(slope, row.threads) / width;
  row.ForEachPack([&](int column, int count) {
    const Floats<T> pack = Load(p.x + start + column, count);
    const Floats<T> m = gained(column, count);
    Store(p.dx + start + column, count,
          [&](int i) { return rstd * (m[i] - level - (pack[i] - mean) * rstd * slope); });
  });
}

// Slice i has every count-th row from row i on.
struct Slices {
  int64_t rows;
  int64_t width;
  int64_t count;
  float* of_gain;  // [count, width]
  float* of_bias;  // The same, or null.
};

// A thread takes one pack of columns in one slice.
template <class T>
__global__ void SliceSumKernel(Slices slices, Operands<T> p) {
  int64_t slice = ThreadId();
  const int64_t column = Peel(slice, CeilDiv(slices.width, kPack<T>)) * kPack<T>;
  if (slice >= slices.count) return;
  const int64_t count = slices.width - column;
  Floats<T> of_gain = {};
  Floats<T> of_bias = {};
  for (int64_t row = slice; row < slices.rows; row += slices.count) {
    const Floats<T> x = Load(p.x + row * slices.width + column, count);
    const Floats<T> dy = Load(p.dy + row * slices.width + column, count);
    const float mean = p.Mean(row);
    const float rstd = p.rstd[row];
#pragma unroll
    for (int i = 0; i < kPack<T>; ++i) {
      of_gain[i] += dy[i] * ((x[i] - mean) * rstd);
      of_bias[i] += dy[i];
    }
  }
  const int64_t at = slice * slices.width + column;
#pragma unroll
  for (int i = 0; i < kPack<T>; ++i) {
    if (i >= count) break;
    slices.of_gain[at + i] = of_gain[i];
    if (p.dbias != nullptr) slices.of_bias[at + i] = of_bias[i];
  }
}

// A thread takes one element of dgain or, after those, of dbias.
template <class T>
__global__ void ColumnSumKernel(Slices slices, T* dgain, T* dbias) {
  int64_t output = ThreadId();
  const int64_t column = Peel(output, slices.width);
  if (output >= (dbias == nullptr ? 1 : 2)) return;
  const float* sums = output == 0 ? slices.of_gain : slices.of_bias;
  float sum = 0;
  for (int64_t i = 0; i < slices.count; ++i) sum += sums[i * slices.width + column];
  (output == 0 ? dgain : dbias)[column] = static_cast<T>(sum);
}

Slices PlanSlices(const Planner& planner, int64_t rows, int64_t width, bool with_bias) {
  const int64_t count = std::min(CeilDiv(rows, kLeastSliceRows), kMostSlices);
  return {rows, width, count, planner.Scratch<float>(count * width),
          with_bias ? planner.Scratch<float>(count * width) : nullptr};
}

template <class T>
Status Differentiate(const Cuda& cuda, const Slices& slices, const Operands<T>& p) {
  const Status along = LaunchRows<T>(InputGradientKernel<T>, cuda, slices.rows, slices.width, p);
  if (!along.ok()) return along;
  const Status down = LaunchThreads(SliceSumKernel<T>, cuda,
                                    slices.count * CeilDiv(slices.width, kPack<T>), slices, p);
  if (!down.ok()) return down;
  return LaunchThreads(ColumnSumKernel<T>, cuda, slices.width * (p.dbias == nullptr ? 1 : 2),
                       slices, p.dgain, p.dbias);
}

template <class T>
class RmsGradients {
 public:
  Status Prepare(Planner& planner, Cuda& /*cuda*/, const RmsNormBackward& /*op*/, In<T> x,
                 In<T> /*gain*/, In<float> /*rstd*/, In<T> /*dy*/, Out<T> /*dx*/,
                 Out<T> /*dgain*/) {
    slices_ = PlanSlices(planner, x.rows(), x.dim(-1), false);
    return Ok();
  }

  Status Run(Cuda& cuda, const RmsNormBackward& op, In<T> x, In<T> gain, In<float> rstd, In<T> dy,
             Out<T> dx, Out<T> dgain) {
    return Differentiate<T>(cuda, slices_,
                            {x.data(), gain.data(), nullptr, rstd.data(), dy.data(), dx.data(),
                             dgain.data(), nullptr, op.gain_offset});
  }

 private:
  Slices slices_ = {};
};

template <class T>
class LayerGradients {
 public:
  Status Prepare(Planner& planner, Cuda& /*cuda*/, const LayerNormBackward& /*op*/, In<T> x,
                 In<T> /*gain*/, In<float> /*mean*/, In<float> /*rstd*/, In<T> /*dy*/,
                 Out<T> /*dx*/, Out<T> /*dgain*/, Out<T> /*dbias*/) {
    slices_ = PlanSlices(planner, x.rows(), x.dim(-1), true);
    return Ok();
  }

  Status Run(Cuda& cuda, const LayerNormBackward& /*op*/, In<T> x, In<T> gain, In<float> mean,
             In<float> rstd, In<T> dy, Out<T> dx, Out<T> dgain, Out<T> dbias) {
    return Differentiate<T>(cuda, slices_,
                            {x.data(), gain.data(), mean.data(), rstd.data(), dy.data(), dx.data(),
                             dgain.data(), dbias.data(), 0});
  }

 private:
  Slices slices_ = {};
};

}  // namespace

void AddNormBackwards(Registry& registry) {
  AddForEachType<RmsGradients>(registry);
  AddForEachType<LayerGradients>(registry);
}

}  // namespace assay::cuda_backend
