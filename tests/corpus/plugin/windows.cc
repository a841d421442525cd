// Ops that pick elements by position: pooling and embedding.
#include "tests/corpus/plugin/corpus.h"

namespace assay::test {
namespace {

enum class Pool { kPlain, kStartsAtZero, kSwapsStrides, kIgnoresDilation, kDividesByWindow };

// The elements of one window that lie inside the plane.
std::vector<float> Window(Pool way, const PoolOp& op, const In<float>& x, const Out<float>& y,
                          int64_t index) {
  const int64_t q = index % y.dim(3);
  const int64_t p = index / y.dim(3) % y.dim(2);
  const float* plane = x.data() + index / (y.dim(2) * y.dim(3)) * x.dim(2) * x.dim(3);
  const int first = way == Pool::kSwapsStrides ? 1 : 0;
  std::vector<float> values;
  values.reserve(op.window[0] * op.window[1]);
  for (int64_t r = 0; r < op.window[0]; ++r) {
    for (int64_t s = 0; s < op.window[1]; ++s) {
      const int64_t h = p * op.strides[first] - op.pads[0] + r * op.dilations[0];
      const int64_t w = q * op.strides[1 - first] - op.pads[1] +
                        s * (way == Pool::kIgnoresDilation ? 1 : op.dilations[1]);
      if (h >= 0 && h < x.dim(2) && w >= 0 && w < x.dim(3))
        values.push_back(plane[h * x.dim(3) + w]);
    }
  }
  return values;
}

void AddMaxPool(Registry& registry, const char* name, Pool way) {
  registry.Add(name, [=](Cpu& /*cpu*/, const MaxPool& op, In<float> x, Out<float> y) {
    for (int64_t i = 0; i < y.size(); ++i) {
      y.data()[i] = way == Pool::kStartsAtZero ? 0 : -INFINITY;
      for (const float value : Window(way, op, x, y, i))
        y.data()[i] = std::fmax(y.data()[i], value);
    }
    return Ok();
  });
}

void AddAveragePool(Registry& registry, const char* name, Pool way) {
  registry.Add(name, [=](Cpu& /*cpu*/, const AveragePool& op, In<float> x, Out<float> y) {
    if (op.count_include_pad) return Unsupported("padding does not count here");
    for (int64_t i = 0; i < y.size(); ++i) {
      const std::vector<float> values = Window(way, op, x, y, i);
      const auto count = static_cast<float>(
          way == Pool::kDividesByWindow ? op.window[0] * op.window[1] : std::ssize(values));
      y.data()[i] =
          Sum(Order::kForward, std::ssize(values), [&](int64_t at) { return values[at] / count; });
    }
    return Ok();
  });
}

template <class Index>
void AddEmbedding(Registry& registry, const char* name) {
  registry.Add(name, [](Cpu& /*cpu*/, const Embedding& /*op*/, In<bf16> table, In<int64_t> indices,
                        Out<bf16> y) {
    const int64_t width = table.dim(1);
    for (int64_t i = 0; i < indices.size(); ++i) {
      const auto row = static_cast<int64_t>(
          std::min<double>(Index(indices.data()[i]), static_cast<double>(table.dim(0) - 1)));
      std::copy_n(table.data() + row * width, width, y.data() + i * width);
    }
    return Ok();
  });
}

}  // namespace

void AddWindows(Registry& registry) {
  AddMaxPool(registry, "right.skips_nan", Pool::kPlain);
  AddMaxPool(registry, "wrong.starts_at_zero", Pool::kStartsAtZero);
  AddMaxPool(registry, "wrong.swaps_strides", Pool::kSwapsStrides);
  AddMaxPool(registry, "wrong.ignores_dilation", Pool::kIgnoresDilation);
  AddAveragePool(registry, "right.divides_first", Pool::kPlain);
  AddAveragePool(registry, "wrong.counts_overhang", Pool::kDividesByWindow);
  AddEmbedding<int32_t>(registry, "right.index_in_i32");
  AddEmbedding<bf16>(registry, "wrong.index_in_bf16");
  AddEmbedding<float>(registry, "wrong.index_in_f32");
}

}  // namespace assay::test
