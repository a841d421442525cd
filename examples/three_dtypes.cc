// One template, registered for three dtypes. assay::f16 and assay::bf16 convert to and from float.
#include <assay/plugin.h>

#include <algorithm>
#include <cmath>

namespace {

template <class T>
assay::Status Softmax(assay::Cpu& cpu, const assay::Softmax& /*op*/, assay::In<T> x,
                      assay::Out<T> y) {
  const int64_t width = x.dim(-1);
  cpu.ParallelFor(x.rows(), [&](int64_t row) {
    const T* in = x.data() + row * width;
    T* out = y.data() + row * width;
    float max = -INFINITY;
    for (int64_t i = 0; i < width; ++i) max = std::max<float>(max, in[i]);
    float sum = 0;
    for (int64_t i = 0; i < width; ++i) sum += std::exp(in[i] - max);
    for (int64_t i = 0; i < width; ++i) out[i] = std::exp(in[i] - max) / sum;
  });
  return assay::Ok();
}

}  // namespace

ASSAY_PLUGIN(registry) {
  registry.Add("acme", Softmax<float>);
  registry.Add("acme", Softmax<assay::f16>);
  registry.Add("acme", Softmax<assay::bf16>);
}
