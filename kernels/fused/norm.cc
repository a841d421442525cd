#include <cmath>

#include "kernels/fused/backend.h"

namespace assay::fused {
namespace {

float InverseRoot(float squares, int64_t width, float epsilon) {
  return 1 / std::sqrt(squares / static_cast<float>(width) + epsilon);
}

template <class T>
void ScaleRow(const T* x, float scale, const T* gain, T* y, int64_t width) {
  ForEachPart(width, [=](auto part) { part.Store(part.Load(x) * scale * part.Load(gain), y); });
}

template <class T>
Status RmsNormKernel(Cpu& cpu, const RmsNorm& op, In<T> x, In<T> gain, Out<T> y) {
  const int64_t width = x.dim(-1);
  Share(cpu, x.rows(), x.size(), [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      const T* in = RowOf(x, row);
      const float squares =
          SumOver(width, [=](auto part) { return part.Load(in) * part.Load(in); });
      ScaleRow(in, InverseRoot(squares, width, op.epsilon), gain.data(), RowOf(y, row), width);
    }
  });
  return Ok();
}

template <class T>
Status AddRmsNormKernel(Cpu& cpu, const AddRmsNorm& op, In<T> x, In<T> residual, In<T> gain,
                        Out<T> y, Out<T> sum) {
  const int64_t width = x.dim(-1);
  Share(cpu, x.rows(), x.size(), [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      const T* a = RowOf(x, row);
      const T* b = RowOf(residual, row);
      T* added = RowOf(sum, row);
      const float squares = SumOver(width, [=](auto part) {
        const Lanes lanes = part.Load(a) + part.Load(b);
        part.Store(lanes, added);
        return lanes * lanes;
      });
      ScaleRow(added, InverseRoot(squares, width, op.epsilon), gain.data(), RowOf(y, row), width);
    }
  });
  return Ok();
}

template <class T>
Status LayerNormKernel(Cpu& cpu, const LayerNorm& op, In<T> x, In<T> gain, In<T> bias, Out<T> y) {
  const int64_t width = x.dim(-1);
  const T* gains = gain.data();
  const T* biases = bias.data();
  Share(cpu, x.rows(), x.size(), [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      const T* in = RowOf(x, row);
      T* out = RowOf(y, row);
      const float mean =
          SumOver(width, [=](auto part) { return part.Load(in); }) / static_cast<float>(width);
      const float squares = SumOver(width, [=](auto part) {
        const Lanes centred = part.Load(in, mean) - mean;
        return centred * centred;
      });
      const float scale = InverseRoot(squares, width, op.epsilon);
      ForEachPart(width, [=](auto part) {
        part.Store((part.Load(in) - mean) * scale * part.Load(gains) + part.Load(biases), out);
      });
    }
  });
  return Ok();
}

}  // namespace

void AddNorms(Registry& registry) {
  ForEachDType([&]<class T>(T) {
    registry.Add("fused", RmsNormKernel<T>, StridedRows());
    registry.Add("fused", AddRmsNormKernel<T>, BatchInvariant());
    registry.Add("fused", LayerNormKernel<T>, StridedRows());
  });
}

}  // namespace assay::fused
