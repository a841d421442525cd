// A whole CPU plugin: one kernel, for one op and dtype.
#include <assay/plugin.h>

#include <cmath>

namespace {

// The kernel that you already have.
void MyRms(const float* x, const float* gain, float* y, int64_t rows, int64_t width,
           float epsilon) {
  for (int64_t row = 0; row < rows; ++row, x += width, y += width) {
    float squares = 0;
    for (int64_t i = 0; i < width; ++i) squares += x[i] * x[i];
    const float scale = 1 / std::sqrt(squares / static_cast<float>(width) + epsilon);
    for (int64_t i = 0; i < width; ++i) y[i] = x[i] * scale * gain[i];
  }
}

assay::Status FastRms(assay::Cpu& /*cpu*/, const assay::RmsNorm& op, assay::In<float> x,
                      assay::In<float> gain, assay::Out<float> y) {
  if (x.dim(-1) % 8 != 0) return assay::Unsupported("width must be a multiple of 8");
  MyRms(x.data(), gain.data(), y.data(), x.size() / x.dim(-1), x.dim(-1), op.epsilon);
  return assay::Ok();
}

}  // namespace

ASSAY_PLUGIN(registry) { registry.Add("acme.fast", FastRms); }
