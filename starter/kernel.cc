// A kernel, and the wrapper that shows it to assay. Put your own in its place.
// `assay list --ops -k '*'` shows the ops.
#include <assay/plugin.h>

#include <cmath>
#include <cstdint>

namespace {

void NormalizeRow(const float* x, const float* gain, float* y, int64_t width, float epsilon) {
  float sum = 0;
  for (int64_t i = 0; i < width; ++i) sum += x[i] * x[i];
  const float factor = 1 / std::sqrt(sum / static_cast<float>(width) + epsilon);
  for (int64_t i = 0; i < width; ++i) y[i] = factor * x[i] * gain[i];
}

// The parameters give the device, the op and the dtypes, and with them the cases and the limits.
// Return assay::Unsupported("why") for a case that the kernel does not take.
assay::Status RmsNorm(assay::Cpu& cpu, const assay::RmsNorm& op, assay::In<float> x,
                      assay::In<float> gain, assay::Out<float> y) {
  const int64_t width = x.dim(-1);
  cpu.ParallelFor(x.rows(), [&](int64_t row) {
    NormalizeRow(x.data() + row * width, gain.data(), y.data() + row * width, width, op.epsilon);
  });
  return assay::Ok();
}

}  // namespace

ASSAY_PLUGIN(registry) { registry.Add("acme", RmsNorm); }
