// Kernels that use the plugin API's less common parts.
#include <cmath>

#include "assay/plugin.h"

namespace {

using assay::In;
using assay::Out;

// Gelu as it would be in a header from before it had an attribute.
struct EarlyGelu : assay::UnaryOp {
  static constexpr const char* kId = "gelu";
};

assay::Status Early(assay::Cpu& /*cpu*/, const EarlyGelu& /*op*/, In<float> x, Out<float> y) {
  for (int64_t i = 0; i < x.size(); ++i)
    y.data()[i] = x.data()[i] / 2 * std::erfc(x.data()[i] * -0.70710678F);
  return assay::Ok();
}

// Rounds its inputs to 11 bits, and says so in Prepare if `kDeclares`.
template <bool kDeclares>
struct Narrowing {
  assay::Status Prepare(assay::Planner& planner, assay::Cpu& cpu, const assay::Mul& /*op*/,
                        In<float> a, In<float> /*b*/, Out<float> /*y*/) {
    assay::Traits traits;
    traits.input_bits = 11;
    if (kDeclares) planner.Refine(traits);
    cpu.SetConfig("through f16");
    return a.data() == nullptr ? assay::Ok()
                               : assay::Error("Prepare saw an operand that is no constant");
  }
  assay::Status Run(assay::Cpu& /*cpu*/, const assay::Mul& /*op*/, In<float> a, In<float> b,
                    Out<float> y) {
    for (int64_t i = 0; i < y.size(); ++i)
      y.data()[i] = assay::f16(a.data()[i]) * assay::f16(b.data()[i]);
    return assay::Ok();
  }
};

// An e5m2 number is the high byte of an f16.
assay::Status Widening(assay::Cpu& /*cpu*/, const assay::Relu& /*op*/, In<assay::f8e5m2> x,
                       Out<assay::bf16> y) {
  for (int64_t i = 0; i < x.size(); ++i)
    y.data()[i] = std::fmax(assay::f16::FromBits(x.data()[i].bits * 256), 0.0F);
  return assay::Ok();
}

}  // namespace

ASSAY_PLUGIN(registry) {
  registry.Add("early", Early);
  registry.Add<Narrowing<true>>("refines");
  registry.Add<Narrowing<false>>("conceals");
  registry.Add("widens", Widening);
}
