#include <numbers>
#include <unsupported/Eigen/SpecialFunctions>

#include "kernels/eigen/backend.h"

namespace assay::eigen {
namespace {

void GeluKernel(const Gelu& op, Source source, Target y) {
  constexpr float kRoot = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  const auto x = Flat(source);
  if (op.tanh_form) {
    Flat(y) = 0.5F * x * (1 + (kRoot * (x + 0.044715F * x.cube())).tanh());
  } else {
    Flat(y) = 0.5F * x * (1 + (x * (std::numbers::sqrt2_v<float> / 2)).erf());
  }
}

void ReluKernel(const Relu& /*op*/, Source x, Target y) { Flat(y) = Flat(x).max(0.0F); }

void SigmoidKernel(const Sigmoid& /*op*/, Source x, Target y) {
  Flat(y) = 1 / (1 + (-Flat(x)).exp());
}

void SiluKernel(const Silu& /*op*/, Source x, Target y) {
  Flat(y) = Flat(x) / (1 + (-Flat(x)).exp());
}

void TanhKernel(const Tanh& /*op*/, Source x, Target y) { Flat(y) = Flat(x).tanh(); }

void HardSwishKernel(const HardSwish& /*op*/, Source x, Target y) {
  Flat(y) = Flat(x) * (Flat(x) / 6 + 0.5F).max(0.0F).min(1.0F);
}

void HardSigmoidKernel(const HardSigmoid& op, Source x, Target y) {
  Flat(y) = (op.alpha * Flat(x) + op.beta).max(0.0F).min(1.0F);
}

void SwiGluKernel(const SwiGlu& /*op*/, Source gate, Source up, Target y) {
  SiluKernel({}, gate, y);
  Flat(y) *= Flat(up);
}

void SwiGluBackwardKernel(const SwiGluBackward& /*op*/, Source gate, Source up, Source dy,
                          Target dgate, Target dup) {
  SigmoidKernel({}, gate, dup);
  Flat(dgate) = Flat(dy) * Flat(up) * Flat(dup) * (1 + Flat(gate) * (1 - Flat(dup)));
  Flat(dup) *= Flat(gate) * Flat(dy);
}

}  // namespace

void AddActivations(Registry& registry) {
  AddKernel<Gelu, GeluKernel>(registry);
  AddKernel<Relu, ReluKernel>(registry);
  AddKernel<Sigmoid, SigmoidKernel>(registry);
  AddKernel<Silu, SiluKernel>(registry);
  AddKernel<Tanh, TanhKernel>(registry);
  AddKernel<HardSwish, HardSwishKernel>(registry);
  AddKernel<HardSigmoid, HardSigmoidKernel>(registry);
  AddKernel<SwiGlu, SwiGluKernel>(registry);
  AddKernel<SwiGluBackward, SwiGluBackwardKernel>(registry);
}

}  // namespace assay::eigen
