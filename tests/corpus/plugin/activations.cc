#include "tests/corpus/plugin/corpus.h"

namespace assay::test {
namespace {

float Inner(float x, float cubic = 0.044715F) { return 0.7978845608F * (x + cubic * x * x * x); }
float ByErf(float x) { return 0.5F * x * (1 + std::erf(x * 0.70710678F)); }
float ByErfc(float x) { return 0.5F * x * std::erfc(x * -0.70710678F); }
float ByTanh(float x) { return 0.5F * x * (1 + std::tanh(Inner(x))); }
float BySigmoid(float x) { return x / (1 + std::exp(-2 * Inner(x))); }
float ByShortConstant(float x) { return 0.5F * x * (1 + std::tanh(Inner(x, 0.0447F))); }
float ByOverflowingTanh(float x) {
  const float power = std::exp(2 * Inner(x));
  return 0.5F * x * (1 + (power - 1) / (power + 1));
}
float RoundsGate(float x) { return x * f16(0.5F * std::erfc(x * -0.70710678F)); }
// An f32 kernel that looks its answer up in a table of all f16 values.
template <float (*kFunction)(float)>
float ByTable(float x) {
  return std::abs(x) < 10 ? static_cast<float>(f16(kFunction(f16(x)))) : kFunction(x);
}
float Truncated(float x) { return Chop(ByErf(x), 16); }
float Clamped(float x) { return ByErf(std::clamp(x, -1000.0F, 1000.0F)); }

template <class T>
void AddGelu(Registry& registry, const char* name, float (*erf_form)(float),
             float (*tanh_form)(float), const Traits& traits = {}) {
  const auto kernel = [=](Cpu& /*cpu*/, const Gelu& op, In<T> x, Out<T> y) {
    std::transform(x.data(), x.data() + x.size(), y.data(), op.tanh_form ? tanh_form : erf_form);
    return Ok();
  };
  registry.Add(name, kernel, traits);
}

template <class Op, class T>
void AddUnary(Registry& registry, const char* name, float (*function)(float)) {
  registry.Add(name, [=](Cpu& /*cpu*/, const Op& /*op*/, In<T> x, Out<T> y) {
    std::transform(x.data(), x.data() + x.size(), y.data(), function);
    return Ok();
  });
}

}  // namespace

void AddActivations(Registry& registry) {
  AddGelu<float>(registry, "right.textbook", ByErf, ByTanh);
  AddGelu<float>(registry, "right.erfc_and_sigmoid", ByErfc, BySigmoid);
  AddGelu<bf16>(registry, "right.textbook", ByErf, ByTanh);
  AddGelu<f16>(registry, "right.rounds_gate", RoundsGate, ByTanh);
  Traits half;
  half.input_bits = 11;
  AddGelu<float>(registry, "right.declared_table", ByTable<ByErf>, ByTable<ByTanh>, half);
  AddGelu<float>(registry, "wrong.silent_table", ByTable<ByErf>, ByTable<ByTanh>);
  AddGelu<bf16>(registry, "wrong.truncates", Truncated, ByTanh);
  AddGelu<bf16>(registry, "wrong.tanh_for_erf", ByTanh, ByTanh);
  AddGelu<f16>(registry, "wrong.erf_for_tanh", ByErf, ByErf);
  AddGelu<float>(registry, "wrong.short_constant", ByErf, ByShortConstant);
  AddGelu<f16>(registry, "wrong.tanh_overflows", ByErf, ByOverflowingTanh);
  AddGelu<bf16>(registry, "wrong.clamps_input", Clamped, ByTanh);
  AddUnary<Relu, float>(registry, "right.nan_to_zero", [](float x) { return std::fmax(x, 0.0F); });
  AddUnary<Sigmoid, float>(registry, "right.by_tanh",
                           [](float x) { return 0.5F + 0.5F * std::tanh(x / 2); });
  AddUnary<Silu, f16>(registry, "wrong.exp_overflows",
                      [](float x) { return x * std::exp(x) / (1 + std::exp(x)); });
  AddUnary<Tanh, float>(registry, "wrong.nan_to_one",
                        [](float x) { return std::tanh(std::fmin(x, 20.0F)); });
}

}  // namespace assay::test
