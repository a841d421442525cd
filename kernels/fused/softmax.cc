#include <vector>

#include "kernels/fused/backend.h"

namespace assay::fused {
namespace {

template <class T>
Status SoftmaxKernel(Cpu& cpu, const Softmax& /*op*/, In<T> x, Out<T> y) {
  const int64_t width = x.dim(-1);
  Share(cpu, x.rows(), x.size(), [&](int64_t begin, int64_t end) {
    std::vector<float> buffer(width);
    float* powers = buffer.data();
    for (int64_t row = begin; row < end; ++row) {
      const T* in = RowOf(x, row);
      T* out = RowOf(y, row);
      const auto load = [=](auto part) { return part.Load(in, -kInfinity); };
      const float max =
          Max(Fold(width, Splat(-kInfinity), load, [](Lanes a, Lanes b) { return Max(a, b); }));
      const float scale = 1 / SumOver(width, [=](auto part) {
                            const Lanes power = Exp(load(part) - max);
                            part.Store(power, powers);
                            return power;
                          });
      ForEachPart(width, [=](auto part) { part.Store(part.Load(powers) * scale, out); });
    }
  });
  return Ok();
}

}  // namespace

void AddSoftmaxes(Registry& registry) {
  ForEachDType([&]<class T>(T) { registry.Add("fused", SoftmaxKernel<T>, StridedRows()); });
}

}  // namespace assay::fused
