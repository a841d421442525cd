// A kernel that overwrites its inputs. The op stays pure: the traits say which buffers are shared,
// and the runner restores them between calls.
#include <assay/plugin.h>

#include <cmath>

namespace {

using assay::bf16;

// The kernel that you already have. It leaves the sum in `residual` and the norm in `x`.
void FusedAddRms(bf16* x, bf16* residual, const bf16* gain, int64_t rows, int64_t width,
                 float epsilon) {
  for (int64_t row = 0; row < rows; ++row, x += width, residual += width) {
    float squares = 0;
    for (int64_t i = 0; i < width; ++i) {
      residual[i] = x[i] + residual[i];
      squares += residual[i] * residual[i];
    }
    const float scale = 1 / std::sqrt(squares / static_cast<float>(width) + epsilon);
    for (int64_t i = 0; i < width; ++i) x[i] = residual[i] * scale * gain[i];
  }
}

assay::Status AddRms(assay::Cpu& /*cpu*/, const assay::AddRmsNorm& op, assay::In<bf16> /*x*/,
                     assay::In<bf16> /*residual*/, assay::In<bf16> gain, assay::Out<bf16> y,
                     assay::Out<bf16> sum) {
  FusedAddRms(y.data(), sum.data(), gain.data(), y.rows(), y.dim(-1), op.epsilon);
  return assay::Ok();
}

}  // namespace

ASSAY_PLUGIN(registry) {
  assay::Traits traits;
  traits.in_place = "y=x,sum=residual";
  registry.Add("acme.in_place", AddRms, traits);
}
