// The simplest new op: a name, its operands and a reference in doubles. It gets the standard cases,
// and limits that the runner estimates from the reference.
#include <assay/plugin.h>

#include <algorithm>
#include <cmath>

namespace {

struct Softplus {
  static constexpr const char* kId = "softplus";
  static constexpr assay::Operand kOperands[] = {assay::Input("x"), assay::Output("y")};

  void Reference(assay::RefIn x, assay::RefOut y) const {
    for (int64_t i = 0; i < x.size(); ++i) {
      y[i] = std::max(x[i], 0.0) + std::log1p(std::exp(-std::abs(x[i])));
    }
  }
};

assay::Status Kernel(assay::Cpu& cpu, const Softplus& /*op*/, assay::In<float> x,
                     assay::Out<float> y) {
  cpu.ParallelFor(x.size(), [&](int64_t i) {
    const float value = x.data()[i];
    y.data()[i] = value > 20 ? value : std::log1p(std::exp(value));
  });
  return assay::Ok();
}

}  // namespace

ASSAY_PLUGIN(registry) {
  registry.AddOp<Softplus>();
  registry.Add("acme", Kernel);
}
